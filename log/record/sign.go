package record

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// MaxKeyName bounds the name inside a key, in bytes.
const MaxKeyName = 128

// A Signer makes Ed25519 signatures. A [Key] is one; a key held by an
// ssh-agent is another.
type Signer interface {
	// VKey returns the public half as a signed-note verifier key.
	VKey() string
	Sign(message []byte) ([]byte, error)
}

// A Key is a signed-note private key, with its public half.
type Key struct {
	signer note.Signer
	vkey   string
}

// GenerateKey returns the text of a new private key, for [ParseKey].
func GenerateKey(name string) (string, error) {
	if !plainName(name) {
		return "", fmt.Errorf("a key's name is 1 to %d printable ASCII characters, with no space or +", MaxKeyName)
	}
	skey, _, err := note.GenerateKey(rand.Reader, name)
	return skey, err
}

// ParseKey reads a private key of the form PRIVATE+KEY+name+hash+data.
func ParseKey(text string) (*Key, error) {
	text = strings.TrimSpace(text)
	signer, err := note.NewSigner(text)
	if err != nil || !plainName(signer.Name()) {
		return nil, errors.New("not a private key of the form PRIVATE+KEY+name+hash+data: make one with hoplog keygen")
	}
	// NewSigner has checked the fields, but does not give out the public half.
	data, _ := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 5)[4])
	public := ed25519.NewKeyFromSeed(data[1:]).Public().(ed25519.PublicKey)
	vkey, err := note.NewEd25519VerifierKey(signer.Name(), public)
	return &Key{signer, vkey}, err
}

// VKey returns the key's public half.
func (k *Key) VKey() string { return k.vkey }

// Sign signs raw bytes. Use the function [Sign], which binds a purpose.
func (k *Key) Sign(message []byte) ([]byte, error) { return k.signer.Sign(message) }

// Note returns the key as a signer of notes, such as checkpoints.
func (k *Key) Note() note.Signer { return k.signer }

// PublicKey reads an Ed25519 verifier key in its one valid spelling.
func PublicKey(vkey string) (ed25519.PublicKey, error) {
	if fields := strings.SplitN(vkey, "+", 3); len(fields) == 3 && plainName(fields[0]) {
		data, err := base64.StdEncoding.DecodeString(fields[2])
		if err == nil && len(data) == 1+ed25519.PublicKeySize {
			if again, _ := note.NewEd25519VerifierKey(fields[0], data[1:]); again == vkey {
				return data[1:], nil
			}
		}
	}
	return nil, errors.New("not an Ed25519 public key of the form name+hash+data")
}

// KeyName returns the name that a verifier key gives itself. Anyone can choose
// any name: only the whole key identifies a signer.
func KeyName(vkey string) string {
	name, _, _ := strings.Cut(vkey, "+")
	return name
}

func plainName(name string) bool {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '+' }
	return name != "" && len(name) <= MaxKeyName && !strings.ContainsFunc(name, odd)
}

// A Scope says what a signature is for, so that it cannot be used for another
// purpose, in another log or in another run.
type Scope struct {
	Purpose string // one lower-case word, such as "open" or "approval"
	Origin  string // the log's origin line
	Run     RunID  // zero for what is signed outside any run
}

// Message returns the bytes that a signature over payload covers.
func (s Scope) Message(payload []byte) []byte {
	return append(fmt.Appendf(nil, "hoplog/1 %s\n%s\n%s\n", s.Purpose, s.Origin, s.Run), payload...)
}

// Sign signs payload within a scope.
func Sign(signer Signer, scope Scope, payload []byte) ([]byte, error) {
	return signer.Sign(scope.Message(payload))
}

// Verify checks a signature made by [Sign].
func Verify(vkey string, scope Scope, payload, signature []byte) error {
	public, err := PublicKey(vkey)
	if err != nil {
		return err
	}
	if !ed25519.Verify(public, scope.Message(payload), signature) {
		return fmt.Errorf("the %s signature is not by the key %s", scope.Purpose, vkey)
	}
	return nil
}
