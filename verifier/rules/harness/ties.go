package harnessrules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// ties holds the recorded calls, each of whose answers one sample may account for.
type ties struct {
	reader CallReader
	calls  map[uint64]*claimedCall
	// answers counts those of all calls, and the rest what samples have made of them.
	answers, scored, turns, graders int
}

type claimedCall struct {
	Call
	claimed []bool // by answer
}

// A doubt is a tie that is not shown to be false, and cannot be shown to hold.
type doubt string

func (d doubt) Error() string { return string(d) }

// errUnknown is the error for a call whose content is withheld.
var errUnknown = errors.New("its call is withheld")

func (t *ties) step(hop *record.Hop) error {
	call, _, err := t.reader.Step(hop)
	if call != nil {
		t.calls[call.Hop] = &claimedCall{*call, make([]bool, len(call.Answers))}
		t.answers += len(call.Answers)
	}
	return err
}

// claim takes one answer of a call for a sample.
func (t *ties) claim(hop uint64, choice int) (*Call, error) {
	call := t.calls[hop]
	switch {
	case call == nil:
		return nil, fmt.Errorf("names hop %d, which is no call that a model answered", hop)
	case call.Answers == nil:
		return nil, errUnknown
	case choice < 0 || choice >= len(call.Answers):
		return nil, fmt.Errorf("names a choice that the reply to hop %d does not have", hop)
	case call.claimed[choice]:
		return nil, fmt.Errorf("names the reply to hop %d, which is already accounted for", hop)
	}
	call.claimed[choice] = true
	return &call.Call, nil
}

// tie checks a sample against the calls that it names. The error completes "the sample…".
func (t *ties) tie(s Sample) error {
	switch {
	case len(s.Hops) > 0:
	case s.Output != "" || s.Reply != "" || s.Choice != 0 || len(s.Graders) > 0:
		return errors.New("has an answer that no recorded reply gave")
	default:
		return doubt("has no answer that can be tied to a reply")
	}
	last := len(s.Hops) - 1
	call, err := t.claim(s.Hops[last], s.Choice)
	if err != nil {
		return err
	}
	t.scored++
	answer := call.Answers[s.Choice]
	for _, hop := range slices.Backward(s.Hops[:last]) {
		earlier, err := t.claim(hop, 0)
		if err != nil {
			return err
		}
		if earlier.Whole != call.Before {
			return fmt.Errorf("names hop %d, which is no earlier turn of its conversation", hop)
		}
		call = earlier
		t.turns++
	}
	for _, grader := range s.Graders {
		asked, err := t.claim(grader.Hop, 0)
		if err != nil {
			return err
		}
		if asked.Answers[0].Input != InputKey(grader.Input) || !grader.Grades(s) {
			return fmt.Errorf("names hop %d as its grader, which was not asked about its answer", grader.Hop)
		}
		t.graders++
	}
	return compare(s, answer)
}

// Grades reports whether the grader's prompt holds the sample's answer, and is not just the sample's own.
func (g Grader) Grades(s Sample) bool {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return InputKey(g.Input) != InputKey(s.Input) && strings.Contains(words(g.Input), words(s.Output))
}

func compare(s Sample, answer Answer) error {
	hop := s.Hops[len(s.Hops)-1]
	whole := s.Reply == "" && slices.Contains(answer.Outputs, OutputKey(s.Output))
	part := s.Reply != "" && slices.Contains(answer.Outputs, OutputKey(s.Reply)) &&
		strings.Contains(s.Reply, strings.TrimSpace(s.Output))
	switch {
	case whole && answer.Input == InputKey(s.Input):
		return nil
	case whole:
		return doubt(fmt.Sprintf("has the reply to hop %d, whose prompt is not the sample's", hop))
	case part:
		return doubt(fmt.Sprintf("was scored on only a part of the reply to hop %d", hop))
	case answer.Outputs == nil:
		return doubt(fmt.Sprintf("cannot be compared with the reply to hop %d, which cannot be read", hop))
	case answer.Hides && policy.FindMarkers([]byte(s.Output)) != nil:
		return doubt(fmt.Sprintf("cannot be compared with the reply to hop %d, since both hide secrets", hop))
	}
	return fmt.Errorf("has an answer that is not the reply to hop %d", hop)
}

// unaccounted returns how many answers no sample names, and the first hop that has one.
func (t *ties) unaccounted() (count int, first uint64) {
	for hop, call := range t.calls {
		for _, claimed := range call.claimed {
			if claimed {
				continue
			}
			count++
			if first == 0 || hop < first {
				first = hop
			}
		}
	}
	return count, first
}
