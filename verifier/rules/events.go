package rules

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	// Events1 names the rules of a recorded stream of events.
	Events1 = "events/1"
	// KindEvent is the kind of each hop in such a stream, and the name of its one
	// content: a JSON value, byte for byte as it was given.
	KindEvent = "event"
)

// An eventStream claims only that events arrived in this order. So it must not
// hold hops that a reader would take for decisions or results.
type eventStream struct {
	l     *replay.Ledger
	count uint64
}

func (s *eventStream) Step(hop *record.Hop) {
	switch b := &hop.Body; {
	case b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case b.Kind != KindEvent || b.Decision != "" || len(b.Content) != 1 || b.Content[0].Name != KindEvent:
		s.l.Fail(replay.Lifecycle, "hop %d (%s) is not a plain event, in a stream of events", hop.Leaf.Seq, b.Kind)
	default:
		s.count++
	}
}

func (s *eventStream) Finish(record.State) {
	s.l.Note(replay.Results, replay.NotApplicable, "a stream of %s, which reports no results", text.Count(s.count, "event"))
}
