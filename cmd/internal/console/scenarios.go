package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/log/record"
)

const scenarioTimeout = 5 * time.Minute

// A scenarioRun is the latest playing of one scenario.
type scenarioRun struct {
	mu       sync.Mutex
	attempts []adversary.Attempt
	run      record.RunID
	done     bool
	err      error
}

func (s *scenarioRun) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (req *request) scenario() (*adversary.Scenario, error) {
	if i := slices.IndexFunc(adversary.Scenarios, func(s adversary.Scenario) bool { return s.Name == req.r.PathValue("name") }); i >= 0 {
		return &adversary.Scenarios[i], nil
	}
	return nil, errNoPage
}

func (req *request) playScenario() error {
	chosen, err := req.scenario()
	if err != nil {
		return err
	}
	c, s := req.Console, new(scenarioRun)
	err = c.launch(func() {
		ctx, cancel := context.WithTimeout(c.ctx, scenarioTimeout)
		defer cancel()
		run, err := chosen.Play(ctx, adversary.Env{
			Recorder: c.Recorder, Engine: c.Engine, Create: c.roles.Create,
			Note: func(a adversary.Attempt) { s.locked(func() { s.attempts = append(s.attempts, a) }) },
		})
		s.locked(func() { s.run, s.done, s.err = run, true, err })
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.played[chosen.Name] = s
	c.mu.Unlock()
	return req.seeOther("/evaluations/scenarios/" + chosen.Name)
}

func (req *request) showScenario() error {
	chosen, err := req.scenario()
	if err != nil {
		return err
	}
	req.mu.Lock()
	s := req.played[chosen.Name]
	req.mu.Unlock()
	if s == nil {
		return req.seeOther("/evaluations#scenarios")
	}
	data := map[string]any{"Scenario": chosen}
	s.locked(func() {
		data["Attempts"], data["Done"] = s.attempts, s.done
		data["Breached"] = slices.ContainsFunc(s.attempts, func(a adversary.Attempt) bool { return a.Result == adversary.Breached })
		if s.err != nil {
			data["Error"] = s.err.Error()
		}
		if s.run != (record.RunID{}) {
			data["Run"] = s.run.String()
		}
	})
	return req.page("scenario", chosen.Title, data)
}
