package trust

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// The signature types of signed-note that a trust file may pin.
const (
	typeEd25519     = 0x01
	typeCosignature = 0x04
	typeMLDSA44     = 0x06
)

// A keyRef is how a signature line names its key.
type keyRef struct {
	name string
	id   uint32
}

func (r keyRef) String() string { return fmt.Sprintf("%s+%08x", r.name, r.id) }

type pinnedKey struct {
	note.Verifier
	vkey    string
	public  string // the bare key, which is the same under any name or type
	witness string // its name in the trust file; empty for a log
	line    int
}

func (k *pinnedKey) ref() keyRef { return keyRef{k.Name(), k.KeyHash()} }

// splitKey returns a verifier key's signature type and bare key.
func splitKey(vkey string) (kind byte, public string, err error) {
	if strings.HasPrefix(vkey, "PRIVATE+KEY+") {
		return 0, "", errors.New("this is a private key: keep it secret, and give its public half")
	}
	if fields := strings.SplitN(vkey, "+", 3); len(fields) == 3 && !strings.ContainsFunc(vkey, unicode.IsSpace) {
		if data, ok := decodeBase64(fields[2]); ok && len(data) > 1 {
			return data[0], string(data[1:]), nil
		}
	}
	return 0, "", errors.New("not a public key of the form name+hash+data: copy all of it, with no quotes")
}

var errKeyDamaged = errors.New("the key's name, hash and data do not fit together: copy it again, unchanged")

func parseLogKey(vkey string) (*pinnedKey, error) {
	kind, public, err := splitKey(vkey)
	switch {
	case err != nil:
		return nil, err
	case kind == typeCosignature || kind == typeMLDSA44:
		return nil, errors.New("this is a witness's key: a log's is plain Ed25519")
	case kind != typeEd25519:
		return nil, fmt.Errorf("a key of type %#02x is not supported: a log's is plain Ed25519", kind)
	}
	verifier, err := note.NewVerifier(vkey)
	if err != nil {
		return nil, errKeyDamaged
	}
	return &pinnedKey{Verifier: verifier, vkey: vkey, public: public}, nil
}

func parseWitnessKey(vkey string) (*pinnedKey, error) {
	kind, public, err := splitKey(vkey)
	switch {
	case err != nil:
		return nil, err
	case kind == typeEd25519:
		// The public half of a plain key can only mean the same key as a cosigner.
		vkey, err = cosig.VKeyToCosignatureV1(vkey)
		if err != nil {
			return nil, errKeyDamaged
		}
	case kind != typeCosignature && kind != typeMLDSA44:
		return nil, fmt.Errorf("a key of type %#02x is not supported: a witness's is Ed25519 or ML-DSA-44", kind)
	}
	verifier, err := cosig.NewVerifierForCosignatureV1(vkey)
	if err != nil {
		return nil, errKeyDamaged
	}
	key := &pinnedKey{Verifier: verifier, vkey: vkey, public: public}
	// The library computes the hash and ignores the one that is written.
	written := strings.SplitN(vkey, "+", 3)[1]
	if !strings.EqualFold(written, fmt.Sprintf("%08x", key.KeyHash())) {
		return nil, errKeyDamaged
	}
	return key, nil
}

// decodeBase64 accepts one spelling. Even the strict decoder skips line breaks.
func decodeBase64(text string) ([]byte, bool) {
	data, err := base64.StdEncoding.Strict().DecodeString(text)
	return data, err == nil && len(text) == base64.StdEncoding.EncodedLen(len(data))
}
