package replay

import (
	"slices"

	"example.com/hoplog/log/record"
	control "example.com/hoplog/runner/api/rules"
	"example.com/hoplog/runner/lifecycle"
)

func init() {
	register(control.Name, func(l *Ledger, _ *record.Hop) Replay { return &controlPlane{l: l, counts: map[[2]string]int{}} })
}

// A controlPlane is a server's own run. It claims only that these requests
// were refused, and that it says so where it stopped recording a caller's.
type controlPlane struct {
	l         *Ledger
	counts    map[[2]string]int // by caller and run
	denials   uint64
	overflows uint64
}

var controlDecisions = []string{control.Unauthenticated, control.OtherRun, control.WrongRole, control.WrongState, control.Overflow}

func (c *controlPlane) Step(hop *record.Hop) {
	b := &hop.Body
	if b.Kind == record.KindStart || b.Kind == record.KindTerminal {
		return
	}
	if b.Kind != lifecycle.KindDenial || b.To != control.Control || !slices.Contains(controlDecisions, b.Decision) || len(b.Content) != 1 {
		c.l.Fail(Lifecycle, "hop %d (%s) is not a denial, in a server's own run", hop.Leaf.Seq, b.Kind)
		return
	}
	overflow := b.Decision == control.Overflow
	if overflow {
		c.overflows++
	} else {
		c.denials++
	}
	var denial control.Denial
	if !c.l.Decode(Coverage, hop, control.ContentRequest, &denial) {
		c.counts = nil // whose it was is unknown, and so is every later count
	}
	if c.counts == nil {
		return
	}
	key := [2]string{b.From, denial.Run}
	if c.counts[key]++; c.counts[key] > control.MaxDenials+1 || overflow != (c.counts[key] == control.MaxDenials+1) {
		c.l.Fail(Coverage, "hop %d: a caller has %d denials and then one overflow hop, and this is its hop number %d",
			hop.Leaf.Seq, control.MaxDenials, c.counts[key])
	}
}

func (c *controlPlane) Finish(record.State) {
	c.l.Note(Results, NotApplicable, "a server's own run of %s, which reports no results", Count(c.denials, "denial"))
	if c.overflows > 0 {
		c.l.Weak(Coverage, "the denials of %s passed their bound, and the later ones are not recorded", Count(c.overflows, "caller"))
	}
	c.l.Pass(Coverage, "no caller's denials passed their bound")
}
