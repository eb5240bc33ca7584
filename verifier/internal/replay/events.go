package replay

import (
	"example.com/hoplog/log/record"
	events "example.com/hoplog/runner/events/rules"
)

func init() {
	register(events.Name, func(l *Ledger, _ *record.Hop) Replay { return &eventStream{l: l} })
}

// An eventStream claims only that events arrived in this order. So it must not
// hold hops that a reader would take for decisions or results.
type eventStream struct {
	l     *Ledger
	count uint64
}

func (s *eventStream) Step(hop *record.Hop) {
	switch b := &hop.Body; {
	case b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case b.Kind != events.Event || b.Decision != "" || len(b.Content) != 1 || b.Content[0].Name != events.Event:
		s.l.Fail(Lifecycle, "hop %d (%s) is not a plain event, in a stream of events", hop.Leaf.Seq, b.Kind)
	default:
		s.count++
	}
}

func (s *eventStream) Finish(record.State) {
	s.l.Note(Results, NotApplicable, "a stream of %s, which reports no results", Count(s.count, "event"))
}
