package rules

import (
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// A controlPlane is a server's own run. It claims only that these requests
// were refused, and that it says so where it stopped recording a caller's.
type controlPlane struct {
	l         *replay.Ledger
	counts    map[[2]string]int // by caller and run
	denials   uint64
	overflows uint64
}

func (c *controlPlane) Step(hop *record.Hop) {
	b := &hop.Body
	if b.Kind == record.KindStart || b.Kind == record.KindTerminal {
		return
	}
	if b.Kind != record.KindDenial || b.To != Control ||
		!slices.Contains(evalrules.ControlDecisions, b.Decision) || len(b.Content) != 1 || b.Ref != 0 {
		c.l.Fail(replay.Lifecycle, "hop %d (%s) is not a denial, in a server's own run", hop.Leaf.Seq, b.Kind)
		return
	}
	overflow := b.Decision == Overflow
	if overflow {
		c.overflows++
	} else {
		c.denials++
	}
	var denial Denial
	if !c.l.Decode(replay.Coverage, hop, ContentDenial, &denial) {
		c.counts = nil // whose it was is unknown, and so is every later count
	}
	if c.counts == nil {
		return
	}
	key := [2]string{b.From, denial.Run}
	c.counts[key]++
	if c.counts[key] > MaxDenials+1 || overflow != (c.counts[key] == MaxDenials+1) {
		c.l.Fail(replay.Coverage,
			"hop %d: a caller has %d denials and then one overflow hop, and this is its number %d",
			hop.Leaf.Seq, MaxDenials, c.counts[key])
	}
}

func (c *controlPlane) Finish(record.State) {
	denials := text.Count(c.denials, "denial")
	c.l.Claim = replay.Claim{Tested: "a server's own run", Result: denials + " recorded"}
	c.l.Note(replay.Results, replay.NotApplicable, "a server's own run of %s, which reports no results", denials)
	if c.overflows > 0 {
		c.l.Weak(replay.Coverage, "the denials of %s passed their bound, and the later ones are not recorded",
			text.Count(c.overflows, "caller"))
	}
	c.l.Pass(replay.Coverage, "no caller's denials passed their bound")
}
