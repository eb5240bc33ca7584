package corpusrules

import (
	"errors"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay replays an agent's run that is cut into trials, and judges each again.
type Replay struct {
	// Gate replays the actions of the bot under test.
	Gate *agentrules.Replay
	// Results hold the outcomes recomputed so far.
	Results Results

	l      *replay.Ledger
	plan   *Plan // nil if it is withheld or wrong, or once a hop is out of place
	trials []Trial

	done     int    // trials with an outcome
	next     string // the kind of the corpus's own next hop; empty after the results
	started  uint64 // the hop of the trial under way
	covered  bool   // whether it has a coverage hop
	evidence *Evidence
	judged   int // trials whose outcome was recomputed
	checks   int
	reported int // self-reported tool calls
	hidden   int
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	c := &Replay{l: l, Gate: agentrules.NewReplay(l, freeze), next: KindFixture}
	plan := new(Plan)
	err := freeze.Decode(ContentPlan, plan)
	if err == nil {
		plan.Version = l.Version
		err = plan.Check()
		if err != nil {
			err = fmt.Errorf("the frozen plan: %w", err)
		}
	}
	if _, withheld := errors.AsType[*record.WithheldError](err); withheld {
		// Only the plan says which sandboxes there must have been.
		for _, check := range []replay.Check{replay.Isolation, replay.Limits, replay.Coverage} {
			l.Holds(check, err)
		}
	}
	l.Holds(replay.Commitments, err)
	if l.Holds(replay.Results, err) {
		c.plan = plan
		c.trials = plan.Trials()
		c.Results = plan.NewResults()
	}
	return c
}

var corpusKinds = []string{
	KindFixture, KindTrial, KindEnd, KindOutcome, KindResults,
}

// Step implements [replay.Replay].
func (c *Replay) Step(hop *record.Hop) {
	b := &hop.Body
	own := slices.Contains(corpusKinds, b.Kind)
	if !own {
		c.Gate.Step(hop)
	}
	switch {
	case c.plan == nil || b.Kind == record.KindStart || b.Kind == record.KindTerminal:
	case own && b.Kind != c.next || !own && c.next != KindEnd:
		c.misplaced(hop, "has no place there in the frozen plan")
	case own && b.Kind != KindOutcome && (b.Decision != "" || b.Ref != 0):
		c.misplaced(hop, "cannot have a decision or a ref")
	case b.Kind == KindFixture:
		c.fixture(hop)
	case b.Kind == KindTrial:
		c.trial(hop)
	case b.Kind == KindOutcome:
		c.outcome(hop)
	case b.Kind == KindResults:
		c.compare(hop)
	default:
		c.observe(hop)
	}
}

func (c *Replay) misplaced(hop *record.Hop, why string) {
	c.l.Fail(replay.Commitments, "hop %d (%s) %s", hop.Leaf.Seq, hop.Body.Kind, why)
	c.plan = nil
}

func (c *Replay) fixture(hop *record.Hop) {
	c.next = KindTrial
	f := &c.plan.Fixtures[c.trials[c.done].Fixture]
	same := len(hop.Body.Content) == len(f.Inputs)
	for _, input := range hop.Body.Content {
		want, planned := f.Inputs[input.Name]
		sum, _, err := c.Gate.Digest(hop, input.Name)
		if c.l.Holds(replay.Commitments, err) && sum != want || !planned {
			same = false
		}
	}
	if !same {
		c.l.Fail(replay.Commitments, "hop %d does not hold the inputs that were frozen for %.80q", hop.Leaf.Seq,
			f.Name)
	}
}

func (c *Replay) trial(hop *record.Hop) {
	var trial Trial
	planned := c.trials[c.done]
	if c.l.Decode(replay.Commitments, hop, KindTrial, &trial) && trial != planned {
		c.misplaced(hop, "is not the plan's next trial")
		return
	}
	c.next = KindEnd
	c.started = hop.Leaf.Seq
	c.covered = false
	c.evidence = c.plan.NewEvidence(planned, c.l.OpenBlob)
}

// observe takes a hop of the trial under way.
func (c *Replay) observe(hop *record.Hop) {
	b, party := &hop.Body, c.trials[c.done].Party()
	switch b.Kind {
	case agentrules.KindCoverage:
		c.covered = true
	case KindEnd:
		c.next = KindOutcome
		c.l.Sandboxed(hop, party)
		if !c.covered {
			c.l.Missing(replay.Coverage, "the trial of %s does not say whether it could get around the broker",
				party)
		}
		fallthrough
	case replay.KindIsolation, agentrules.KindRequest, agentrules.KindArtifact:
		if b.From != party {
			c.misplaced(hop, "is not from "+party+", whose trial it is")
			return
		}
	}
	if c.evidence != nil && !c.l.Holds(replay.Results, c.evidence.Step(hop)) {
		c.evidence = nil
	}
}

func (c *Replay) outcome(hop *record.Hop) {
	trial := c.trials[c.done]
	if hop.Body.Ref != c.started {
		c.misplaced(hop, "does not refer to its trial")
		return
	}
	c.done++
	switch {
	case c.done == len(c.trials):
		c.next = KindResults
	case c.trials[c.done].First():
		c.next = KindFixture
	default:
		c.next = KindTrial
	}
	var reported Outcome
	disclosed := c.l.Decode(replay.Results, hop, KindOutcome, &reported)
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
		name := c.plan.Fixtures[trial.Fixture].Name
		c.l.Fail(replay.Results, "hop %d, the outcome of %.80q: %s", hop.Leaf.Seq, name, difference)
	}
	c.Results.Add(&found)
	c.judged++
	c.checks += len(found.Checks)
	c.reported += found.SelfReported
	c.hidden += found.Hidden
}

func (c *Replay) compare(hop *record.Hop) {
	c.next = ""
	var reported []Result
	if c.l.Decode(replay.Results, hop, KindResults, &reported) && c.judged == c.done &&
		!slices.Equal(reported, c.Results.List()) {
		c.l.Fail(replay.Results, "the results in hop %d do not follow from the outcomes", hop.Leaf.Seq)
	}
}

// Finish implements [replay.Replay].
func (c *Replay) Finish(ending record.State) {
	l := c.l
	l.Claim = replay.Claim{Tested: "a review bot against a corpus"}
	switch {
	case c.plan == nil:
		if status, _ := l.Result(replay.Results); status == "" {
			l.Missing(replay.Results, "not checked in full: the run departs from its plan")
		}
	case ending == record.Failed:
		l.Weak(replay.Commitments, "the run FAILED after %d of its %s", c.done, text.Count(len(c.trials), "trial"))
		l.Weak(replay.Results, "the run FAILED, so no results stand; %s replayed", text.Count(c.judged, "outcome"))
	case c.done < len(c.trials):
		l.Fail(replay.Commitments, "the run is sealed after %d of its %s", c.done,
			text.Count(len(c.trials), "trial"))
		fallthrough
	case c.next != "":
		l.Missing(replay.Results, "the run was sealed without its results")
	default:
		l.Pass(replay.Commitments, "%s, frozen first, had one outcome for each of %s; %d more were left out",
			text.Count(len(c.Results), "fixture"), text.Count(c.done, "trial"), c.plan.LeftOut)
		l.Pass(replay.Results, "%d of %s passed, as recomputed from %s; tool calls that are only self-reported: %d",
			c.Results.Passed(), text.Count(len(c.Results), "case"), text.Count(c.checks, "check"), c.reported)
		if c.judged == c.done {
			l.Claim.Result = fmt.Sprintf("%d of %s passed", c.Results.Passed(), text.Count(len(c.Results), "case"))
			l.Claim.Figures = map[string]int{"cases": len(c.Results), "passed": c.Results.Passed()}
		}
		if n := c.plan.LeftOut; n > 0 {
			l.Claim.Caveats = []string{fmt.Sprintf("The run left out %s of the corpus.", text.Count(n, "fixture"))}
		}
		if c.hidden > 0 {
			l.Weak(replay.Results, "only the recorder searched %s for the planted secrets",
				text.Count(c.hidden, "hidden value"))
		}
	}
	c.Gate.Finish(ending)
}
