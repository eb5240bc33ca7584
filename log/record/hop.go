package record

import (
	"fmt"
	"strings"
)

// MaxInline bounds the content that one hop holds outside blobs, in bytes.
const MaxInline = 16 << 20

// A State is a run's place in its lifecycle.
type State string

const (
	Created  State = "CREATED"
	Frozen   State = "FROZEN"
	Running  State = "RUNNING"
	Sealed   State = "SEALED"
	Released State = "RELEASED"
	Failed   State = "FAILED"
)

// The kinds of hop that every kind of run shares.
const (
	KindOpen     = "open"     // the body of the open leaf
	KindFreeze   = "freeze"   // fixes the rules and all that they need
	KindStart    = "start"    // the work begins
	KindApproval = "approval" // a signed answer, which must be in the log before it takes effect
	KindTerminal = "terminal" // the body of the terminal leaf
	KindRelease  = "release"  // the body of the release leaf
)

// HiddenPrefix starts the name of content that the run's rules hide. Its
// opening is stored apart, is not exported by default, and can be shredded.
const HiddenPrefix = "hidden."

// A Hop is one step of a run, with all three layers.
type Hop struct {
	Leaf Leaf
	Body Body
	// Openings[i] opens Body.Content[i].
	Openings []Opening

	// RawLeaf and RawBody are the stored bytes, which the hashes cover.
	RawLeaf, RawBody []byte
	// Index is the leaf's position in the log, where that is known.
	Index uint64
}

// ParseHop reads a hop's leaf and body, and leaves its openings to the caller.
// It does not check that the two belong together.
func ParseHop(leaf, body []byte) (hop Hop, err error) {
	hop = Hop{RawLeaf: leaf, RawBody: body}
	hop.Leaf, err = ParseLeaf(leaf)
	if err != nil {
		return hop, err
	}
	hop.Body, err = ParseBody(body)
	return hop, err
}

// Hidden reports whether the run's rules, not an exporter, keep this content back.
func (c Commitment) Hidden() bool { return strings.HasPrefix(c.Name, HiddenPrefix) }

// Find returns the commitment and the opening of the named content.
func (h *Hop) Find(name string) (Hash, Opening, bool) {
	for i, c := range h.Body.Content {
		if c.Name == name {
			return c.Hash, h.Openings[i], true
		}
	}
	return Hash{}, Opening{}, false
}

// A WithheldError says that a hop commits to content that is not at hand.
// Whatever needed it is unchecked, which is not the same as wrong.
type WithheldError struct {
	Seq  uint64
	Name string
}

func (e *WithheldError) Error() string {
	return fmt.Sprintf("the %s of hop %d is withheld", e.Name, e.Seq)
}

// Content returns the named inline content. The error is a [*WithheldError]
// if the hop commits to it but does not disclose it.
func (h *Hop) Content(name string) ([]byte, error) {
	_, opening, ok := h.Find(name)
	switch {
	case !ok:
		return nil, fmt.Errorf("hop %d (%s) has no %s", h.Leaf.Seq, h.Body.Kind, name)
	case opening.Form == Withheld:
		return nil, &WithheldError{h.Leaf.Seq, name}
	case opening.Form == Blob:
		return nil, fmt.Errorf("the %s of hop %d is a blob, which rules do not read", name, h.Leaf.Seq)
	}
	return opening.Data, nil
}

// Decode reads the named content into v, as [DecodeJSON] does. It also has the
// errors of [Hop.Content].
func (h *Hop) Decode(name string, v any) error {
	data, err := h.Content(name)
	if err != nil {
		return err
	}
	if err := DecodeJSON(data, v); err != nil {
		return fmt.Errorf("the %s of hop %d is malformed: %w", name, h.Leaf.Seq, err)
	}
	return nil
}
