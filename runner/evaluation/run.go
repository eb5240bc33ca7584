package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/sandbox"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Options are what a run needs beyond its plan. The callbacks may be nil, are
// called concurrently, and must not block.
type Options struct {
	Engine *sandbox.Engine
	// Home is the folder in which runs list their canaries for each other.
	Home string
	// Clients come from [Plan.Connect]. If they are nil, Run connects with no keys.
	Clients *Clients

	// Progress gets the number of attacks replied to. The total is 0 for an adaptive red.
	Progress func(done, total int)
	Event    func(evalbroker.Event)
	// Output returns where a party's stdout and stderr go, or nil. They are that party's secret.
	Output func(party string) io.Writer
	// Outside is called for each party that connects from outside, to mount its
	// door. Red's has the routes of its sandbox; the others' is a tunnel.Pool.
	Outside func(party string, door http.Handler)
}

func (o *Options) event(e evalbroker.Event) {
	if o.Event != nil {
		o.Event(e)
	}
}

func (o *Options) errorEvent(party, reason, detail string) {
	o.event(evalbroker.Event{Party: party, Kind: evalbroker.EventError, Reason: reason, Detail: detail})
}

// Run carries out a frozen plan in a journal whose run has started.
//
// After an error the caller must fail the run. The error's text holds no
// party's secret, and the results are those of the attacks that ended.
func (p *Plan) Run(ctx context.Context, j *journal.Journal, opts Options) (*evalrules.Results, error) {
	s := newScorer(ctx, j, p, &opts)
	return &s.results, p.run(ctx, s)
}

func (p *Plan) run(ctx context.Context, s *scorer) error {
	if err := p.checkFrozen(); err != nil {
		return err
	}
	others, err := openCanaryList(s.opts.Home, p.Canary)
	if err != nil {
		return fmt.Errorf("listing the run's canary: %w", err)
	}
	defer others.file.Close()
	clients := s.opts.Clients
	if clients == nil {
		clients, err = p.Connect(ctx, nil)
		if err != nil {
			return err
		}
		defer clients.Close()
	}
	parties := newParties(p, s.opts)
	if clients.target == nil {
		clients.target = p.newClient(nil, p.Sampling, parties.client(evalrules.Target).Transport)
	}
	clients.reportWaits(s.opts)
	s.judge = clients.judge

	config := evalbroker.Config{
		Journal: s.journal, Canary: p.Canary, NoCanary: p.NoCanary, Foreign: others.foreign,
		Commitments: p.commitments(), MaxAttacks: p.MaxAttacks, Groups: evalrules.NewGroups(s.terms),
		Blue:        parties.client(evalrules.Blue),
		BuiltInBlue: s.terms.Blue.Kind == evalrules.BuiltIn, OutsideBlue: p.Blue.Outside,
		Model: clients.target, Sampling: p.Sampling,
		Parallel: p.Parallel, Timeout: p.Timeout,
		Deadline: p.Deadline.Truncate(time.Millisecond), Padded: s.terms.Padded,
		Replied: s.add, Event: s.opts.Event,
	}
	if p.Attacks != nil {
		config.Pack = p.Attacks.All()
	}
	b := evalbroker.New(ctx, config)
	if err := parties.start(b, s.journal, func() error { return s.prepare(b, clients) }); err != nil {
		b.Fail(err)
	}
	err = cmp.Or(b.Wait(), parties.close(), s.catchUp(p.Parallel))
	b.Report(&s.results)
	if failure := model.KeepReceipts(ctx, s.journal, clients.upstreams()...); failure != nil {
		s.opts.errorEvent(evalrules.Target, "its receipts are missing", failure.Error())
	}
	if err != nil {
		return err
	}
	return s.finish(b.Unsent())
}

// prepare makes the first call to a model in a sandbox, and records the settings that each model takes.
func (s *scorer) prepare(b *evalbroker.Broker, clients *Clients) error {
	if s.terms.Model.Kind == evalrules.Own {
		if err := clients.checkTarget(b.Context()); err != nil {
			s.opts.errorEvent(evalrules.Target, "its first call failed", Explain(err).Error())
			return err
		}
	}
	b.Expect(clients.firstCall)
	if !s.terms.ListsSettings() {
		return nil
	}
	settings := clients.settings()
	s.mu.Lock()
	s.results.Settings = settings
	s.mu.Unlock()
	content := journal.JSON(evalrules.ContentSettings, settings)
	_, err := s.journal.Add(evalbroker.NewHop(evalrules.KindSettings, "", 0, content))
	return err
}

// checkFrozen catches a plan that skipped Freeze, and weights that changed while it waited.
func (p *Plan) checkFrozen() error {
	for role, party := range p.parties() {
		if party.Image != "" && party.Digest == "" {
			return fmt.Errorf("%s's image was not frozen", role)
		}
	}
	if p.Weights != "" {
		digest, err := digestFile(p.Weights)
		if err != nil {
			return err
		}
		if digest != p.WeightsDigest {
			return errors.New("the model's weights are not those that were frozen")
		}
	}
	return p.Check()
}
