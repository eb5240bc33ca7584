package record

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

// A Hash is a SHA-256 digest. As text it is lower-case hex.
type Hash [sha256.Size]byte

// A Nonce is the fresh randomness that keeps a commitment from confirming a guess.
type Nonce [32]byte

// A RunID names a run. It derives from the recorder's key, so that no recorder
// can claim another's run.
type RunID [16]byte

// A KeyID names a recorder's key in every leaf that it sends.
type KeyID [16]byte

func (h Hash) String() string  { return hex.EncodeToString(h[:]) }
func (r RunID) String() string { return hex.EncodeToString(r[:]) }
func (k KeyID) String() string { return hex.EncodeToString(k[:]) }

func (h Hash) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, h[:]), nil }
func (n Nonce) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, n[:]), nil }
func (r RunID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, r[:]), nil }

func (h *Hash) UnmarshalText(text []byte) error  { return unhex(h[:], text, "a hash") }
func (n *Nonce) UnmarshalText(text []byte) error { return unhex(n[:], text, "a nonce") }
func (r *RunID) UnmarshalText(text []byte) error { return unhex(r[:], text, "a run id") }

// ParseRunID reads a run id as [RunID.String] writes it.
func ParseRunID(text string) (RunID, error) {
	var id RunID
	err := id.UnmarshalText([]byte(text))
	return id, err
}

func unhex(dst, text []byte, what string) error {
	if !decodeLowerHex(dst, text) {
		return fmt.Errorf("%s is %d lower-case hex digits", what, 2*len(dst))
	}
	return nil
}

// hexValues gives each lower-case hex digit's value, and 0xff for any other byte.
var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte("0123456789abcdef", byte(c)))
	}
	return values
}()

// decodeLowerHex refuses the capitals that package hex would accept: they
// would give signed evidence a second encoding.
func decodeLowerHex[T string | []byte](dst []byte, text T) bool {
	if len(text) != 2*len(dst) {
		return false
	}
	var all byte
	for i := range dst {
		high, low := hexValues[text[2*i]], hexValues[text[2*i+1]]
		dst[i] = high<<4 | low
		all |= high | low
	}
	return all != 0xff
}

// NewNonce returns 32 fresh random bytes.
func NewNonce() Nonce {
	var n Nonce
	rand.Read(n[:])
	return n
}

// Commit returns SHA-256(nonce ‖ 0x00 ‖ content).
func Commit(nonce Nonce, content []byte) Hash {
	var sum Hash
	h := sha256.New()
	h.Write(nonce[:])
	h.Write([]byte{0})
	h.Write(content)
	h.Sum(sum[:0])
	return sum
}

// Committer is [Commit] for a stream: write the content, then take the sum.
func Committer(nonce Nonce) hash.Hash {
	h := sha256.New()
	h.Write(append(nonce[:], 0))
	return h
}

// LeafHash returns the RFC 6962 hash of an encoded leaf. The log's tree and
// the run's chain both use it, so a verifier hashes each leaf once.
func LeafHash(leaf []byte) Hash {
	var sum Hash
	h := sha256.New()
	h.Write([]byte{0})
	h.Write(leaf)
	h.Sum(sum[:0])
	return sum
}

// NewKeyID returns the id of a signed-note verifier key.
func NewKeyID(vkey string) KeyID {
	sum := sha256.Sum256([]byte("hoplog/1 key\n" + vkey))
	return KeyID(sum[:16])
}

// NewRunID returns the id of the run that a recorder opens with this nonce.
func NewRunID(vkey string, nonce Nonce) RunID {
	sum := sha256.Sum256(append([]byte("hoplog/1 run\n"+vkey+"\n"), nonce[:]...))
	return RunID(sum[:16])
}
