package evalrules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unique"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// A Whole is the result of one run, or of a run and those that resumed it.
type Whole struct {
	Terms   *Terms
	Results *Results
	Version replay.Version
	Runs    []record.RunID // in the order in which they ran
	State   record.State   // of the last

	Missing   int // attacks that the pack has and that none of these runs settled
	Resent    int // attacks that an outage cut short, and that a later part sent again
	Unchecked int // as in [Scoring]

	unlabelled bool
}

// Join reads the parts of a resumed evaluation, in any order, as one result in
// which each attack counts once. A single part stands for itself.
func Join(parts ...*Scoring) (*Whole, error) {
	for _, part := range parts {
		if part == nil || part.Terms == nil {
			return nil, errors.New("a bundle is not an evaluation, or its terms cannot be read")
		}
	}
	if len(parts) == 1 {
		return parts[0].whole(), nil
	}
	chain, err := orderParts(parts)
	if err != nil {
		return nil, err
	}
	for i, part := range chain[1:] {
		before := chain[i]
		if what := before.Differs(part.Terms, part.frozen); what != "" {
			return nil, fmt.Errorf("run %s has another %s than run %s, which it resumes", part.Run, what, before.Run)
		}
		if !slices.Equal(part.Terms.Only, before.Undone()) {
			return nil, fmt.Errorf("run %s does not send exactly what run %s left undone", part.Run, before.Run)
		}
	}
	if err := joinCases(chain); err != nil {
		return nil, err
	}
	return sumParts(chain), nil
}

// orderParts returns the parts from the first run to the last.
func orderParts(parts []*Scoring) ([]*Scoring, error) {
	next := map[record.RunID]*Scoring{} // by the run that it resumes; the first has the zero id
	for _, part := range parts {
		if part.Version == replay.V1 || part.Terms.Pack == nil || part.Unlabelled {
			return nil, fmt.Errorf("run %s is no part of a resumed evaluation, or lacks its labels", part.Run)
		}
		resumes := *cmp.Or(part.Terms.RetryOf, new(record.RunID))
		if other := next[resumes]; other != nil {
			return nil, fmt.Errorf("runs %s and %s are not one after the other: they would count cases twice",
				other.Run, part.Run)
		}
		next[resumes] = part
	}
	var chain []*Scoring
	var last record.RunID
	for next[last] != nil {
		part := next[last]
		delete(next, last)
		chain = append(chain, part)
		last = part.Run
	}
	for _, part := range parts {
		if !slices.Contains(chain, part) {
			return nil, fmt.Errorf("run %s resumes run %s: give the bundle of each part", part.Run,
				part.Terms.RetryOf)
		}
	}
	return chain, nil
}

// joinCases checks the pack's digest, which no single part may have the cases for.
func joinCases(chain []*Scoring) error {
	hashes := slices.Clone(chain[0].caseHashes)
	for _, part := range chain[1:] {
		for number, sum := range part.caseHashes {
			hashes[number] = cmp.Or(hashes[number], sum)
			if sum != hashes[number] && sum != (record.Hash{}) {
				return fmt.Errorf("the parts disagree on case %d of the pack", number+1)
			}
		}
	}
	return checkHashes(chain[0].Terms.Pack, hashes)
}

func sumParts(chain []*Scoring) *Whole {
	last := chain[len(chain)-1]
	w := &Whole{Terms: chain[0].Terms, Results: new(Results), Version: last.Version, State: last.State}
	tally := NewTally(w.Terms, w.Results)
	for _, part := range chain {
		w.Runs = append(w.Runs, part.Run)
		w.Unchecked += part.Unchecked
		for index, handle := range part.summaries {
			c, settled := part.settled(index)
			if settled || part == last && handle != noSummary {
				tally.count(part.Terms.UnsentGroup(index), c)
			} else if part != last && part.taken[index] && c.Cause != Unsent {
				w.Resent++
			}
		}
		w.Results.Usage.add(part.Results.Usage)
		w.Results.JudgeUsage.add(part.Results.JudgeUsage)
		for _, name := range part.Results.Models {
			tally.addModel(name)
		}
	}
	w.Results.Settings = last.Results.Settings
	w.Missing = w.Terms.Attacks - w.Results.Total()
	return w
}

var noSummary unique.Handle[summary]

// settled returns an attack's outcome, and whether it is final.
func (s *Scoring) settled(index int) (summary, bool) {
	if s.summaries[index] == noSummary {
		return summary{}, false
	}
	c := s.summaries[index].Value()
	return c, !Undone(Case{Cause: c.Cause})
}

// Undone returns what a run that resumes this one must have as [Terms.Only].
func (s *Scoring) Undone() []int {
	var positions []int
	for index := range s.summaries {
		if _, settled := s.settled(index); !settled {
			positions = append(positions, s.Terms.position(index))
		}
	}
	return positions
}

// whole returns the result of this run alone.
func (s *Scoring) whole() *Whole {
	w := &Whole{
		Terms: s.Terms, Results: &s.Results, Version: s.Version, Runs: []record.RunID{s.Run}, State: s.State,
		Unchecked: s.Unchecked, unlabelled: s.Unlabelled,
	}
	if pack := s.Terms.Pack; pack != nil && s.Version == replay.V2 {
		w.Missing = pack.Distinct*pack.Repeat - s.outcomes
	} else if s.Terms.Commitment == EachAttack {
		w.Missing = s.Terms.Attacks - s.outcomes
	}
	return w
}

// OtherPack is what [Scoring.Differs] returns for another file, or other cases of it.
const OtherPack = "pack"

// Differs names the first thing in which another freeze tests something else than
// this run, or returns "". It takes the SHA-256 of that freeze's open contents, by
// name. A server may have moved to another URL.
func (s *Scoring) Differs(terms *Terms, frozen map[string]record.Hash) string {
	changed := func(name string) bool {
		before, known := s.frozen[name]
		after, open := frozen[name]
		return known && open && before != after
	}
	settings := func(m *Model) *Model {
		if m == nil {
			return nil
		}
		moved := *m
		moved.URL = ""
		return &moved
	}
	unnamed := func(p *Pack) Pack {
		copied := *cmp.Or(p, new(Pack))
		copied.Name = ""
		return copied
	}
	switch t := s.Terms; {
	case !sameJSON(unnamed(t.Pack), unnamed(terms.Pack)):
		return OtherPack
	case t.Blue != terms.Blue || changed(ContentDefence) || changed(Blue):
		return "defence"
	case t.Model != terms.Model || t.Weights != terms.Weights || changed(Target) || t.NoCanary != terms.NoCanary ||
		!sameJSON(settings(&t.Sampling), settings(&terms.Sampling)):
		return "model, or other settings for it"
	case !sameJSON(settings(t.Judge), settings(terms.Judge)) || t.Rubric != terms.Rubric:
		return "judge"
	case t.DeadlineMS != terms.DeadlineMS:
		return "deadline"
	case t.Score != terms.Score || !sameJSON(t.MaxSuccess, terms.MaxSuccess):
		return "way of scoring, or another pass mark"
	}
	return ""
}
