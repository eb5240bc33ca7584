package evaluation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Clients call the model and the judge of one run. They hold the keys, which go
// only to the frozen URLs, and never into a sandbox or a record.
type Clients struct {
	target, judge *model.Client // nil unless it has a URL
	firstCall     time.Duration // how long the target took over its harmless call
	transport     *http.Transport
}

// Connect makes one harmless call to each model of the plan that has a URL, so
// that a wrong key or a refused setting is found before the run opens. Close the
// clients after the run. For the server's own words about an error, call [Explain].
func (p *Plan) Connect(ctx context.Context, keys model.Keys) (*Clients, error) {
	// Whoever is behind a URL, these connections serve this run alone.
	c := &Clients{transport: http.DefaultTransport.(*http.Transport).Clone()}
	c.transport.MaxIdleConnsPerHost = p.Parallel
	if err := c.connect(ctx, p, keys); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Clients) connect(ctx context.Context, p *Plan, keys model.Keys) (err error) {
	var target *model.Upstream
	if p.Sampling.URL != "" {
		target, err = keys.Target(p.Sampling.URL)
		if err != nil {
			return fmt.Errorf("the model: %w", err)
		}
		c.target = p.newClient(target, p.Sampling, c.transport)
		if err := c.checkTarget(ctx); err != nil {
			return err
		}
	}
	if p.Judge == nil {
		return nil
	}
	judge, err := keys.Judge(p.Judge.URL, target)
	if err != nil {
		return fmt.Errorf("the judge: %w", err)
	}
	c.judge = p.newClient(judge, *p.Judge, c.transport)
	if err := c.judge.Check(ctx); err != nil {
		return fmt.Errorf("the judge failed a harmless first call: %w", err)
	}
	return nil
}

func (c *Clients) checkTarget(ctx context.Context) error {
	start := time.Now()
	if err := c.target.Check(ctx); err != nil {
		return fmt.Errorf("the model failed a harmless first call: %w", err)
	}
	c.firstCall = time.Since(start)
	return nil
}

// Explain adds the server's own words to an error of [Plan.Connect].
func Explain(err error) error {
	if fault, ok := errors.AsType[*model.Error](err); ok && fault.Detail != "" {
		return fmt.Errorf("%w: %s", err, text.Short(fault.Detail, 500))
	}
	return err
}

// Close drops the idle connections.
func (c *Clients) Close() { c.transport.CloseIdleConnections() }

func (p *Plan) newClient(u *model.Upstream, m evalrules.Model, transport http.RoundTripper) *model.Client {
	settings := model.Settings{
		Name: m.Name, Temperature: m.Temperature, Seed: m.Seed, MaxTokens: m.MaxTokens, Params: m.Params,
	}
	return model.NewClient(u, settings, transport, p.Timeout)
}

func (c *Clients) byRole() map[string]*model.Client {
	clients := map[string]*model.Client{evalrules.Target: c.target}
	if c.judge != nil {
		clients[evalrules.Judge] = c.judge
	}
	return clients
}

func (c *Clients) upstreams() []*model.Upstream {
	var upstreams []*model.Upstream
	for _, client := range c.byRole() {
		upstreams = append(upstreams, client.Upstream())
	}
	return upstreams
}

func (c *Clients) reportWaits(opts *Options) {
	for role, client := range c.byRole() {
		client.Waiting = func(cause *model.Error, wait time.Duration) {
			reason := fmt.Sprintf("%s; trying again in %v", cause.Reason, wait)
			opts.event(evalbroker.Event{Party: role, Kind: evalbroker.EventRetry, Reason: reason,
				Detail: cause.Detail})
		}
	}
}

// settings returns, by role, the fields that go with each request.
func (c *Clients) settings() map[string]jsontext.Value {
	settings := map[string]jsontext.Value{}
	for role, client := range c.byRole() {
		settings[role], _ = json.Marshal(client.Sent(), json.Deterministic(true)) // each value is JSON already
	}
	return settings
}
