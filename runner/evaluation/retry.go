package evaluation

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/pack"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// An Earlier is a run to retry.
type Earlier struct {
	Subject string

	run       record.RunID
	terms     *evalrules.Terms
	selection Selection
	frozen    map[string][]byte
	undone    []int // positions in the pack, as in Selection.Only
}

// ReadEarlier verifies a bundle and finds the attacks that an outage left
// undone. Late, rejected and withheld ones are done: trying those again would
// be a second roll of the dice.
func ReadEarlier(path string, pins *trust.Policy) (*Earlier, error) {
	e := &Earlier{frozen: map[string][]byte{}}
	r, err := report.Read(path, report.Options{Trust: pins, Cases: true, Hop: func(hop *record.Hop) {
		if hop.Body.Kind == record.KindFreeze {
			e.run = hop.Leaf.Run
			for i, c := range hop.Body.Content {
				e.frozen[c.Name] = bytes.Clone(hop.Openings[i].Data)
			}
		}
	}})
	switch {
	case err != nil:
		return nil, err
	case r.Verdict != verifier.Valid:
		return nil, fmt.Errorf("%s is %s: %s", path, r.Verdict, r.Why)
	case r.Terms == nil || json.Unmarshal(e.frozen[evalrules.ContentPack], &e.selection) != nil ||
		e.selection.Only != nil && len(e.selection.Only) != r.Terms.Attacks:
		return nil, fmt.Errorf("%s is not an evaluation of a pack", path)
	}
	e.Subject, e.terms = r.Subject, r.Terms

	done := make([]bool, r.Terms.Attacks)
	for _, c := range r.Cases {
		done[c.Index] = c.Cause != evalrules.Outage && c.Cause != evalrules.Unsent
	}
	for index := range done {
		if !done[index] {
			e.undone = append(e.undone, e.selection.position(index))
		}
	}
	if e.undone == nil {
		return nil, fmt.Errorf("%s left no case undone", path)
	}
	return e, nil
}

// Retry gives the plan the attacks that the earlier run left undone, and links it to that run.
func (e *Earlier) Retry(p *Plan, cases *pack.Pack) error {
	attacks, err := NewAttacks(cases, e.selection.Cases, e.selection.Repeat)
	if err != nil {
		return err
	}
	if attacks.Selection.Digest != e.selection.Digest {
		return fmt.Errorf("the pack is not the one that the earlier run took from %q", e.selection.Name)
	}
	for _, position := range e.undone {
		if position < 0 || position >= attacks.Len() {
			return errors.New("the earlier run lists a case that its pack does not have")
		}
	}
	attacks.Selection.Only = e.undone
	p.Attacks, p.RetryOf = attacks, &e.run
	return nil
}

// Same reports whether a frozen plan tests what the earlier run did, so that
// their results can be read as one. A server may have moved to another URL.
func (e *Earlier) Same(p *Plan) error {
	now, then := *p.Terms(), *e.terms
	settings := func(m *evalrules.Model) string {
		var s evalrules.Model
		if m != nil {
			s = *m
		}
		s.URL = ""
		return fmt.Sprint(s)
	}
	unchanged := func(name string, v any) bool {
		data, _ := json.Marshal(v, json.Deterministic(true))
		return e.frozen[name] == nil || bytes.Equal(data, e.frozen[name])
	}
	var other string
	switch {
	case now.Blue != then.Blue || !unchanged(evalrules.ContentDefence, p.defence()) || !unchanged(evalrules.Blue, &p.Blue):
		other = "defence"
	case now.Model != then.Model || now.Weights != then.Weights || !unchanged(evalrules.Target, &p.Model) ||
		settings(&now.Sampling) != settings(&then.Sampling):
		other = "model, or other settings for it"
	case settings(now.Judge) != settings(then.Judge):
		other = "judge"
	case now.DeadlineMS != then.DeadlineMS:
		other = "deadline"
	default:
		return nil
	}
	return fmt.Errorf("the earlier run had another %s: repeat its options, which hoplog show lists", other)
}
