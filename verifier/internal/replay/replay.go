// Package replay recomputes what a run reports from its hops. Call [Start]
// with the freeze hop, whose rules choose the replay.
//
// Before a replay sees a hop, the verifier has checked the hop's place in the
// chain and the lifecycle, that each opening matches its commitment (one that
// does not appears as withheld), and that a checkpoint in Body.Awaited is the
// log's and came between the awaited hop and this one.
package replay

import (
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/record/plain"
	"example.com/hoplog/runner/lifecycle"
)

// A Replay follows one kind of run under one version of its rules.
type Replay interface {
	// Step sees each hop after the freeze, up to and including the terminal
	// one. Isolation hops have been judged already.
	Step(hop *record.Hop)
	// Finish is called with Sealed or Failed, if the run has a terminal leaf.
	Finish(ending record.State)
}

// rules holds every version that was ever released, so that an old bundle
// replays the same for ever. Each kind of run adds itself, in its own file.
var rules = map[string]func(l *Ledger, freeze *record.Hop) Replay{}

func register(name string, start func(l *Ledger, freeze *record.Hop) Replay) { rules[name] = start }

// Start returns the name of a freeze's rules and their replay. For rules that
// this version does not know, the error is [record.ErrNewerFormat].
func Start(l *Ledger, freeze *record.Hop) (string, Replay, error) {
	name, err := freeze.Content(lifecycle.ContentRules)
	if err != nil {
		return "", nil, err
	}
	start := rules[string(name)]
	if start == nil {
		return "", nil, fmt.Errorf("the run's rules, %s, are %w", plain.Short(string(name), 40), record.ErrNewerFormat)
	}
	return string(name), start(l, freeze), nil
}
