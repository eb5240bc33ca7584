package replay

import (
	"reflect"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/study/figures"
)

func init() { register(figures.Rules, startStudy) }

// A study recomputes the figures from the observations.
type study struct {
	l      *Ledger
	design figures.Design
	tally  *figures.Tally // nil once an input is withheld or wrong, which the ledger then holds
	ended  bool           // the figures hop has come
	found  figures.Figures
}

func startStudy(l *Ledger, freeze *record.Hop) Replay {
	s := &study{l: l}
	if l.Decode(Results, freeze, figures.ContentDesign, &s.design) {
		var err error
		if s.tally, err = figures.New(s.design); err != nil {
			l.Fail(Results, "the frozen design: %v", err)
		}
	}
	return s
}

func (s *study) Step(hop *record.Hop) {
	b := &hop.Body
	known := b.Kind == figures.KindObservation || b.Kind == figures.KindSource || b.Kind == figures.KindFigures
	switch {
	case b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case !known || s.ended || b.Decision != "" || len(b.Content) != 1 || b.Content[0].Name != b.Kind:
		s.l.Fail(Lifecycle, "hop %d (%s) has no place there in a study", hop.Leaf.Seq, b.Kind)
	case b.Kind == figures.KindObservation:
		s.observe(hop)
	case b.Kind == figures.KindFigures:
		s.ended = true
		s.compare(hop)
	}
}

func (s *study) observe(hop *record.Hop) {
	data, ok := s.l.Content(Results, hop, figures.KindObservation)
	if !ok || s.tally == nil {
		s.tally = nil
	} else if err := s.tally.Add(data); err != nil {
		s.l.Fail(Results, "hop %d: %v", hop.Leaf.Seq, err)
		s.tally = nil
	}
}

func (s *study) compare(hop *record.Hop) {
	var reported, recomputed any
	if !s.l.Decode(Results, hop, figures.KindFigures, &reported) || s.tally == nil {
		return
	}
	found, err := s.tally.Figures()
	if !s.l.Holds(Results, err) {
		return
	}
	data, err := json.Marshal(found)
	if err != nil || json.Unmarshal(data, &recomputed) != nil || !reflect.DeepEqual(reported, recomputed) {
		s.l.Fail(Results, "the figures of hop %d do not follow from the observations", hop.Leaf.Seq)
		return
	}
	s.found = found
}

func (s *study) Finish(ending record.State) {
	switch {
	case ending == record.Failed:
		s.l.Note(Results, NotApplicable, "the study FAILED, so no figures stand")
	case !s.ended:
		s.l.Missing(Results, "the study was sealed without its figures")
	case s.found != nil:
		s.l.Summary = s.found
		s.l.Pass(Results, "the figures follow from %s", Count(s.design.Observations, "observation"))
		if fault := s.found.Fault(); fault != nil {
			s.l.Pass(Results, "they do not bear out the study's claim: %v", fault)
		}
	}
}
