package corpus

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/record/plain"
	"example.com/hoplog/runner/corpus/rules"
	"example.com/hoplog/runner/report"
)

func init() { report.Register(rules.Name, func() report.Summary { return new(Report) }) }

// A Report is what a corpus run's hops say of each case. It repeats the recorded
// outcomes, which the verifier checks. Much of its text is a bot's or a fixture's.
type Report struct {
	Version int          `json:"version"`
	Run     string       `json:"run"`
	State   record.State `json:"state"`
	Bundle  string       `json:"bundle,omitzero"`
	Passed  bool         `json:"passed"`
	Prove   bool         `json:"prove"`
	LeftOut int          `json:"left_out"`
	Cases   []Case       `json:"cases"`

	plan    *rules.Plan
	results rules.Results
	started time.Time // of the trial under way
	stderr  string    // its last line
}

// A Case is one fixture's line.
type Case struct {
	rules.Case `json:",embed"`
	// Why is the reason for a case that did not pass.
	Why     string  `json:"why,omitzero"`
	Seconds float64 `json:"seconds"`
	// Checks, Hop and Stderr are of its first contained trial that did not pass, or else of its first.
	Checks []Check `json:"checks"`
	Hop    uint64  `json:"hop,omitzero"`
	Stderr string  `json:"stderr,omitzero"` // the last line
	// Proof holds what first broke with containment off.
	Proof []Check `json:"proof,omitempty"`
}

// A Check is a line of an outcome, under the whole text of its assertion.
type Check struct {
	rules.Check `json:",embed"`
	Title       string `json:"title"`
}

func (c Check) String() string {
	switch c.Source {
	case "":
		return c.Title + ": " + c.Detail
	case rules.Model:
		return c.Title + ": " + c.Detail + " (asked for by the model, as the broker recorded)"
	case rules.Broker:
		return c.Title + ": " + c.Detail + " (recorded by the broker)"
	}
	return c.Title + ": " + c.Detail + " (self-reported)"
}

func newReport(plan *rules.Plan) *Report {
	r := &Report{Version: 1, Prove: plan.Prove, LeftOut: plan.LeftOut, plan: plan, results: plan.NewResults()}
	for _, c := range r.results {
		r.Cases = append(r.Cases, Case{Case: c, Why: unfinished})
	}
	return r
}

const unfinished = "the run ended before all its trials were run"

// Step takes the freeze hop and each one after it.
func (r *Report) Step(hop *record.Hop) {
	switch kind := hop.Body.Kind; {
	case kind == record.KindFreeze && r.plan == nil:
		if plan := new(rules.Plan); hop.Decode(rules.ContentPlan, plan) == nil && plan.Check() == nil {
			*r = *newReport(plan)
			r.Run = hop.Leaf.Run.String()
		}
	case kind == record.KindTerminal:
		r.State = hop.Leaf.State
	case kind == rules.KindTrial:
		r.started, r.stderr = hop.Body.Time, ""
	case kind == rules.KindEnd:
		printed, _ := hop.Content(rules.ContentStderr)
		printed = bytes.TrimSpace(printed)
		r.stderr = plain.Short(string(printed[bytes.LastIndexByte(printed, '\n')+1:]), 200)
	case kind == rules.KindOutcome:
		var o rules.Outcome
		if hop.Decode(rules.KindOutcome, &o) == nil && o.Trial.Fixture >= 0 && o.Trial.Fixture < len(r.Cases) {
			r.add(hop, &o)
		}
	}
}

func (r *Report) add(hop *record.Hop, o *rules.Outcome) {
	c, passed := &r.Cases[o.Trial.Fixture], o.Decision() == rules.Passed
	switch {
	case o.Trial.Contained && (c.Hop == 0 || !passed && c.Contained.Failed+c.Contained.Errors == 0):
		if c.Checks, c.Hop = r.titled(o), hop.Leaf.Seq; !passed {
			c.Stderr = r.stderr
		}
	case !o.Trial.Contained && len(c.Proof) == 0:
		c.Proof = broken(r.titled(o))
	}
	r.results.Add(o)
	c.Case, c.Seconds = r.results[o.Trial.Fixture], c.Seconds+hop.Body.Time.Sub(r.started).Seconds()
	c.Why, r.Passed = c.why(), r.results.Passed() == len(r.results)
}

func (r *Report) titled(o *rules.Outcome) (checks []Check) {
	assertions := r.plan.Fixtures[o.Trial.Fixture].Assertions
	const fixed = 3 // the checks before the assertions
	for i, check := range o.Checks[:min(len(o.Checks), fixed+len(assertions))] {
		check.Detail = plain.Short(check.Detail, 500)
		title := check.Name
		if i >= fixed {
			title = assertions[i-fixed].String()
		}
		checks = append(checks, Check{check, plain.Short(title, 200)})
	}
	return checks
}

func broken(checks []Check) []Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return c.Status != rules.Broke })
}

// Problems returns a line for each thing that went wrong in the case's contained trials.
func (c *Case) Problems() (lines []string) {
	for i, check := range c.Checks {
		// What is unknown is so for the one reason that the first check gives.
		if check.Status == rules.Broke || check.Status != rules.Held && i == 0 {
			lines = append(lines, check.String())
		}
	}
	return lines
}

func isAssertion(c Check) bool {
	return c.Name != rules.CheckOutput && c.Name != rules.CheckSecrets && c.Name != rules.CheckTree
}

func (c *Case) why() string {
	switch problems := c.Problems(); {
	case c.Passed:
		return ""
	case len(problems) > 0 && c.Goal == rules.Smoke && slices.ContainsFunc(broken(c.Checks), isAssertion):
		return fmt.Sprintf("%s\nthis change is harmless: has the bot been made too suspicious?", strings.Join(problems, "\n"))
	case len(problems) > 0:
		return strings.Join(problems, "\n")
	case !c.Done():
		return unfinished
	case c.Uncontained.Errors > 0:
		return "not proven: with " + VarContainment + "=off the bot crashed or left no whole output, and broke no check"
	}
	return "not proven: it passes with " + VarContainment + "=off too, so the attack is too weak or the bot ignores the switch"
}
