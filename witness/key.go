package witness

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"filippo.io/mldsa"
	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// The signature types of signed-note for cosignatures.
const (
	typeCosignature = 0x04
	typeMLDSA44     = 0x06
)

const maxKeyName = 128

// A Key makes timestamped cosignatures.
type Key struct {
	signer   note.Signer
	verifier note.Verifier
	vkey     string
}

// GenerateKey returns the text of a new private key, for [ParseKey]. It is a
// plain Ed25519 signed-note key, or with postQuantum an ML-DSA-44 key.
func GenerateKey(name string, postQuantum bool) (skey string, err error) {
	if !plainName(name) {
		return "", fmt.Errorf("a key's name is 1 to %d printable ASCII characters, with no space or +", maxKeyName)
	}
	if postQuantum {
		skey, _, err = cosig.GenerateMLDSAKey(name)
	} else {
		skey, _, err = note.GenerateKey(rand.Reader, name)
	}
	return skey, err
}

// ParseKey reads a private key of the form PRIVATE+KEY+name+hash+data.
func ParseKey(text string) (*Key, error) {
	text = strings.TrimSpace(text)
	signer, err := cosig.NewSignerForCosignatureV1(text)
	if err != nil || !plainName(signer.Name()) {
		return nil, errors.New("not a private key of the form PRIVATE+KEY+name+hash+data: " +
			"name the .key file that hoplog keygen made")
	}
	// The signer has checked the fields' shapes, but does not give out the public half.
	fields := strings.SplitN(text, "+", 5)
	secret, _ := base64.StdEncoding.DecodeString(fields[4])
	var public []byte
	if secret[0] == typeMLDSA44 {
		private, err := mldsa.NewPrivateKey(mldsa.MLDSA44(), secret[1:])
		if err != nil {
			return nil, err
		}
		public = append([]byte{typeMLDSA44}, private.PublicKey().Bytes()...)
	} else {
		public = append([]byte{typeCosignature}, ed25519.NewKeyFromSeed(secret[1:]).Public().(ed25519.PublicKey)...)
	}
	// Nor has it checked the hash, so a damaged file would be a new identity.
	hash := fmt.Sprintf("%08x", signer.KeyHash())
	if _, err := note.NewSigner(text); err != nil && fields[3] != hash {
		return nil, errors.New("the key's name, hash and data do not fit together: restore it from a backup")
	}
	vkey := signer.Name() + "+" + hash + "+" + base64.StdEncoding.EncodeToString(public)
	return &Key{signer, signer.Verifier(), vkey}, nil
}

// A Signer makes plain Ed25519 signatures with a key that is held elsewhere, as in an ssh-agent.
type Signer interface {
	// VKey returns the public half as a plain Ed25519 verifier key.
	VKey() string
	Sign(message []byte) ([]byte, error)
}

// NewKey returns a key that cosigns through signer.
func NewKey(signer Signer) (*Key, error) {
	vkey, err := cosig.VKeyToCosignatureV1(signer.VKey())
	if err != nil {
		return nil, err
	}
	verifier, err := cosig.NewVerifierForCosignatureV1(vkey)
	if err != nil {
		return nil, err
	}
	return &Key{cosigner{verifier, signer}, verifier, vkey}, nil
}

// A cosigner makes the signatures of C2SP tlog-cosignature. Its name and hash are its verifier's.
type cosigner struct {
	note.Verifier
	signer Signer
}

func (c cosigner) Sign(checkpoint []byte) ([]byte, error) {
	now := uint64(time.Now().Unix())
	signature, err := c.signer.Sign(fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", now, checkpoint))
	return append(binary.BigEndian.AppendUint64(nil, now), signature...), err
}

// VKey returns the key that verifies the cosignatures.
func (k *Key) VKey() string { return k.vkey }

// TrustLine returns the line that pins this key in a trust file, under the
// key's own name. The url may be empty.
func (k *Key) TrustLine(url string) string {
	return strings.TrimSpace("witness " + k.signer.Name() + " " + k.vkey + " " + url)
}

func plainName(name string) bool {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '+' }
	return name != "" && len(name) <= maxKeyName && !strings.ContainsFunc(name, odd)
}
