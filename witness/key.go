package witness

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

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
	signer *cosig.Signer
	vkey   string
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
	return &Key{signer, signer.Name() + "+" + hash + "+" + base64.StdEncoding.EncodeToString(public)}, nil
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
