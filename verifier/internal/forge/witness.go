package forge

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"filippo.io/mldsa"
)

// A Witness cosigns whatever it is shown. It is a signer for [Log.Cosigners].
type Witness struct {
	// Clock dates each cosignature. It starts out fixed, a minute after the run's start.
	Clock func() time.Time

	name string
	key  []byte // the signature type, then the public key
	sign func(text []byte, date uint64) []byte
}

func fixedClock() time.Time { return start.Add(time.Minute) }

// Witness returns an Ed25519 witness from the run's seed.
func (r *Run) Witness(name string) *Witness {
	seed := r.Nonce()
	key := ed25519.NewKeyFromSeed(seed[:])
	sign := func(text []byte, date uint64) []byte {
		return ed25519.Sign(key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", date, text))
	}
	return &Witness{fixedClock, name, append([]byte{0x04}, key.Public().(ed25519.PublicKey)...), sign}
}

// LiveWitness is [Run.Witness] with the run's own clock.
func (r *Run) LiveWitness(name string) *Witness {
	w := r.Witness(name)
	w.Clock = func() time.Time { return r.Now }
	return w
}

// MLDSAWitness returns an ML-DSA-44 witness from the run's seed.
func (r *Run) MLDSAWitness(name string) *Witness {
	seed := r.Nonce()
	key := must(mldsa.NewPrivateKey(mldsa.MLDSA44(), seed[:]))
	sign := func(text []byte, date uint64) []byte {
		lines := strings.Split(string(text), "\n")
		m := append(append([]byte("subtree/v1\n\x00"), byte(len(name))), name...)
		m = binary.BigEndian.AppendUint64(m, date)
		m = append(append(m, byte(len(lines[0]))), lines[0]...)
		m = binary.BigEndian.AppendUint64(m, 0)
		m = binary.BigEndian.AppendUint64(m, must(strconv.ParseUint(lines[1], 10, 64)))
		m = append(m, must(base64.StdEncoding.DecodeString(lines[2]))...)
		return must(key.SignDeterministic(m, nil))
	}
	return &Witness{fixedClock, name, append([]byte{0x06}, key.PublicKey().Bytes()...), sign}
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
	date := uint64(w.Clock().Unix())
	return append(binary.BigEndian.AppendUint64(nil, date), w.sign(text, date)...), nil
}
