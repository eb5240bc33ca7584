package rules

import (
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	// Events1 and Events3 name the rules of a recorded stream of events. There is no
	// version 2: a released conformance vector uses that name for rules that nobody knows.
	Events1 = "events/1"
	Events3 = "events/3"
	// KindEvent is the kind of each hop in such a stream, and the name of its
	// content: a JSON value as it was given, under /3 with markers for its secrets.
	KindEvent = "event"
	// ContentText stands in place of that content, under /3, for a line that is not JSON.
	ContentText = "text"
)

// An eventStream claims only that events arrived in this order. So it must not
// hold hops that a reader would take for decisions or results.
type eventStream struct {
	l            *replay.Ledger
	count, texts uint64
	secrets      agentrules.Secrets
}

func (s *eventStream) Step(hop *record.Hop) {
	b := &hop.Body
	if b.Kind == record.KindStart || b.Kind == record.KindTerminal {
		return
	}
	content := b.Content
	if s.l.Version >= replay.V2 && len(content) > 1 {
		content = slices.DeleteFunc(slices.Clone(content), agentrules.IsHiddenValue)
		s.secrets.Count(s.l, hop)
	}
	plain := b.Kind == KindEvent && b.Decision == "" && len(content) == 1
	switch {
	case plain && content[0].Name == KindEvent:
		s.count++
	case plain && content[0].Name == ContentText && s.l.Version >= replay.V2:
		s.count++
		s.texts++
	default:
		s.l.Fail(replay.Lifecycle, "hop %d (%s) is not a plain event, in a stream of events", hop.Leaf.Seq, b.Kind)
	}
}

func (s *eventStream) Finish(record.State) {
	stream := "a stream of " + text.Count(s.count, "event")
	if s.texts > 0 {
		stream += fmt.Sprintf(" (%d marked as not JSON)", s.texts)
	}
	s.l.Note(replay.Results, replay.NotApplicable, "%s, which reports no results", stream)
	s.l.Claim = replay.Claim{Tested: stream}
	s.secrets.Report(s.l)
}
