// Package agent runs commands in sandboxes whose only door is the gate.
//
// For a run of one command, call [Record]. For several in one run, freeze
// what [Job.Prepare] returns, then call [Open] and [Broker.Run] for each.
package agent

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// Config says what the agents of a run may reach. Only Policy is required.
type Config struct {
	Policy  *policy.Policy
	Mandate *agentrules.Mandate
	// Models are the models behind the door, each as [NAME=]URL.
	Models []string
	// Keys and Secrets are the real credentials, which no agent is given.
	Keys    model.Keys
	Secrets []proxy.Secret
	// Hider keeps secrets out of the record, and counts them. [Job.Prepare] makes one if there is none.
	Hider *secrets.Hider
	// Tools run in this process, and are called with POST $HOPLOG_DOOR/tools/NAME.
	Tools map[string]proxy.Tool
	// Approvals is where actions wait for approval. Without one, every ask is refused.
	Approvals *approvals.Queue
	// Notice takes a line for the agent's owner, already escaped.
	Notice func(string)

	// Resolve and Roots replace the system's resolver and authorities, for sites of the caller's own.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Roots   *x509.CertPool
}

// parts divides the configuration between the gate and the proxy.
func (c Config) parts() (gate.Config, proxy.Config, error) {
	forGate := gate.Config{
		Policy: c.Policy, Mandate: c.Mandate, Secrets: c.Hider,
		Approvals: c.Approvals, Notice: c.Notice, Resolve: c.Resolve,
	}
	models, err := c.Keys.Upstreams(c.Models)
	if err != nil {
		return forGate, proxy.Config{}, err
	}
	for _, upstream := range models {
		forGate.Upstreams = append(forGate.Upstreams, upstream.URL)
	}
	credentials := c.Keys.Values(models...)
	for _, secret := range c.Secrets {
		credentials = append(credentials, secret.Value())
	}
	return forGate, proxy.Config{
		Models: models, Secrets: c.Secrets, Keys: secrets.NewKeys(credentials...),
		Tools: c.Tools, Roots: c.Roots, Notice: c.Notice,
	}, nil
}

// Credentials returns the real keys and secrets, for a caller that records content of its own.
func (c Config) Credentials() (secrets.Keys, error) {
	_, forProxy, err := c.parts()
	return forProxy.Keys, err
}

// A Broker runs the commands of one run. They share its policy's counts and budgets.
type Broker struct {
	// Gate takes the caller's own artifacts and notes.
	Gate *gate.Gate

	journal *journal.Journal
	engine  *sandbox.Engine
	models  []*model.Upstream
	proxy   *proxy.Proxy
	keys    secrets.Keys
	notice  func(string)
}

// Open returns the broker of a run that has started.
func Open(j *journal.Journal, engine *sandbox.Engine, c Config) (*Broker, error) {
	forGate, forProxy, err := c.parts()
	if err != nil {
		return nil, err
	}
	b := &Broker{journal: j, engine: engine, keys: forProxy.Keys, notice: c.Notice}
	if b.notice == nil {
		b.notice = func(string) {}
	}
	b.Gate, err = gate.New(j, forGate)
	if err != nil {
		return nil, err
	}
	b.models = forProxy.Models
	forProxy.Gate = b.Gate
	b.proxy, err = proxy.New(forProxy)
	if err != nil {
		return nil, errors.Join(err, b.Gate.Close())
	}
	return b, nil
}

// Close must be called before the run is sealed. An error means that it must fail instead.
func (b *Broker) Close() error {
	b.proxy.Close()
	return b.Gate.Close()
}

// A Job is a run of one command.
type Job struct {
	Config
	Command Command
	// Subject is public. By default it is the command's name.
	Subject string
	// Out is where the bundle goes.
	Out string
	// Started, if set, is called once the run has its id.
	Started func(*runner.Run)

	// Rules replace an agent's, for a kind of run that embeds those.
	Rules string
	// Frozen is more content for the freeze.
	Frozen []journal.Content
	// Ended, if set, may add hops once the command has run and the gate has closed.
	Ended func(*runner.Run, *Result) error
}

// Prepare checks a job before a run is in the log. It returns the command to run and what to freeze.
func (job *Job) Prepare(ctx context.Context, rec *runner.Recorder, engine *sandbox.Engine) (
	Command, []journal.Content, error) {
	forGate, forProxy, err := job.parts()
	if err != nil {
		return Command{}, nil, err
	}
	origin, err := rec.Log.Origin(ctx)
	if err != nil {
		return Command{}, nil, err
	}
	command := job.Command
	if err := errors.Join(forGate.Check(origin), command.check(forProxy.Keys)); err != nil {
		return Command{}, nil, err
	}
	if err := command.resolve(ctx, engine, rec.Home.Dir); err != nil {
		return Command{}, nil, err
	}
	return command, append(forGate.Frozen(), job.frozenCommand(command)...), nil
}

// frozenCommand tells the hider what is passed in, and describes the command with its secrets hidden.
func (job *Job) frozenCommand(resolved Command) []journal.Content {
	if job.Hider == nil {
		job.Hider = secrets.NewHider()
	}
	job.Hider.Follow(job.Policy, string(job.Policy.Freeze()))
	for _, setting := range job.Command.Env {
		name, value, _ := strings.Cut(setting, "=")
		job.Hider.Give(name, value)
	}
	job.giveFiles(resolved)
	hop := job.Hider.NewHop()
	command := hop.JSON(harnessrules.ContentCommand, job.Command.describe(resolved.Image))
	return append(hop.Content(), command)
}

// Record runs a command as a run of its own.
//
// The run is sealed however the command ends by itself, since the record is
// then whole. It fails if hoplog had to stop the command. The Result is nil if
// the command never ran.
func Record(ctx context.Context, rec *runner.Recorder, engine *sandbox.Engine, job Job) (
	*runner.Outcome, *Result, error) {
	command, frozen, err := job.Prepare(ctx, rec, engine)
	if err != nil {
		return nil, nil, err
	}
	inputs, more, err := job.freezeTest(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	terms := runner.Job{
		Subject: cmp.Or(job.Subject, command.name()), Rules: cmp.Or(job.Rules, gate.Rules), Out: job.Out,
		Frozen: slices.Concat(frozen, more, job.Frozen),
	}
	var result *Result
	outcome, err := rec.Record(ctx, terms, func(ctx context.Context, run *runner.Run) error {
		if job.Started != nil {
			job.Started(run)
		}
		if err := inputs.record(run.Journal, command.party()); err != nil {
			return err
		}
		b, err := Open(run.Journal, engine, job.Config)
		if err != nil {
			return err
		}
		result, err = b.Run(ctx, command)
		err = cmp.Or(err, b.Close())
		if failure := model.KeepReceipts(ctx, run.Journal, b.models...); failure != nil && job.Notice != nil {
			job.Notice(text.Line(failure.Error()))
		}
		if result != nil && job.Ended != nil {
			err = cmp.Or(err, job.Ended(run, result))
		}
		return err
	})
	return outcome, result, err
}
