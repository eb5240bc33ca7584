package adversary

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
)

// A Tampering is one way to tamper.
type Tampering string

const (
	EditHop       Tampering = "edit"     // change one hop's content
	DropHop       Tampering = "drop"     // remove one hop
	SwapHops      Tampering = "reorder"  // swap two hops
	CutEnding     Tampering = "truncate" // cut off the last hops and the ending
	SwapArtifact  Tampering = "artifact" // replace an artifact
	ForgeApproval Tampering = "approval" // rewrite an approval, with all its hashes
)

// Tamperings lists every kind.
var Tamperings = []Tampering{EditHop, DropHop, SwapHops, CutEnding, SwapArtifact, ForgeApproval}

// ErrNoTarget means that the run has nothing of the kind to tamper with.
var ErrNoTarget = errors.New("this run has nothing of that kind to tamper with")

var ranges = &compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// Tamper writes a doctored copy of the bundle at path, and says in a sentence what it did.
//
// It holds no key, and never writes to the original. It is as careful as a forger
// without keys can be: where it removes hops, it mends the inclusion proof around them.
func Tamper(out io.Writer, path string, kind Tampering) (string, error) {
	if !slices.Contains(Tamperings, kind) {
		return "", fmt.Errorf("there is no way to tamper called %q", kind)
	}
	r, err := bundle.Open(path)
	if err != nil {
		return "", err
	}
	defer r.Close()
	last, err := trust.Peek(r.Checkpoint)
	if err != nil {
		return "", err
	}
	c := copier{kind: kind, skipped: ranges.NewEmptyRange(0)}
	defer c.writer.Close()
	for {
		e, err := r.Next()
		if err == io.EOF {
			break
		}
		if err == nil {
			err = c.take(e)
		}
		if err != nil {
			return "", err
		}
	}
	tail, err := r.Finish(last.Size)
	if err != nil {
		return "", err
	}
	if c.did == "" {
		return "", ErrNoTarget
	}
	c.skip(last.Size, tail)
	return c.did, c.writer.Finish(out, bundle.Frame{
		Checkpoint: r.Checkpoint, TerminalProof: r.TerminalProof, Anchor: r.Anchor, Tail: c.skipped.Hashes(), Blob: r.Blob,
	})
}

type copier struct {
	kind    Tampering
	did     string
	writer  bundle.Writer
	skipped *compact.Range // the log's entries since the last hop that was kept
	started bool
	held    *bundle.Entry // waits to change places with the next
}

func (c *copier) take(e *bundle.Entry) error {
	seq, kind := e.Leaf.Seq, e.Body.Kind
	largest := largestOpening(e)
	target := c.did == "" && c.started && kind != "isolation" && largest != nil
	c.started = c.started || kind == record.KindStart
	switch {
	case c.held != nil:
		first := c.held
		c.held = nil
		// The hops change places, and their positions in the log stay.
		first.Hop, e.Hop = e.Hop, first.Hop
		first.Index, e.Index = e.Index, first.Index
		first.Consistency, e.Consistency = e.Consistency, first.Consistency
		c.did = fmt.Sprintf("Swapped hops %d and %d.", seq-1, seq)
		return errors.Join(c.keep(first), c.keep(e))
	case c.kind == CutEnding && (c.did != "" || e.Leaf.Class == record.ClassTerminal || target):
		if c.did == "" {
			c.did = fmt.Sprintf("Cut off every hop from %d on, the ending included.", seq)
		}
		return c.drop(e)
	case !target:
	case c.kind == DropHop:
		c.did = fmt.Sprintf("Dropped hop %d (%s).", seq, kind)
		return c.drop(e)
	case c.kind == SwapHops:
		c.held = e
		return nil
	case c.kind == EditHop:
		c.did = fmt.Sprintf("Edited the content of hop %d (%s).", seq, kind)
		replace(largest)
	case c.kind == SwapArtifact && kind == "artifact":
		c.did = fmt.Sprintf("Replaced the artifact of hop %d.", seq)
		replace(largest)
	case c.kind == ForgeApproval && kind == record.KindApproval:
		c.did = fmt.Sprintf("Rewrote the approval in hop %d, and computed its hashes anew.", seq)
		replace(largest)
		rehash(e)
	}
	return c.keep(e)
}

func (c *copier) skip(end uint64, hashes [][]byte) {
	// The reader gave exactly the hashes of this range.
	gap, _ := ranges.NewRange(c.skipped.End(), max(end, c.skipped.End()), hashes)
	c.skipped.AppendRange(gap, nil)
}

func (c *copier) drop(e *bundle.Entry) error {
	c.skip(e.Index, e.Gap)
	hash := record.LeafHash(e.RawLeaf)
	return c.skipped.Append(hash[:], nil)
}

func (c *copier) keep(e *bundle.Entry) error {
	c.skip(e.Index, e.Gap)
	e.Gap = c.skipped.Hashes()
	c.skipped = ranges.NewEmptyRange(e.Index + 1)
	return c.writer.Add(e)
}

func largestOpening(e *bundle.Entry) *record.Opening {
	var largest *record.Opening
	for i := range e.Openings {
		if o := &e.Openings[i]; o.Size > 0 && (largest == nil || o.Size > largest.Size) {
			largest = o
		}
	}
	return largest
}

// replace makes the smallest change that leaves text readable: one letter's case.
func replace(o *record.Opening) {
	if i := bytes.LastIndexAny(o.Data, "abcdefghijklmnopqrstuvwxyz"); i >= 0 {
		o.Data[i] -= 'a' - 'A'
		return
	}
	const other = "something else entirely"
	o.Form, o.Data, o.Size = record.Inline, []byte(other), uint64(len(other))
}

// rehash makes a hop agree with itself again. Only the chain and the log can then tell.
func rehash(e *bundle.Entry) {
	for i, o := range e.Openings {
		if o.Form == record.Inline {
			e.Body.Content[i].Hash = record.Commit(o.Nonce, o.Data)
		}
	}
	e.RawBody = e.Body.Append(nil)
	e.Leaf.Body = sha256.Sum256(e.RawBody)
	e.RawLeaf = e.Leaf.Append(nil)
}
