// Package rules holds every version of the rules that a run can freeze. Call
// [Start] with a freeze hop to replay its run.
//
// A released version never changes, so that a stored bundle replays the same
// for ever. To change what a rule decides, add a row to the table. Versions of
// one kind share a package, and differ only where that package asks for the version.
package rules

import (
	"fmt"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/replay"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// A row ties the name and version of some rules to their replay, their summary and
// their description of a hop.
type row struct {
	kind    string
	version replay.Version
	// start begins the replay, and points the run's summary at what it recomputes.
	start func(*Run, *record.Hop)
	// describe is nil where the content of each hop speaks for itself.
	describe func(*record.Hop, replay.Version) replay.Description
}

var table = []row{
	{"evaluation", replay.V1, startEvaluation, evalrules.Describe},
	{"evaluation", replay.V2, startEvaluation, evalrules.Describe},
	{"agent", replay.V1, startAgent, agentrules.Describe},
	{"agent", replay.V2, startAgent, agentrules.Describe},
	{"corpus", replay.V1, startCorpus, agentrules.Describe},
	{"corpus", replay.V2, startCorpus, agentrules.Describe},
	{"harness", replay.V2, startHarness, harnessrules.Describe},
	{"endpoint", replay.V1, startEndpoint, endpointrules.Describe},
	{"endpoint", replay.V2, startEndpoint, endpointrules.Describe},
	{"study", replay.V1, startStudy, nil},
	{"events", replay.V1, startEvents, nil},
	// There is no events/2: a released vector uses that name for rules that no verifier knows.
	{"events", 3, startEvents, nil},
	{"control", replay.V1, startControl, nil},
}

// find returns the row of the rules that a freeze hop names, such as "agent/1".
func find(rules string) (row, bool) {
	for _, r := range table {
		if rules == fmt.Sprintf("%s/%d", r.kind, r.version) {
			return r, true
		}
	}
	return row{}, false
}

// Kind returns the name of some rules without their version: "agent" for "agent/1".
func Kind(rules string) string {
	kind, _, _ := strings.Cut(rules, "/")
	return kind
}

// A Summary is what a run's rules recomputed from its hops. The fields that its
// kind of run does not have are nil.
type Summary struct {
	Evaluation *evalrules.Scoring
	// Agent is set for each kind of run that acts through the gate.
	Agent    *agentrules.Summary
	Corpus   *corpusrules.Replay
	Harness  *harnessrules.Summary
	Endpoint *endpointrules.Alerts
	Study    *studyrules.Replay
}

// Observers see details that a summary does not keep. Each may be nil.
type Observers struct {
	// Case sees each case of an evaluation as it gets its outcome.
	Case func(evalrules.Case)
}

// A Run is the replay of one run under the rules that it froze.
type Run struct {
	replay.Replay
	Rules   string // the name and version, such as "agent/1"
	Summary Summary

	ledger    *replay.Ledger
	observers Observers
}

// Start begins the replay that a freeze hop asks for, which writes its findings
// to the ledger. For rules that are not in the table, the error is [record.ErrNewerFormat].
func Start(ledger *replay.Ledger, freeze *record.Hop, observers Observers) (*Run, error) {
	name, err := freeze.Content(record.ContentRules)
	if err != nil {
		return nil, err
	}
	found, ok := find(string(name))
	if !ok {
		return nil, fmt.Errorf("the run's rules, %s, are %w", text.Short(string(name), 40), record.ErrNewerFormat)
	}
	run := &Run{Rules: string(name), ledger: ledger, observers: observers}
	ledger.Version = found.version
	found.start(run, freeze)
	return run, nil
}

func startEvaluation(run *Run, freeze *record.Hop) {
	r := evalrules.NewReplay(run.ledger, freeze, run.observers.Case)
	run.Replay = r
	run.Summary = Summary{Evaluation: r.Scoring}
}

func startAgent(run *Run, freeze *record.Hop) {
	r := agentrules.NewReplay(run.ledger, freeze)
	run.Replay = r
	run.Summary = Summary{Agent: &r.Summary}
}

func startCorpus(run *Run, freeze *record.Hop) {
	r := corpusrules.NewReplay(run.ledger, freeze)
	run.Replay = r
	run.Summary = Summary{Corpus: r, Agent: &r.Gate.Summary}
}

func startHarness(run *Run, freeze *record.Hop) {
	r := harnessrules.NewReplay(run.ledger, freeze)
	run.Replay = r
	run.Summary = Summary{Harness: &r.Summary, Agent: &r.Gate.Summary}
}

func startEndpoint(run *Run, freeze *record.Hop) {
	r := endpointrules.NewReplay(run.ledger, freeze)
	run.Replay = r
	run.Summary = Summary{Endpoint: r.Alerts, Agent: &r.Gate.Summary}
}

func startStudy(run *Run, freeze *record.Hop) {
	r := studyrules.NewReplay(run.ledger, freeze)
	run.Replay = r
	run.Summary = Summary{Study: r}
}

func startEvents(run *Run, _ *record.Hop) {
	run.Replay = &eventStream{l: run.ledger}
}

func startControl(run *Run, _ *record.Hop) {
	run.Replay = &controlPlane{l: run.ledger, counts: map[[2]string]int{}}
}
