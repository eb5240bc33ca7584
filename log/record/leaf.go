package record

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte"
)

const (
	// HopLeafSize is the size of a leaf of class [ClassHop]. The other classes
	// start with the same fields.
	HopLeafSize = 106
	// MaxLeafSize bounds a leaf of any class.
	MaxLeafSize = 1024
	// MaxSubject bounds a run's public subject, in bytes.
	MaxSubject = 200
)

// A Class is a leaf's place in its run. It is all that the log reveals of a hop's meaning.
type Class byte

const (
	ClassOpen     Class = 1 // the first leaf, signed by the recorder
	ClassHop      Class = 2 // bound by the chain alone
	ClassTerminal Class = 3 // the ending, signed by the recorder
	ClassRelease  Class = 4 // after a SEALED ending, signed by a reviewer
)

// String returns the class's name, which is also the purpose of its signature.
func (c Class) String() string {
	if c < ClassOpen || c > ClassRelease {
		return fmt.Sprintf("class %d", byte(c))
	}
	return [...]string{"open", "hop", "terminal", "release"}[c-1]
}

// A Leaf is the public layer of a hop.
type Leaf struct {
	Class    Class
	Recorder KeyID
	Run      RunID
	// Seq counts from 0 at the open leaf. In a terminal leaf it is thus the
	// number of hops before it, and Prev is the head of their chain.
	Seq  uint64
	Prev Hash // the LeafHash of the leaf before; zero in the open leaf
	Body Hash // SHA-256 of the encoded body

	Nonce     Nonce  // open: with Key, it gives Run
	Subject   string // open
	State     State  // terminal: Sealed or Failed
	Key       string // open: the recorder's key; release: the reviewer's
	Signature []byte // every class but ClassHop
}

// Append appends the leaf's encoding to b.
func (l *Leaf) Append(b []byte) []byte {
	return append(l.appendUnsigned(b), l.Signature...)
}

func (l *Leaf) appendUnsigned(b []byte) []byte {
	b = append(b, Version, byte(l.Class))
	b = append(b, l.Recorder[:]...)
	b = append(b, l.Run[:]...)
	b = binary.BigEndian.AppendUint64(b, l.Seq)
	b = append(b, l.Prev[:]...)
	b = append(b, l.Body[:]...)
	switch l.Class {
	case ClassOpen:
		b = appendShort(appendShort(append(b, l.Nonce[:]...), l.Key), l.Subject)
	case ClassTerminal:
		b = appendShort(b, string(l.State))
	case ClassRelease:
		b = appendShort(b, l.Key)
	}
	return b
}

func appendShort(b []byte, s string) []byte { return append(append(b, byte(len(s))), s...) }

// Sign signs every other field of the leaf for the log with this origin.
func (l *Leaf) Sign(signer Signer, origin string) (err error) {
	l.Signature, err = Sign(signer, Scope{l.Class.String(), origin, l.Run}, l.appendUnsigned(nil))
	return err
}

// Verify checks the leaf's signature. For an open or a release leaf, pass its
// own Key; for a terminal leaf, the Key of the run's open leaf.
func (l *Leaf) Verify(vkey, origin string) error {
	return Verify(vkey, Scope{l.Class.String(), origin, l.Run}, l.appendUnsigned(nil), l.Signature)
}

// ParseLeaf reads a leaf and checks all that can be checked without its
// neighbours or the log's origin. It does not check the signature.
func ParseLeaf(data []byte) (Leaf, error) {
	if len(data) > 0 && data[0] > Version {
		return Leaf{}, fmt.Errorf("a leaf of version %d is %w", data[0], ErrNewerFormat)
	}
	if len(data) < HopLeafSize || data[0] != Version {
		return Leaf{}, errors.New("not a hoplog leaf")
	}
	l := Leaf{
		Class:    Class(data[1]),
		Recorder: KeyID(data[2:18]),
		Run:      RunID(data[18:34]),
		Seq:      binary.BigEndian.Uint64(data[34:42]),
		Prev:     Hash(data[42:74]),
		Body:     Hash(data[74:106]),
	}
	if !l.readTail(data[HopLeafSize:]) {
		return Leaf{}, fmt.Errorf("malformed %s leaf", l.Class)
	}
	if err := l.check(); err != nil {
		return Leaf{}, fmt.Errorf("malformed %s leaf: %w", l.Class, err)
	}
	return l, nil
}

func (l *Leaf) readTail(s cryptobyte.String) bool {
	short := func(out *string) bool {
		var field cryptobyte.String
		ok := s.ReadUint8LengthPrefixed(&field)
		*out = string(field)
		return ok
	}
	var ok bool
	switch l.Class {
	case ClassHop:
		return s.Empty()
	case ClassOpen:
		ok = s.CopyBytes(l.Nonce[:]) && short(&l.Key) && short(&l.Subject)
	case ClassTerminal:
		ok = short((*string)(&l.State))
	case ClassRelease:
		ok = short(&l.Key)
	}
	l.Signature = append([]byte(nil), s...)
	return ok && len(s) == ed25519.SignatureSize
}

func (l *Leaf) check() error {
	if (l.Seq == 0) != (l.Class == ClassOpen) {
		return errors.New("the open leaf, and no other, has sequence number 0")
	}
	if l.Class == ClassOpen || l.Class == ClassRelease {
		if _, err := PublicKey(l.Key); err != nil {
			return err
		}
	}
	switch {
	case l.Class == ClassTerminal && l.State != Sealed && l.State != Failed:
		return errors.New("its state is neither SEALED nor FAILED")
	case l.Class != ClassOpen:
		return nil
	case l.Prev != Hash{}:
		return errors.New("it names a leaf before it")
	case l.Recorder != NewKeyID(l.Key) || l.Run != NewRunID(l.Key, l.Nonce):
		return errors.New("its ids do not derive from its key")
	}
	return CheckSubject(l.Subject)
}

// CheckSubject reports whether a run may have this subject. Auditors count
// attempts by subject, so it may hold no control character, and no space at
// either end. The rule does not depend on a version of Unicode.
func CheckSubject(subject string) error {
	switch {
	case subject == "" || len(subject) > MaxSubject:
		return fmt.Errorf("a subject has 1 to %d bytes, and this one has %d", MaxSubject, len(subject))
	case !utf8.ValidString(subject) || strings.ContainsFunc(subject, unicode.IsControl):
		return errors.New("a subject is UTF-8 text with no control characters")
	case strings.Trim(subject, " ") != subject:
		return errors.New("a subject cannot start or end with a space")
	}
	return nil
}
