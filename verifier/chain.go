package verifier

import (
	"crypto/sha256"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules/replay"
)

// checkChain checks that a hop follows the one before, and that its body is its leaf's.
func (v *verification) checkChain(hop *record.Hop) {
	leaf := &hop.Leaf
	if leaf.Body != sha256.Sum256(hop.RawBody) {
		v.Fail(replay.Chain, "the body of hop %d is not the one that its leaf commits to: it was edited", leaf.Seq)
	}
	if hop.Body.Ref != 0 && hop.Body.Ref >= leaf.Seq {
		v.Fail(replay.Chain, "hop %d refers to hop %d, which does not come before it", leaf.Seq, hop.Body.Ref)
	}
	if v.last == nil {
		if leaf.Class != record.ClassOpen {
			v.Fail(replay.Chain, "the bundle starts at hop %d: the open leaf is gone", leaf.Seq)
		}
		return
	}
	before := &v.last.Leaf
	switch {
	case leaf.Run != before.Run || leaf.Recorder != before.Recorder:
		v.Fail(replay.Chain, "the hop after hop %d is from another run", before.Seq)
	case leaf.Seq != before.Seq+1:
		v.Fail(replay.Chain, "hop %d follows hop %d: hops were dropped, repeated or reordered",
			leaf.Seq, before.Seq)
	case leaf.Prev != v.head:
		v.Fail(replay.Chain, "hop %d does not continue from hop %d: one of them was replaced",
			leaf.Seq, before.Seq)
	}
}

// checkSigned checks the three signed leaves. The lifecycle refuses a second of any.
func (v *verification) checkSigned(e *bundle.Entry, hash record.Hash) {
	leaf := &e.Leaf
	r := v.report
	switch {
	case leaf.Class == record.ClassOpen && v.open == nil:
		v.open = new(*leaf)
		v.Run = leaf.Run
		v.Subject = leaf.Subject
		r.Run = leaf.Run.String()
		r.Subject = leaf.Subject
		r.Opened = e.Body.Time
		v.checkSigner(replay.Recorder, leaf)
		v.readNamedReviewer(&e.Hop)
	case leaf.Class == record.ClassRelease && r.State == record.Sealed:
		v.checkSigner(replay.Reviewer, leaf)
		v.checkNamedReviewer(leaf)
	case leaf.Class == record.ClassTerminal && v.ending == "":
		v.ending = leaf.State
		r.Head = hash.String()
		r.Terminal = e.RawLeaf
		v.checkTerminalProof(e.Index, hash)
		if v.open == nil {
			v.Missing(replay.Terminal, "there is no open leaf to name the key that must have signed it")
		} else if err := leaf.Verify(v.open.Key, v.Origin); err != nil {
			v.Fail(replay.Terminal, "hop %d: %v", leaf.Seq, err)
		}
		if leaf.Seq != r.Hops {
			v.Fail(replay.Terminal, "it counts %d hops before it, and the bundle has %d", leaf.Seq, r.Hops)
		}
		v.Pass(replay.Terminal, "the recorder signed the ending %s, after %s",
			leaf.State, text.Count(leaf.Seq, "hop"))
	}
}
