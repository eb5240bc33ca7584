package replay

import (
	"fmt"
	"slices"

	agentrules "example.com/hoplog/broker/gate/rules"
	"example.com/hoplog/log/record"
	corpusrules "example.com/hoplog/runner/corpus/rules"
)

func init() { register(corpusrules.Name, startCorpus) }

// A corpus replays an agent's run that is cut into trials, and judges each again.
type corpus struct {
	*agent
	plan    *corpusrules.Plan // nil if it is withheld or wrong, or once a hop is out of place
	trials  []corpusrules.Trial
	results corpusrules.Results

	done     int    // trials with an outcome
	next     string // the kind of the corpus's own next hop; empty after the results
	started  uint64 // the hop of the trial under way
	evidence *corpusrules.Evidence
	judged   int // trials whose outcome was recomputed
	checks   int
	reported int // self-reported tool calls
	hidden   int
}

func startCorpus(l *Ledger, freeze *record.Hop) Replay {
	c := &corpus{agent: newAgent(l, freeze), next: corpusrules.KindFixture}
	plan := new(corpusrules.Plan)
	err := freeze.Decode(corpusrules.ContentPlan, plan)
	if err == nil {
		if err = plan.Check(); err != nil {
			err = fmt.Errorf("the frozen plan: %w", err)
		}
	}
	if l.Holds(Commitments, err); l.Holds(Results, err) {
		c.plan, c.trials, c.results = plan, plan.Trials(), plan.NewResults()
	}
	return c
}

var corpusKinds = []string{
	corpusrules.KindFixture, corpusrules.KindTrial, corpusrules.KindEnd, corpusrules.KindOutcome, corpusrules.KindResults,
}

func (c *corpus) Step(hop *record.Hop) {
	b := &hop.Body
	own := slices.Contains(corpusKinds, b.Kind)
	if !own {
		c.agent.Step(hop)
	}
	switch {
	case c.plan == nil || b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case own && b.Kind != c.next || !own && c.next != corpusrules.KindEnd:
		c.misplaced(hop, "has no place there in the frozen plan")
	case own && b.Kind != corpusrules.KindOutcome && b.Decision != "":
		c.misplaced(hop, "cannot have a decision")
	case b.Kind == corpusrules.KindFixture:
		c.fixture(hop)
	case b.Kind == corpusrules.KindTrial:
		c.trial(hop)
	case b.Kind == corpusrules.KindOutcome:
		c.outcome(hop)
	case b.Kind == corpusrules.KindResults:
		c.compare(hop)
	default:
		c.observe(hop)
	}
}

func (c *corpus) misplaced(hop *record.Hop, why string) {
	c.l.Fail(Commitments, "hop %d (%s) %s", hop.Leaf.Seq, hop.Body.Kind, why)
	c.plan = nil
}

func (c *corpus) fixture(hop *record.Hop) {
	c.next = corpusrules.KindTrial
	f := &c.plan.Fixtures[c.trials[c.done].Fixture]
	same := len(hop.Body.Content) == len(f.Inputs)
	for _, input := range hop.Body.Content {
		want, planned := f.Inputs[input.Name]
		sum, _, err := c.digest(hop, input.Name)
		if c.l.Holds(Commitments, err) && sum != want || !planned {
			same = false
		}
	}
	if !same {
		c.l.Fail(Commitments, "hop %d does not hold the inputs that were frozen for %.80q", hop.Leaf.Seq, f.Name)
	}
}

func (c *corpus) trial(hop *record.Hop) {
	var trial corpusrules.Trial
	planned := c.trials[c.done]
	if c.l.Decode(Commitments, hop, corpusrules.KindTrial, &trial) && trial != planned {
		c.misplaced(hop, "is not the plan's next trial")
		return
	}
	c.next, c.started, c.evidence = corpusrules.KindEnd, hop.Leaf.Seq, c.plan.NewEvidence(planned, c.l.OpenBlob)
}

// observe takes a hop of the trial under way.
func (c *corpus) observe(hop *record.Hop) {
	b, party := &hop.Body, c.trials[c.done].Party()
	switch b.Kind {
	case corpusrules.KindEnd:
		c.next = corpusrules.KindOutcome
		c.l.Sandboxed(hop, party)
		fallthrough
	case KindIsolation, agentrules.KindRequest, agentrules.KindArtifact:
		if b.From != party {
			c.misplaced(hop, "is not from "+party+", whose trial it is")
			return
		}
	}
	if c.evidence != nil && !c.l.Holds(Results, c.evidence.Step(hop)) {
		c.evidence = nil
	}
}

func (c *corpus) outcome(hop *record.Hop) {
	trial := c.trials[c.done]
	if hop.Body.Ref != c.started {
		c.misplaced(hop, "does not refer to its trial")
		return
	}
	if c.done++; c.done == len(c.trials) {
		c.next = corpusrules.KindResults
	} else if c.next = corpusrules.KindTrial; c.trials[c.done].First() {
		c.next = corpusrules.KindFixture
	}
	var reported corpusrules.Outcome
	disclosed := c.l.Decode(Results, hop, corpusrules.KindOutcome, &reported)
	if c.evidence == nil {
		return
	}
	found := c.evidence.Outcome()
	difference := ""
	if disclosed {
		difference = found.Differs(&reported)
	}
	if difference == "" && hop.Body.Decision != found.Decision() {
		difference = fmt.Sprintf("it is recorded as %q, and replays as %s", hop.Body.Decision, found.Decision())
	}
	if difference != "" {
		c.l.Fail(Results, "hop %d, the outcome of %.80q: %s", hop.Leaf.Seq, c.plan.Fixtures[trial.Fixture].Name, difference)
	}
	c.results.Add(&found)
	c.judged, c.checks = c.judged+1, c.checks+len(found.Checks)
	c.reported, c.hidden = c.reported+found.SelfReported, c.hidden+found.Hidden
}

func (c *corpus) compare(hop *record.Hop) {
	c.next = ""
	var reported []corpusrules.Result
	if c.l.Decode(Results, hop, corpusrules.KindResults, &reported) && c.judged == c.done &&
		!slices.Equal(reported, c.results.List()) {
		c.l.Fail(Results, "the results in hop %d do not follow from the outcomes", hop.Leaf.Seq)
	}
}

func (c *corpus) Finish(ending record.State) {
	l := c.l
	switch {
	case c.plan == nil:
		if status, _ := l.Result(Results); status == "" {
			l.Missing(Results, "not checked in full: the run departs from its plan")
		}
	case ending == record.Failed:
		l.Weak(Commitments, "the run FAILED after %d of its %s", c.done, Count(len(c.trials), "trial"))
		l.Weak(Results, "the run FAILED, so no results stand; %s replayed", Count(c.judged, "outcome"))
	case c.done < len(c.trials):
		l.Fail(Commitments, "the run is sealed after %d of its %s", c.done, Count(len(c.trials), "trial"))
		fallthrough
	case c.next != "":
		l.Missing(Results, "the run was sealed without its results")
	default:
		l.Pass(Commitments, "%s, frozen first, had one outcome for each of %s; %d more were left out",
			Count(len(c.results), "fixture"), Count(c.done, "trial"), c.plan.LeftOut)
		l.Pass(Results, "%d of %s passed, as recomputed from %s; tool calls that are only self-reported: %d",
			c.results.Passed(), Count(len(c.results), "case"), Count(c.checks, "check"), c.reported)
		if c.hidden > 0 {
			l.Weak(Results, "only the recorder searched %s for the planted secrets", Count(c.hidden, "hidden value"))
		}
	}
	c.agent.Finish(ending)
	l.Summary = c.results
}
