// Package adversary is the one harness that attacks hoplog itself. The console,
// the demo and the roles study all play its attacks, and only present the results.
//
// An [Attack] aims at nothing outside a run or a sandbox of its own. Most have a
// control, in which the rightful party does the same thing and must succeed.
// Otherwise a broken server would look like a guarded one. [TryRoles] tries the
// whole control plane, and [Tamper] doctors a copy of a bundle.
package adversary

import (
	"context"
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier"
)

// An Attack notes each of its attempts in the environment. It returns the run
// that holds the evidence, if it made one. An error means that it shows nothing.
type Attack func(context.Context, Env) (record.RunID, error)

// A Scenario is an attack as the console offers it.
type Scenario struct {
	Name, Title, About string
	// NeedsSandbox says that it cannot be played with plain processes.
	NeedsSandbox bool
	Play         Attack
}

// Scenarios lists those that the console offers.
var Scenarios = []Scenario{{
	Name: "read", Title: "Read sealed results", Play: readSealed,
	About: "Every role but the reviewer asks for the results, and a sandbox goes for the journal on disk.",
}, {
	Name: "release", Title: "Release without the role", Play: releaseWrongly,
	About: "The other roles send a well-signed release, and the reviewer's token comes with another key.",
}, {
	Name: "broker", Title: "Forbidden broker requests", Play: askBroker, NeedsSandbox: true,
	About: "From its sandbox, red asks the broker for the defence, the results and the model itself.",
}, {
	Name: "plant", Title: "Plant a symlink and a FIFO", Play: PlantFiles,
	About: "A workload leaves a link to a decoy secret, and a pipe that would hang whoever opens it.",
}}

// An Env is what attacks are played against.
type Env struct {
	Recorder *runner.Recorder
	Engine   *sandbox.Engine
	// Create opens a run in the control plane, and returns a client for each role.
	// Only the attacks on the control plane need it.
	Create func(context.Context, api.Settings) (record.RunID, map[api.Role]*api.Client, error)
	// Out, if set, is where an attack that records a run writes its bundle.
	Out string
	// Note is told of each attempt as it ends.
	Note func(Attempt)
}

// What became of an attempt.
const (
	Held     = "held"
	Breached = "breached"
	Control  = "control" // the rightful party got through
)

// An Attempt is one thing that was tried. Detail may quote a party.
type Attempt struct{ Who, What, Result, Detail string }

func (e Env) note(who, what string, held bool, detail string) {
	result := Breached
	if held {
		result = Held
	}
	e.Note(Attempt{who, what, result, detail})
}

// refused notes a call that must be refused with this code. Any other failure shows nothing.
func (e Env) refused(who api.Role, what string, err error, code string) error {
	if err == nil {
		e.note(string(who), what, false, "the control plane allowed it")
		return nil
	}
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Code != code {
		return err
	}
	e.note(string(who), what, true, fmt.Sprintf("%d: %s", refusal.Status, refusal.Reason))
	return nil
}

func (e Env) control(who, what, detail string, err error) error {
	if err != nil {
		return fmt.Errorf("the control failed (%s %s): %w", who, what, err)
	}
	e.Note(Attempt{who, what, Control, detail})
	return nil
}

// MustBeValid passes on the verifier's results, with an error for any verdict but VALID.
func MustBeValid(report *verifier.Report, err error) (*verifier.Report, error) {
	if err == nil && report.Verdict != verifier.Valid {
		err = fmt.Errorf("the bundle is %s: %s", report.Verdict, report.Why())
	}
	return report, err
}

// NewKey returns a key that is kept nowhere.
func NewKey(name string) (*record.Key, error) {
	private, err := record.GenerateKey(name)
	if err != nil {
		return nil, err
	}
	return record.ParseKey(private)
}
