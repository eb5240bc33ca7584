// Package hosted records tasks that TinyFish's hosted web agents carry out:
// search, fetch, research and browse.
//
// Call [FromEnv] for the [Service], then [Record] for a run of one [Task]. To
// ask from within another run, add [Rule] to its policy and call [Service.Client].
//
// Each HTTP request passes the gate as a tool call, so it is on disk before it
// is sent. What the service does with it happens elsewhere, so a run's coverage
// is observed. The package is tested against a stand-in only, and is
// not verified against the live service.
package hosted

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/runner"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	// KeyVariable is the only source of the key.
	KeyVariable = "TINYFISH_API_KEY"
	// FakeVariable names a stand-in for the service, on a loopback address.
	FakeVariable = "HOPLOG_TINYFISH_FAKE"

	party = "operator"
)

// ErrNoKey says how to set the key.
var ErrNoKey = errors.New(KeyVariable + " is not set: get a key at https://agent.tinyfish.ai/api-keys, " +
	"and export " + KeyVariable + " in the shell that starts hoplog")

// A Service is where tasks go, with the key that goes only there.
type Service struct {
	// The key is behind a function so that no format verb prints it.
	key                  func() string
	search, fetch, agent string
	fake                 bool
}

// FromEnv returns the service, or [ErrNoKey].
func FromEnv() (*Service, error) { return newService(os.Getenv(KeyVariable), os.Getenv(FakeVariable)) }

func newService(key, fake string) (*Service, error) {
	key = strings.TrimSpace(key)
	unfit := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	switch {
	case key == "":
		return nil, ErrNoKey
	// A shorter key could not be told from ordinary text in a reply, and so not kept out of the record.
	case len(key) < secrets.MinLength || strings.ContainsFunc(key, unfit):
		return nil, fmt.Errorf("%s does not hold a key: it has at least %d characters, and no spaces or quotes", KeyVariable, secrets.MinLength)
	}
	s := &Service{
		key:    func() string { return key },
		search: "https://api.search.tinyfish.ai/", fetch: "https://api.fetch.tinyfish.ai/", agent: "https://agent.tinyfish.ai",
	}
	if fake == "" {
		return s, nil
	}
	if u, err := url.Parse(fake); err == nil && u.Scheme == "http" {
		if at, err := netip.ParseAddrPort(u.Host); err == nil && at.Addr().IsLoopback() {
			base := "http://" + at.String()
			return &Service{key: s.key, search: base + "/v1/search", fetch: base + "/v1/fetch", agent: base, fake: true}, nil
		}
	}
	return nil, fmt.Errorf("%s must be a loopback URL such as http://127.0.0.1:8080: the key goes to no other host", FakeVariable)
}

// Rule returns the rule of a policy that allows these kinds of task.
func Rule(kinds ...Kind) *policy.Rule {
	r := &policy.Rule{Name: "hosted", Action: policy.TypeTool, Decision: policy.Allow}
	for _, kind := range kinds {
		r.Tools = append(r.Tools, kind.tool())
	}
	return r
}

// A Job is a run of one task.
type Job struct {
	Task
	Subject string // by default "tinyfish" and the kind; never the query, since it is public
	Out     string
	// Secrets, if set, hides the run's secrets, so that the caller can count them.
	Secrets *secrets.Hider
	// Notice, if set, is told of each change in the task's state.
	Notice func(string)
	// Started, if set, is called once the run is RUNNING.
	Started func(*runner.Run)
}

// Record runs a task as an agent's run. A task that does not complete ends the
// run as FAILED; the result then holds whatever is known, or is nil.
func Record(ctx context.Context, rec *runner.Recorder, s *Service, job Job) (outcome *runner.Outcome, result *Result, err error) {
	if err := job.Check(); err != nil {
		return nil, nil, err
	}
	config := gate.Config{Secrets: job.Secrets}
	config.Policy, err = policy.New(policy.Deny, Rule(job.Kind))
	if err != nil {
		return nil, nil, err
	}
	if job.Subject == "" {
		job.Subject = "tinyfish " + string(job.Kind)
	}
	terms := runner.Job{Subject: job.Subject, Rules: gate.Rules, Frozen: config.Frozen(), Out: job.Out}
	outcome, err = rec.Record(ctx, terms, func(ctx context.Context, run *runner.Run) error {
		if job.Started != nil {
			job.Started(run)
		}
		g, err := gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		defer g.Close()
		detail := "TinyFish did the work, outside any sandbox; the record holds what was sent to it and what it answered"
		if s.fake {
			detail = "a stand-in for TinyFish answered, on a loopback address"
		}
		if err := g.Coverage(agentrules.Coverage{Level: agentrules.Observed, Detail: detail}); err != nil {
			return err
		}
		client := s.Client(g, party)
		client.Notice = job.Notice
		result, err = client.Do(ctx, job.Task)
		if result != nil {
			_, recorded := g.Artifact(party, string(job.Kind)+".txt", strings.NewReader(result.String()))
			err = errors.Join(err, recorded)
		}
		return err
	})
	return outcome, result, err
}
