package verifier

import (
	"crypto/sha256"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules/replay"
)

// checkChain checks that a hop follows the one before, and that its body is its leaf's.
func (v *verification) checkChain(hop *record.Hop) {
	at, leaf := v.report.Hops, &hop.Leaf
	if leaf.Body != sha256.Sum256(hop.RawBody) {
		v.Fail(replay.Chain, "the body of hop %d is not the one that its leaf commits to: it was edited", leaf.Seq)
	}
	if hop.Body.Ref != 0 && hop.Body.Ref >= leaf.Seq {
		v.Fail(replay.Chain, "hop %d refers to hop %d, which does not come before it", leaf.Seq, hop.Body.Ref)
	}
	if at == 0 {
		if leaf.Class != record.ClassOpen {
			v.Fail(replay.Chain, "the bundle starts at hop %d: the open leaf is gone", leaf.Seq)
		}
		return
	}
	switch before := &v.last.Leaf; {
	case leaf.Run != before.Run || leaf.Recorder != before.Recorder:
		v.Fail(replay.Chain, "the hop after hop %d is from another run", before.Seq)
	case leaf.Seq != before.Seq+1:
		v.Fail(replay.Chain, "hop %d follows hop %d: hops were dropped, repeated or reordered", leaf.Seq, before.Seq)
	case leaf.Prev != v.head:
		v.Fail(replay.Chain, "hop %d does not continue from hop %d: one of them was replaced", leaf.Seq, before.Seq)
	}
}

// checkSigned checks the three signed leaves. The lifecycle refuses a second of any.
func (v *verification) checkSigned(e *bundle.Entry, hash record.Hash) {
	leaf, r := &e.Leaf, v.report
	switch {
	case leaf.Class == record.ClassOpen && v.open == nil:
		v.open, v.Run, v.Subject = leaf, leaf.Run, leaf.Subject
		r.Run, r.Subject, r.Opened = leaf.Run.String(), leaf.Subject, e.Body.Time
		v.checkSigner("recorder", leaf)
	case leaf.Class == record.ClassRelease && r.State == record.Sealed:
		v.checkSigner("reviewer", leaf)
	case leaf.Class == record.ClassTerminal && v.ending == "":
		v.ending, r.Head, r.Terminal = leaf.State, hash.String(), e.RawLeaf
		v.checkTerminalProof(e.Index, hash)
		if v.open == nil {
			v.Missing(replay.Terminal, "there is no open leaf to name the key that must have signed it")
		} else if err := leaf.Verify(v.open.Key, v.Origin); err != nil {
			v.Fail(replay.Terminal, "hop %d: %v", leaf.Seq, err)
		}
		if leaf.Seq != r.Hops {
			v.Fail(replay.Terminal, "it counts %d hops before it, and the bundle has %d", leaf.Seq, r.Hops)
		}
		v.Pass(replay.Terminal, "the recorder signed the ending %s, after %s", leaf.State, text.Count(leaf.Seq, "hop"))
	}
}

func (v *verification) checkSigner(role string, leaf *record.Leaf) {
	if err := leaf.Verify(leaf.Key, v.Origin); err != nil {
		v.Fail(replay.Signers, "hop %d: %v", leaf.Seq, err)
	}
	v.Signer(role, leaf.Key)
}

// checkPins compares the keys that signed with those that the reviewer pinned.
func (v *verification) checkPins() {
	var pinned, unpinned []string
	for _, s := range v.Signers {
		if slices.Contains(v.options.Signers, s.Key) {
			pinned = append(pinned, s.Role+" "+record.KeyName(s.Key))
		} else {
			unpinned = append(unpinned, s.Role+" "+s.Key)
		}
	}
	// One who pins a reviewer must not be told VALID of somebody else's release.
	// A pin that goes unused is fine while no other key stands in its place.
	for _, vkey := range v.options.Signers {
		used := slices.ContainsFunc(v.Signers, func(s Signer) bool { return s.Key == vkey })
		if !used && len(unpinned) > 0 {
			v.Fail(replay.Signers, "the pinned key %s signed nothing here; instead: %s", vkey, strings.Join(unpinned, ", "))
		}
	}
	if len(unpinned) > 0 {
		v.Weak(replay.Signers, "not pinned: %s", strings.Join(unpinned, ", "))
	} else if len(pinned) > 0 {
		v.Pass(replay.Signers, "all pinned: %s", strings.Join(pinned, ", "))
	}
}
