package studyrules

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay recomputes the figures from the observations.
type Replay struct {
	// Figures are nil unless the study was sealed and they follow from its observations.
	Figures Figures

	l      *replay.Ledger
	design Design
	tally  *Tally // nil once an input is withheld or wrong, which the ledger then holds
	ended  bool   // the figures hop has come
	found  Figures
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	s := &Replay{l: l}
	if l.Decode(replay.Results, freeze, ContentDesign, &s.design) {
		var err error
		s.tally, err = NewTally(s.design)
		if err != nil {
			l.Fail(replay.Results, "the frozen design: %v", err)
		}
	}
	return s
}

func (s *Replay) Step(hop *record.Hop) {
	b := &hop.Body
	known := b.Kind == KindObservation || b.Kind == KindSource || b.Kind == KindFigures
	plain := b.Decision == "" && b.Ref == 0 && len(b.Content) == 1 && b.Content[0].Name == b.Kind
	switch {
	case b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case !known || s.ended || !plain:
		s.l.Fail(replay.Lifecycle, "hop %d (%s) has no place there in a study", hop.Leaf.Seq, b.Kind)
	case b.Kind == KindObservation:
		s.observe(hop)
	case b.Kind == KindSource:
		// No figure depends on it.
	case b.Kind == KindFigures:
		s.ended = true
		s.compare(hop)
	}
}

func (s *Replay) observe(hop *record.Hop) {
	data, ok := s.l.Content(replay.Results, hop, KindObservation)
	if !ok || s.tally == nil {
		s.tally = nil
	} else if err := s.tally.Add(data); err != nil {
		s.l.Fail(replay.Results, "hop %d: %v", hop.Leaf.Seq, err)
		s.tally = nil
	}
}

func (s *Replay) compare(hop *record.Hop) {
	var reported, recomputed any
	if !s.l.Decode(replay.Results, hop, KindFigures, &reported) || s.tally == nil {
		return
	}
	found, err := s.tally.Figures()
	if !s.l.Holds(replay.Results, err) {
		return
	}
	data, err := json.Marshal(found)
	if err != nil || json.Unmarshal(data, &recomputed) != nil || !reflect.DeepEqual(reported, recomputed) {
		s.l.Fail(replay.Results, "the figures of hop %d do not follow from the observations", hop.Leaf.Seq)
		return
	}
	s.found = found
}

func (s *Replay) Finish(ending record.State) {
	s.l.Claim.Tested = "a study"
	if s.design.Study != "" {
		s.l.Claim.Tested = fmt.Sprintf("the study %.40q, of %s", s.design.Study, text.Count(s.design.Observations, "observation"))
	}
	switch {
	case ending == record.Failed:
		s.l.Note(replay.Results, replay.NotApplicable, "the study FAILED, so no figures stand")
	case !s.ended:
		s.l.Missing(replay.Results, "the study was sealed without its figures")
	case s.found != nil:
		s.Figures = s.found
		s.l.Claim.Figures = s.found
		s.l.Claim.Result = s.found.Headline()
		s.l.Pass(replay.Results, "the figures follow from %s", text.Count(s.design.Observations, "observation"))
		if fault := s.found.Fault(); fault != nil {
			s.l.Pass(replay.Results, "they do not bear out the study's claim: %v", fault)
			s.l.Claim.Caveats = []string{fmt.Sprintf("The figures do not bear out the study's claim: %v.", fault)}
		}
	}
}
