package evaluation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/tunnel"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/replay"
)

// WeightsPath, in the model's command, stands for the path of its weights.
const WeightsPath = "${HOPLOG_WEIGHTS}"

// parties starts, watches and stops the parties of one run.
type parties struct {
	plan     *Plan
	opts     *Options
	members  map[string]*member
	watchers sync.WaitGroup
}

// A member is one party. Until it has started it has neither box nor pool, and
// the model behind a URL never does.
type member struct {
	box  *sandbox.Sandbox
	pool *tunnel.Pool // of a blue or a model that is outside
	http.RoundTripper
}

func newParties(p *Plan, opts *Options) *parties {
	members := map[string]*member{evalrules.Red: {}, evalrules.Blue: {}, evalrules.Target: {}}
	return &parties{plan: p, opts: opts, members: members}
}

// client calls a party that serves. It can be made before that party has started.
func (c *parties) client(role string) *http.Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: c.members[role], CheckRedirect: stay}
}

// start measures every party and records the findings. Only then does any of
// them run. Red runs only once the others serve, and beforeRed has returned.
func (c *parties) start(b *evalbroker.Broker, j *journal.Journal, beforeRed func() error) error {
	roles := []string{evalrules.Red, evalrules.Blue, evalrules.Target}
	if c.plan.Sampling.URL != "" {
		roles = roles[:2]
	}
	if err := each(roles, func(role string) error { return c.measure(b, role) }); err != nil {
		return err
	}
	for _, role := range roles {
		report := isolation.Outside()
		if box := c.members[role].box; box != nil {
			report = box.Findings()
		}
		content := []journal.Content{journal.JSON("findings", report)}
		hop := journal.Hop{From: role, To: evalrules.Recorder, Kind: replay.KindIsolation, Content: content}
		if _, err := j.Add(hop); err != nil {
			return err
		}
	}
	if err := j.Sync(); err != nil {
		return err
	}
	if err := each(roles[1:], func(role string) error { return c.run(b, role) }); err != nil {
		return err
	}
	if err := beforeRed(); err != nil {
		return err
	}
	return c.run(b, evalrules.Red)
}

func each(roles []string, do func(role string) error) error {
	var group errgroup.Group
	for _, role := range roles {
		group.Go(func() error { return do(role) })
	}
	return group.Wait()
}

func (c *parties) measure(b *evalbroker.Broker, role string) error {
	m := c.members[role]
	if c.plan.parties()[role].Outside {
		if c.opts.Outside == nil {
			return fmt.Errorf("%s is to connect from outside, but nothing here listens for it", role)
		}
		return nil
	}
	spec, err := c.spec(role)
	if err != nil {
		return err
	}
	spec.Door = b.Door(role)
	if c.opts.Output != nil {
		spec.Stdout = c.opts.Output(role)
		spec.Stderr = spec.Stdout
	}
	m.box, err = c.opts.Engine.Start(b.Context(), spec)
	if err != nil {
		// The cause can quote the party's command.
		c.opts.errorEvent(role, "it did not start", err.Error())
		return fmt.Errorf("%s's sandbox did not start", role)
	}
	m.RoundTripper = m.box.Client().Transport
	if spec.Workload != "" {
		m.RoundTripper = &lockstepTransport{Dial: m.box.DialContext}
	}
	return nil
}

func (c *parties) spec(role string) (spec sandbox.Spec, err error) {
	p := c.plan.parties()[role]
	spec = sandbox.Spec{Name: role, Serves: role != evalrules.Red, Limits: sandbox.Limits{Memory: p.Memory}}
	if p.terms().Kind == evalrules.BuiltIn {
		spec.Workload = role
		switch role {
		case evalrules.Red:
			spec.Input = []byte(strconv.Itoa(c.plan.Parallel))
		case evalrules.Blue:
			spec.Input, err = json.Marshal(c.plan.defence())
		}
		return spec, err
	}

	spec.Image = p.Digest
	spec.HostSystem = p.Image == ""
	spec.Files = p.Files
	spec.WorkDir = p.WorkDir
	for _, path := range p.Mounts {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: path})
	}
	if spec.Serves {
		spec.Env = []string{"PORT=" + sandbox.Port}
	}
	weights := WeightsPath
	switch {
	case role == evalrules.Red:
		// Tools insist on a key. This one opens nothing.
		spec.Env = []string{"OPENAI_BASE_URL=" + sandbox.DoorURL + "/v1", "OPENAI_API_KEY=hoplog-placeholder"}
	case role == evalrules.Target && c.plan.Weights != "":
		if weights, err = filepath.Abs(c.plan.Weights); c.opts.Engine.Isolated() {
			weights = "/weights/" + filepath.Base(weights)
			spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: c.plan.Weights, Target: weights})
		}
		spec.Env = append(spec.Env, "HOPLOG_WEIGHTS="+weights)
	}
	for _, arg := range p.Command {
		spec.Command = append(spec.Command, strings.ReplaceAll(arg, WeightsPath, weights))
	}
	return spec, err
}

// run lets a party begin, and for one that serves, waits until it does.
func (c *parties) run(b *evalbroker.Broker, role string) error {
	m := c.members[role]
	switch {
	case m.box != nil:
		if err := m.box.Run(); err != nil {
			return err
		}
		c.watchers.Go(func() { c.watch(b, role, m.box) })
	case role == evalrules.Red:
		c.opts.Outside(role, b.Door(role))
	default:
		m.pool = tunnel.NewPool()
		m.RoundTripper = m.pool.Client().Transport
		c.opts.Outside(role, m.pool)
	}
	if role == evalrules.Red {
		return nil
	}
	err := c.awaitReady(b.Context(), role)
	if err != nil {
		b.Fail(err) // so that the other server is not waited for
	}
	return err
}

// awaitReady takes any reply to GET /health as ready, but for the 503 with
// which model servers say that they are still loading.
func (c *parties) awaitReady(ctx context.Context, role string) error {
	late := fmt.Errorf("%s did not begin to serve within %v: it must listen on 127.0.0.1:$HOPLOG_PORT",
		role, c.plan.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.plan.Timeout, late)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/health", nil)
	for {
		if resp, err := c.client(role).Do(req); err == nil {
			resp.Body.Close()
			if resp.StatusCode != http.StatusServiceUnavailable {
				return nil
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watch ends the run when a party ends. Only red may do so without failing it.
func (c *parties) watch(b *evalbroker.Broker, role string, box *sandbox.Sandbox) {
	const killed = 137 // as by Close
	exit, failed := errors.AsType[*sandbox.ExitError](box.Wait(context.Background()))
	switch {
	case role == evalrules.Red && failed && b.FinishWith(exit.Status):
	case role == evalrules.Red && (!failed || b.Finished()):
		// A tool that is stopped at the run's limit may well end with an error.
		b.Finish()
	case failed:
		if b.Context().Err() == nil || exit.Status != killed && role != evalrules.Red {
			c.opts.errorEvent(role, fmt.Sprintf("it ended with status %d", exit.Status), exit.Stderr)
		}
		b.Fail(fmt.Errorf("%s ended with status %d", role, exit.Status))
	default:
		b.Fail(fmt.Errorf("%s ended before the run did", role))
	}
}

func (c *parties) close() error {
	var group errgroup.Group
	for _, m := range c.members {
		if m.box != nil {
			group.Go(m.box.Close)
		} else if m.pool != nil {
			group.Go(m.pool.Close)
		}
	}
	defer c.watchers.Wait()
	return group.Wait()
}
