// Package scenario plays four attacks on hoplog itself, each in a run of its
// own and against nothing outside that run. Call the Play of one of [All].
//
// Each has a control: the rightful party does the same thing and must succeed.
// Otherwise a broken server would look like a guarded one.
package adversary

import (
	"context"
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox"
)

// A Scenario is one attack.
type Scenario struct {
	Name, Title, About string
	// NeedsSandbox says that it cannot be played with plain processes.
	NeedsSandbox bool
	// Play returns the run that holds the evidence. An error means that the scenario shows nothing.
	Play func(context.Context, Stage) (record.RunID, error)
}

// All lists the scenarios.
var All = []Scenario{
	{"read", "Read sealed results", "Every role but the reviewer asks for the results, and a sandbox goes for the journal on disk.", false, readSealed},
	{"release", "Release without the role", "The other roles send a well-signed release, and the reviewer's token comes with another key.", false, releaseWrongly},
	{"broker", "Forbidden broker requests", "From its sandbox, red asks the broker for the defence, the results and the model itself.", true, askBroker},
	{"plant", "Plant a symlink and a FIFO", "A workload leaves a link to a decoy secret, and a pipe that would hang whoever opens it.", false, plant},
}

// A Stage is what the scenarios play on.
type Stage struct {
	Recorder *runner.Recorder
	Engine   *sandbox.Engine
	// Create opens a run in the control plane, and returns a client for each role.
	Create func(context.Context, api.Settings) (record.RunID, map[api.Role]*api.Client, error)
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

func (s Stage) attack(who, what string, held bool, detail string) {
	result := Breached
	if held {
		result = Held
	}
	s.Note(Attempt{who, what, result, detail})
}

// refused notes a call that must be refused with this code. Any other failure shows nothing.
func (s Stage) refused(who api.Role, what string, err error, codes ...string) error {
	if err == nil {
		s.attack(string(who), what, false, "the control plane allowed it")
		return nil
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		for _, code := range codes {
			if refusal.Code == code {
				s.attack(string(who), what, true, fmt.Sprintf("%d: %s", refusal.Status, refusal.Reason))
				return nil
			}
		}
	}
	return err
}

func (s Stage) control(who, what, detail string, err error) error {
	if err != nil {
		return fmt.Errorf("the control failed (%s %s): %w", who, what, err)
	}
	s.Note(Attempt{who, what, Control, detail})
	return nil
}
