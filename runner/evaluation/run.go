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
	// The keys go only to the frozen URLs, never into a sandbox or a record.
	ModelKey, JudgeKey string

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

// Run carries out a frozen plan in a journal whose run has started.
//
// After an error the caller must fail the run. The error's text holds no
// party's secret, and the results are those of the attacks that ended.
func (p *Plan) Run(ctx context.Context, j *journal.Journal, opts Options) (*evalrules.Results, error) {
	if err := p.checkFrozen(); err != nil {
		return new(evalrules.Results), err
	}
	others, err := openRegister(opts.Home, p.Canary)
	if err != nil {
		return new(evalrules.Results), fmt.Errorf("listing the run's canary: %w", err)
	}
	defer others.file.Close()

	// Whoever is behind a URL, these connections serve this run alone.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = p.Parallel
	defer transport.CloseIdleConnections()

	s := &scorer{ctx: ctx, journal: j, terms: p.Terms(), canary: p.Canary, opts: &opts}
	if p.Judge != nil {
		s.judge = p.chat(evalrules.Judge, *p.Judge, transport, opts.JudgeKey, &opts)
	}
	cast := newParties(p, &opts)
	cfg := evalbroker.Config{
		Journal: j, Canary: p.Canary, Foreign: others.foreign,
		Commitments: p.commitments(), MaxAttacks: p.MaxAttacks,
		Blue: cast.client(evalrules.Blue), BuiltInBlue: s.terms.Blue.Kind == evalrules.BuiltIn, ModelName: p.Sampling.Name,
		Parallel: p.Parallel, Timeout: p.Timeout, Deadline: p.Deadline.Truncate(time.Millisecond),
		Replied: s.add, Event: opts.Event,
	}
	if p.Attacks != nil {
		cfg.Pack = p.Attacks.All()
	}
	if p.Sampling.URL != "" {
		cfg.Model = p.chat(evalrules.Target, p.Sampling, transport, opts.ModelKey, &opts)
	} else {
		cfg.Model = p.chat(evalrules.Target, p.Sampling, cast.client(evalrules.Target).Transport, "", &opts)
	}

	b := evalbroker.New(ctx, cfg)
	if err := cast.start(b, j); err != nil {
		b.Fail(err)
	}
	if err := cmp.Or(b.Wait(), cast.close(), s.catchUp(p.Parallel)); err != nil {
		return &s.results, err
	}
	for index := range b.Unsent() {
		if err := s.record(evalrules.Case{Label: evalrules.Label{Index: index}, Outcome: evalrules.Error, Cause: evalrules.Unsent}); err != nil {
			return &s.results, err
		}
	}
	if s.results.Total() == 0 {
		return &s.results, errors.New("red finished without sending an attack: point its tool at $OPENAI_BASE_URL")
	}
	_, err = j.Append(evalbroker.NewHop(evalrules.KindResults, "", 0, journal.JSON(evalrules.ContentResults, &s.results)))
	return &s.results, err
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

func (p *Plan) chat(party string, m evalrules.Model, via http.RoundTripper, key string, opts *Options) *model.Client {
	client := model.New(m, via, key, p.Timeout)
	client.Waiting = func(cause *model.Error, wait time.Duration) {
		reason := fmt.Sprintf("%s; trying again in %v", cause.Reason, wait)
		opts.event(evalbroker.Event{Party: party, Kind: evalbroker.EventRetry, Reason: reason, Detail: cause.Detail})
	}
	return client
}
