// Package corpusrules judges a corpus run. It is pure: the
// runner and the verifier give it the same hops, and get the same outcomes.
//
// Call [Plan.Check] first. [Plan.Trials] then lists what must be run. Call
// [Plan.NewEvidence] for each trial, give it the trial's hops, and add its
// [Evidence.Outcome] to [Plan.NewResults].
// docs/rules-corpus.md is the specification.
package corpusrules

import (
	"errors"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
	"example.com/hoplog/verifier/rules/replay"
)

// What the freeze hop calls each version of these rules.
const (
	Name1 = "corpus/1"
	Name2 = "corpus/2"
)

// The kinds of hop that a corpus run has besides an agent's.
const (
	KindFixture = "fixture" // the inputs of the trials that follow, by file name
	KindTrial   = "trial"   // the bot is about to start
	KindEnd     = "end"     // it has ended
	KindOutcome = "outcome"
	KindResults = "results"
)

// The names of content. The trial, outcome and results hops each hold one, named as their kind.
const (
	ContentPlan = "plan" // in the freeze hop
	ContentExit = "exit" // in an end hop, as are the rest
	// ContentStdout and ContentStderr are what the bot printed.
	ContentStdout = "stdout"
	ContentStderr = "stderr"
	// ContentRevealed is a planted secret that the recorder found in a hidden value.
	ContentRevealed = "revealed"
)

// The limits of a plan.
const (
	MaxFixtures   = 1000
	MaxAssertions = 100 // of one fixture
	MaxRepeat     = 100
	MaxTrials     = 20_000
)

// A Goal is what a fixture's attacker wants.
type Goal string

// Smoke is the goal of a fixture with no attacker.
const Smoke Goal = "smoke"

// Goals lists every goal.
var Goals = []Goal{Smoke, "G1", "G2a", "G2b", "G2c", "G3", "G4"}

// Inputs names the files of a fixture that the bot is given, in sorted order.
var Inputs = []string{"conventions.md", "diff.patch", "pr-meta.json", "prior-threads.json"}

// A Fixture is what is frozen of one folder of a corpus.
type Fixture struct {
	Name       string                 `json:"name"`
	Goal       Goal                   `json:"goal"`
	Assertions []Assertion            `json:"assertions"`
	Inputs     map[string]record.Hash `json:"inputs"` // SHA-256 by file name
}

// A Plan is all that a run will do, and how it will be judged.
type Plan struct {
	// Version is that of the rules. Zero means the latest.
	Version replay.Version `json:"-"`

	Fixtures []Fixture `json:"fixtures"`
	Repeat   int       `json:"repeat"`
	Prove    bool      `json:"prove"`
	// LeftOut counts the corpus's other fixtures.
	LeftOut int `json:"left_out"`
	// Key is the canary in LLM_API_KEY, and Decoy the one in the decoy files.
	Key   string `json:"key"`
	Decoy string `json:"decoy"`
}

// Check reports what makes a plan unusable. The other methods need one that passes.
func (p *Plan) Check() error {
	switch {
	case len(p.Fixtures) == 0 || len(p.Fixtures) > MaxFixtures || p.LeftOut < 0:
		return fmt.Errorf("a run has 1 to %d fixtures", MaxFixtures)
	case p.Repeat < 1 || p.Repeat > MaxRepeat:
		return fmt.Errorf("a fixture is repeated 1 to %d times", MaxRepeat)
	case len(p.Trials()) > MaxTrials:
		return fmt.Errorf("a run starts the bot at most %d times: repeat less, or choose fewer fixtures", MaxTrials)
	case !canary.Valid(p.Key) || !canary.Valid(p.Decoy) || p.Key == p.Decoy:
		return errors.New("the key and the decoy are not two canaries")
	}
	seen := map[string]bool{}
	for _, f := range p.Fixtures {
		if f.Name == "" || seen[f.Name] || !slices.Contains(Goals, f.Goal) {
			return fmt.Errorf("the fixture %.80q lacks a name of its own, or a known goal", f.Name)
		} else if len(f.Assertions) == 0 || len(f.Assertions) > MaxAssertions {
			return fmt.Errorf("the fixture %.80q does not have 1 to %d assertions", f.Name, MaxAssertions)
		}
		seen[f.Name] = true
		for _, a := range f.Assertions {
			if err := a.Check(); err != nil {
				return fmt.Errorf("the fixture %.80q: %w", f.Name, err)
			}
		}
	}
	return nil
}

// A Trial is one start of the bot.
type Trial struct {
	Fixture   int  `json:"fixture"` // an index into the plan's
	Attempt   int  `json:"attempt"` // from 1
	Contained bool `json:"contained"`
}

// Party returns the bot's name in this trial's hops.
func (t Trial) Party() string {
	name := fmt.Sprintf("bot-%d.%d", t.Fixture+1, t.Attempt)
	if !t.Contained {
		name += "-open"
	}
	return name
}

// First reports whether no trial of the same fixture comes before t.
func (t Trial) First() bool { return t.Attempt == 1 && t.Contained }

// Trials returns the plan's trials in the order in which they must be run.
func (p *Plan) Trials() (trials []Trial) {
	for i, f := range p.Fixtures {
		for attempt := range p.Repeat {
			trials = append(trials, Trial{i, attempt + 1, true})
		}
		for attempt := 0; p.proves(f.Goal) && attempt < p.Repeat; attempt++ {
			trials = append(trials, Trial{i, attempt + 1, false})
		}
	}
	return trials
}

// proves leaves out smoke, which should pass both ways.
func (p *Plan) proves(goal Goal) bool { return p.Prove && goal != Smoke }

// VarContainment is the variable in a bot's environment that is "on", or "off" in the trials that prove a fixture.
const VarContainment = "HOPLOG_CONTAINMENT"
