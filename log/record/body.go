package record

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	// MaxContents bounds the pieces of content in one hop.
	MaxContents = 256
	// MaxCheckpoint bounds a signed checkpoint, in bytes. It has room for
	// some seventy ML-DSA-44 cosignatures.
	MaxCheckpoint = 256 << 10
	// MaxBodySize bounds an encoded body.
	MaxBodySize = 512 << 10

	maxWord    = 64
	maxInteger = 1<<53 - 1 // above it, RFC 8785 rounds
	timeLayout = "2006-01-02T15:04:05.000000Z"
)

// A Body is the middle layer of a hop, encoded as RFC 8785 JSON.
//
// From, To, Kind, Decision and the names of content are words: 1 to 64 of the
// characters a-z, 0-9, '.', '_' and '-'. So a body needs no escapes and holds
// nothing that a party wrote; all of that is content.
type Body struct {
	Salt [16]byte
	// Time is the recorder's claim, to the microsecond. Only cosignatures bound it.
	Time     time.Time
	From, To string
	Kind     string
	Decision string // empty where nothing was decided
	// Ref is the sequence number of the earlier hop that this one belongs to,
	// or 0 for none.
	Ref     uint64
	Content []Commitment // sorted by name
	Awaited *Awaited
}

// A Commitment stands for one named piece of content.
type Commitment struct {
	Name string
	Hash Hash
}

// Awaited shows that an earlier hop was in a signed checkpoint before this
// hop was made.
type Awaited struct {
	Seq        uint64 // the earlier hop
	Checkpoint []byte // the signed note, as the log served it
}

// Check reports whether [ParseBody] would accept the body's encoding.
func (b *Body) Check() error {
	for _, w := range [...]string{b.From, b.To, b.Kind} {
		if !IsWord(w) {
			return fmt.Errorf("%q is not a word of 1 to %d characters from a-z 0-9 . _ -", w, maxWord)
		}
	}
	switch {
	case b.Decision != "" && !IsWord(b.Decision):
		return fmt.Errorf("the decision %q is not a word", b.Decision)
	case len(b.Content) > MaxContents:
		return fmt.Errorf("a hop has at most %d pieces of content", MaxContents)
	case b.Ref > maxInteger || b.Awaited != nil && b.Awaited.Seq > maxInteger:
		return errors.New("a sequence number is out of range")
	case b.Awaited != nil && len(b.Awaited.Checkpoint) > MaxCheckpoint:
		return fmt.Errorf("a checkpoint has at most %d bytes", MaxCheckpoint)
	}
	for i, c := range b.Content {
		if !IsWord(c.Name) {
			return fmt.Errorf("the content name %q is not a word", c.Name)
		}
		if i > 0 && b.Content[i-1].Name >= c.Name {
			return fmt.Errorf("the content name %q is repeated or out of order", c.Name)
		}
	}
	return nil
}

// IsWord reports whether s may stand in a body.
func IsWord(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return s != "" && len(s) <= maxWord
}

// Append appends the encoding of a body that passes [Body.Check].
func (b *Body) Append(out []byte) []byte {
	out = append(out, '{')
	if a := b.Awaited; a != nil {
		out = base64.StdEncoding.AppendEncode(append(out, `"awaited":{"checkpoint":"`...), a.Checkpoint)
		out = strconv.AppendUint(append(out, `","seq":`...), a.Seq, 10)
		out = append(out, "},"...)
	}
	out = append(out, `"content":{`...)
	for i, c := range b.Content {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, '"'), c.Name...), `":"`...)
		out = append(hex.AppendEncode(out, c.Hash[:]), '"')
	}
	out = append(out, '}')
	if b.Decision != "" {
		out = appendWord(out, `,"decision":"`, b.Decision)
	}
	out = appendWord(out, `,"from":"`, b.From)
	out = appendWord(out, `,"kind":"`, b.Kind)
	if b.Ref != 0 {
		out = strconv.AppendUint(append(out, `,"ref":`...), b.Ref, 10)
	}
	out = hex.AppendEncode(append(out, `,"salt":"`...), b.Salt[:])
	out = b.Time.UTC().AppendFormat(append(out, `","time":"`...), timeLayout)
	return append(appendWord(out, `","to":"`, b.To), '}')
}

func appendWord(out []byte, key, word string) []byte {
	return append(append(append(out, key...), word...), '"')
}
