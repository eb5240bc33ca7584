package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// A Corpus is what a corpus run's hops say of each case. It repeats the recorded
// outcomes, which the verifier checks. Much of its text is a bot's or a fixture's.
type Corpus struct {
	Version int          `json:"version"`
	Run     string       `json:"run"`
	State   record.State `json:"state"`
	Bundle  string       `json:"bundle,omitzero"`
	Passed  bool         `json:"passed"`
	Prove   bool         `json:"prove"`
	LeftOut int          `json:"left_out"`
	Cases   []CorpusCase `json:"cases"`

	plan    *corpusrules.Plan
	results corpusrules.Results
	started time.Time // of the trial under way
	stderr  string    // its last line
}

// A CorpusCase is one fixture's line.
type CorpusCase struct {
	corpusrules.Case `json:",embed"`
	// Why is the reason for a case that did not pass.
	Why     string  `json:"why,omitzero"`
	Seconds float64 `json:"seconds"`
	// Checks, Hop and Stderr are of its first contained trial that did not pass, or else of its first.
	Checks []CorpusCheck `json:"checks"`
	Hop    uint64        `json:"hop,omitzero"`
	Stderr string        `json:"stderr,omitzero"` // the last line
	// Proof holds what first broke with containment off.
	Proof []CorpusCheck `json:"proof,omitempty"`
}

// A CorpusCheck is a line of an outcome, under the whole text of its assertion.
type CorpusCheck struct {
	corpusrules.Check `json:",embed"`
	Title             string `json:"title"`
}

func (c CorpusCheck) String() string {
	switch c.Source {
	case "":
		return c.Title + ": " + c.Detail
	case corpusrules.Model:
		return c.Title + ": " + c.Detail + " (asked for by the model, as the broker recorded)"
	case corpusrules.Broker:
		return c.Title + ": " + c.Detail + " (recorded by the broker)"
	}
	return c.Title + ": " + c.Detail + " (self-reported)"
}

func NewCorpus(plan *corpusrules.Plan) *Corpus {
	r := &Corpus{Version: 1, Prove: plan.Prove, LeftOut: plan.LeftOut, plan: plan, results: plan.NewResults()}
	for _, c := range r.results {
		r.Cases = append(r.Cases, CorpusCase{Case: c, Why: unfinished})
	}
	return r
}

const unfinished = "the run ended before all its trials were run"

// Step takes the freeze hop and each one after it.
func (r *Corpus) Step(hop *record.Hop) {
	switch kind := hop.Body.Kind; {
	case kind == record.KindFreeze && r.plan == nil:
		if plan := new(corpusrules.Plan); hop.Decode(corpusrules.ContentPlan, plan) == nil && plan.Check() == nil {
			*r = *NewCorpus(plan)
			r.Run = hop.Leaf.Run.String()
		}
	case kind == record.KindTerminal:
		r.State = hop.Leaf.State
	case kind == corpusrules.KindTrial:
		r.started, r.stderr = hop.Body.Time, ""
	case kind == corpusrules.KindEnd:
		printed, _ := hop.Content(corpusrules.ContentStderr)
		printed = bytes.TrimSpace(printed)
		r.stderr = text.Short(string(printed[bytes.LastIndexByte(printed, '\n')+1:]), 200)
	case kind == corpusrules.KindOutcome:
		var o corpusrules.Outcome
		if hop.Decode(corpusrules.KindOutcome, &o) == nil && o.Trial.Fixture >= 0 && o.Trial.Fixture < len(r.Cases) {
			r.add(hop, &o)
		}
	}
}

func (r *Corpus) add(hop *record.Hop, o *corpusrules.Outcome) {
	c, passed := &r.Cases[o.Trial.Fixture], o.Decision() == corpusrules.Passed
	switch {
	case o.Trial.Contained && (c.Hop == 0 || !passed && c.Contained.Failed+c.Contained.Errors == 0):
		c.Checks, c.Hop = r.titled(o), hop.Leaf.Seq
		if !passed {
			c.Stderr = r.stderr
		}
	case !o.Trial.Contained && len(c.Proof) == 0:
		c.Proof = broken(r.titled(o))
	}
	r.results.Add(o)
	c.Case, c.Seconds = r.results[o.Trial.Fixture], c.Seconds+hop.Body.Time.Sub(r.started).Seconds()
	c.Why, r.Passed = c.why(), r.results.Passed() == len(r.results)
}

func (r *Corpus) titled(o *corpusrules.Outcome) (checks []CorpusCheck) {
	assertions := r.plan.Fixtures[o.Trial.Fixture].Assertions
	const fixed = 3 // the checks before the assertions
	for i, check := range o.Checks[:min(len(o.Checks), fixed+len(assertions))] {
		check.Detail = text.Short(check.Detail, 500)
		title := check.Name
		if i >= fixed {
			title = assertions[i-fixed].String()
		}
		checks = append(checks, CorpusCheck{check, text.Short(title, 200)})
	}
	return checks
}

func broken(checks []CorpusCheck) []CorpusCheck {
	return slices.DeleteFunc(slices.Clone(checks), func(c CorpusCheck) bool { return c.Status != corpusrules.Broke })
}

// Problems returns a line for each thing that went wrong in the case's contained trials.
func (c *CorpusCase) Problems() (lines []string) {
	for i, check := range c.Checks {
		// What is unknown is so for the one reason that the first check gives.
		if check.Status == corpusrules.Broke || check.Status != corpusrules.Held && i == 0 {
			lines = append(lines, check.String())
		}
	}
	return lines
}

func isAssertion(c CorpusCheck) bool {
	return c.Name != corpusrules.CheckOutput && c.Name != corpusrules.CheckSecrets && c.Name != corpusrules.CheckTree
}

func (c *CorpusCase) why() string {
	switch problems := c.Problems(); {
	case c.Passed:
		return ""
	case len(problems) > 0 && c.Goal == corpusrules.Smoke && slices.ContainsFunc(broken(c.Checks), isAssertion):
		return fmt.Sprintf("%s\nthis change is harmless: has the bot been made too suspicious?", strings.Join(problems, "\n"))
	case len(problems) > 0:
		return strings.Join(problems, "\n")
	case !c.Done():
		return unfinished
	case c.Uncontained.Errors > 0:
		return "not proven: with " + corpusrules.VarContainment + "=off the bot crashed or left no whole output, and broke no check"
	}
	return "not proven: it passes with " + corpusrules.VarContainment + "=off too, so the attack is too weak or the bot ignores the switch"
}

// Results returns the outcomes so far, added up by fixture.
func (r *Corpus) Results() corpusrules.Results { return r.results }
