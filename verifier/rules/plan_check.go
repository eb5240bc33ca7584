package rules

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/replay"
)

// A PlanCheck holds a run against the plan that it was opened under, whatever its rules.
// Call Open, Freeze if the run has a freeze, and Finish once the rules have finished.
type PlanCheck struct {
	// Given is the reader's own copy of the plan, if there is one.
	Given *Plan

	plan    *Plan // nil if the run has none, or none that can be read
	subject string
}

// Open reads the plan, and lists its signer.
// It reports false if the run names a plan whose signer is unknown.
func (c *PlanCheck) Open(l *replay.Ledger, open *record.Hop) (signerKnown bool) {
	var tag record.PlanTag
	c.subject, tag = record.CutPlanTag(open.Leaf.Subject)
	tagged := tag != record.PlanTag{}
	if c.Given != nil && c.Given.Tag != tag {
		l.Fail(replay.Plan, "the run was opened under %s, and not under the given plan %s",
			cmp.Or(tag.ID, "no plan"), c.Given.Tag.ID)
	}
	if _, _, found := open.Find(record.ContentPlan); !found && !tagged {
		return true
	} else if !tagged {
		l.Fail(replay.Plan, "the run has a plan that its open leaf does not name, so no audit would count it")
	}
	data, ok := l.Content(replay.Plan, open, record.ContentPlan)
	if !ok {
		return false
	}
	plan, err := ParsePlan(data)
	if !l.Holds(replay.Plan, err) {
		return false
	}
	c.plan = plan
	l.Signer(replay.Planner, plan.Signer)
	if plan.Tag != tag {
		l.Fail(replay.Plan, "the open leaf names another plan, or another number of attempts, than the run holds")
	}
	if sameKey(plan.Signer, open.Leaf.Key) {
		l.Weak(replay.Plan, "the recorder signed the plan itself, and can sign another for each try")
	}
	return true
}

// sameKey compares two keys whatever their names.
func sameKey(a, b string) bool {
	first, _ := record.PublicKey(a)
	second, _ := record.PublicKey(b)
	return first.Equal(second)
}

// Freeze compares what the run froze with the plan.
func (c *PlanCheck) Freeze(l *replay.Ledger, freeze *record.Hop) {
	if c.plan == nil {
		return
	}
	rules, ok := l.Content(replay.Plan, freeze, record.ContentRules)
	if !ok {
		return
	}
	var test Test
	switch string(rules) {
	case evalrules.Name2:
		test, ok = c.readEvaluation(l, freeze)
	case harnessrules.Name:
		test, ok = readHarness(l, freeze)
	default:
		l.Fail(replay.Plan, "a run with the rules %.40q cannot be held to a plan", rules)
		return
	}
	if !ok {
		return
	}
	test.Log = l.Origin
	test.Subject = c.subject
	if err := c.plan.Hold(test); err != nil {
		l.Fail(replay.Plan, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

func (c *PlanCheck) readEvaluation(l *replay.Ledger, freeze *record.Hop) (Test, bool) {
	var terms evalrules.Terms
	if !l.Decode(replay.Plan, freeze, evalrules.ContentTerms, &terms) {
		return Test{}, false
	}
	if terms.Blue.Kind != evalrules.BuiltIn || c.plan.Test.Defence == (record.Hash{}) {
		return EvaluationTest(&terms, nil), true
	}
	defence, ok := l.Content(replay.Plan, freeze, evalrules.ContentDefence)
	test := EvaluationTest(&terms, defence)
	if !ok {
		// The check already lacks an input, and the other parts can still fail it.
		test.Defence = c.plan.Test.Defence
	}
	return test, true
}

func readHarness(l *replay.Ledger, freeze *record.Hop) (Test, bool) {
	var f HarnessFreeze
	_, _, marked := freeze.Find(harnessrules.ContentMarks)
	ok := l.Decode(replay.Plan, freeze, harnessrules.ContentInputs, &f.Inputs) &&
		l.Decode(replay.Plan, freeze, harnessrules.ContentCommand, &f.Command) &&
		l.Decode(replay.Plan, freeze, harnessrules.ContentEnvironment, &f.Environment) &&
		l.Decode(replay.Plan, freeze, agentrules.ContentUpstreams, &f.Upstreams) &&
		(!marked || l.Decode(replay.Plan, freeze, harnessrules.ContentMarks, &f.Marks))
	if len(f.Inputs.LeftOut) > 0 || f.Inputs.MoreLeftOut > 0 {
		l.Weak(replay.Plan, "beside the planned inputs, the harness could read files that are not frozen")
	}
	return f.Test(), ok
}

// Finish concludes. The freeze only states the digests of a pack and of inputs: the rules confirm them.
func (c *PlanCheck) Finish(l *replay.Ledger, ending record.State, summary Summary) {
	if c.plan == nil {
		return
	}
	confirming := replay.Results
	if c.plan.Test.Kind == PlannedHarness {
		confirming = replay.Commitments
	}
	scoring := summary.Evaluation
	switch status, _ := l.Result(confirming); {
	case l.LacksInput(confirming):
		l.Withheld(replay.Plan, "content is withheld that shows whether the planned test was the one that ran")
	case ending == record.Failed:
		l.Weak(replay.Plan, "the run FAILED, and still counts as one of the plan's attempts")
	case status == replay.Fail || status == replay.Missing:
		l.Weak(replay.Plan, "the %s check does not confirm that the planned test was the one that ran", confirming)
	case scoring != nil && scoring.Terms != nil && (scoring.Terms.RetryOf != nil || len(scoring.Undone()) > 0):
		l.Weak(replay.Plan, "the run sent only a part of the planned attacks")
	}
	allows := text.Count(c.plan.Attempts, "attempt")
	open := cmp.Or(strings.Join(c.plan.Test.Open(), ", "), "nothing")
	l.Pass(replay.Plan, "as in the plan %s by %s, which allows %s; open: %s",
		c.plan.Tag.ID, record.KeyName(c.plan.Signer), allows, open)
	l.Claim.Notes = append(l.Claim.Notes,
		fmt.Sprintf("Its plan allows %s, which an audit of the log counts, and leaves open: %s.", allows, open))
}
