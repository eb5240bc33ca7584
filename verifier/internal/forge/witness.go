package forge

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"filippo.io/mldsa"
)

// cosignedAt is the date of every forged cosignature, which keeps them repeatable.
const cosignedAt = 1767225660

// A Witness cosigns whatever it is shown. It is a signer for [Log.Cosigners].
type Witness struct {
	name string
	key  []byte // the signature type, then the public key
	sign func(text []byte) []byte
}

// Witness returns an Ed25519 witness from the run's seed.
func (r *Run) Witness(name string) *Witness {
	seed := r.Nonce()
	key := ed25519.NewKeyFromSeed(seed[:])
	return &Witness{name, append([]byte{0x04}, key.Public().(ed25519.PublicKey)...), func(text []byte) []byte {
		return ed25519.Sign(key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", cosignedAt, text))
	}}
}

// MLDSAWitness returns an ML-DSA-44 witness from the run's seed.
func (r *Run) MLDSAWitness(name string) *Witness {
	seed := r.Nonce()
	key := must(mldsa.NewPrivateKey(mldsa.MLDSA44(), seed[:]))
	return &Witness{name, append([]byte{0x06}, key.PublicKey().Bytes()...), func(text []byte) []byte {
		lines := strings.Split(string(text), "\n")
		m := append(append([]byte("subtree/v1\n\x00"), byte(len(name))), name...)
		m = append(append(binary.BigEndian.AppendUint64(m, cosignedAt), byte(len(lines[0]))), lines[0]...)
		m = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(m, 0), must(strconv.ParseUint(lines[1], 10, 64)))
		return must(key.SignDeterministic(append(m, must(base64.StdEncoding.DecodeString(lines[2]))...), nil))
	}}
}

// VKey returns the key for a trust file.
func (w *Witness) VKey() string {
	return fmt.Sprintf("%s+%08x+%s", w.name, w.KeyHash(), base64.StdEncoding.EncodeToString(w.key))
}

func (w *Witness) Name() string { return w.name }

func (w *Witness) KeyHash() uint32 {
	sum := sha256.Sum256(append([]byte(w.name+"\n"), w.key...))
	return binary.BigEndian.Uint32(sum[:])
}

func (w *Witness) Sign(text []byte) ([]byte, error) {
	return append(binary.BigEndian.AppendUint64(nil, cosignedAt), w.sign(text)...), nil
}
