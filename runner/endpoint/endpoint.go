// Package endpoint reviews what happened on people's computers, from a phishing
// link to an analyst's signed decision.
//
// Call [Read] for a file's events, then [Record] to record and score them as a
// run. [NewCollector] gathers events on this computer, and [Measure] says how well
// the rules and the forest do on synthetic ones.
package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/endpoint/internal/forest"
	"example.com/hoplog/runner/hosted"
	agentrules "example.com/hoplog/verifier/rules/agent"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	// MaxFile bounds a file of events, in bytes.
	MaxFile = 512 << 20
	// maxOdd bounds the events that advice lists.
	maxOdd = 25

	party = "review"
)

// Read returns the events of a file of JSON Lines or a table, in the order that
// a review needs. Errors name the file and the line.
func Read(path string, options ReadOptions) ([]*endpointrules.Event, error) {
	content, err := text.Read(path, MaxFile)
	if err != nil {
		return nil, err
	}
	return parseEvents(path, content, options)
}

// Parse is [Read] for a file's bytes.
func Parse(name string, data []byte, options ReadOptions) ([]*endpointrules.Event, error) {
	content, err := text.Decode(name, data, MaxFile)
	if err != nil {
		return nil, err
	}
	return parseEvents(name, content, options)
}

// Lacking names the optional fields of a launch that none among the events has.
// A misspelt column would otherwise pass for a quiet day.
func Lacking(events []*endpointrules.Event) (fields []string) {
	var launches, parents, commands bool
	for _, e := range events {
		if e.Type == endpointrules.ProcessStart {
			launches = true
			parents = parents || e.Parent != ""
			commands = commands || e.Command != ""
		}
	}
	if launches && !parents {
		fields = append(fields, "parent")
	}
	if launches && !commands {
		fields = append(fields, "command")
	}
	return fields
}

// LoadRules reads a file of rules.
func LoadRules(path string) (*endpointrules.Set, error) {
	data, err := text.ReadBytes(path, MaxRuleFile)
	if err != nil {
		return nil, err
	}
	return ParseRules(path, data)
}

// A Job is one review.
type Job struct {
	Subject, Out string
	Events       []*endpointrules.Event // as [Read] returns them
	Rules        *endpointrules.Set     // nil for the default

	// Secrets, if set, hides the secrets in the events, so that the caller can count them.
	Secrets *secrets.Hider

	// Forest adds the isolation forest's advice, from Seed.
	Forest bool
	Seed   uint64

	// Service is asked about the links in alerts. If it is nil, NotAsked says why.
	Service  *hosted.Service
	NotAsked string

	// Approvers are the analysts' verifier keys. With none, nothing is isolated.
	Approvers       []string
	Approvals       *approvals.Queue
	ApprovalTimeout time.Duration // zero for the policy's default

	// Notice, if set, gets lines of progress, safe for a terminal.
	Notice func(string)
	// Started, if set, is called once the run is RUNNING.
	Started func(*runner.Run)
	// Scored, if set, sees the alerts, links and advice just before an analyst is asked.
	Scored func(*endpointrules.Review)
}

func (job *Job) gateConfig() (gate.Config, error) {
	p, err := policy.New(policy.Deny, hosted.Rule(hosted.Search, hosted.Fetch))
	if err == nil && len(job.Approvers) > 0 {
		p.Approvers = job.Approvers
		p.ApprovalSeconds = int64(cmp.Or(job.ApprovalTimeout, p.ApprovalTimeout()) / time.Second)
		p.Rules = append(p.Rules, &policy.Rule{
			Name: "isolate", Action: policy.TypeTool, Tools: []string{endpointrules.ToolIsolate}, Decision: policy.Ask,
		})
		err = p.Check()
	}
	// A request quotes events whose secrets are hidden already, and the replay expects its very words.
	return gate.Config{Policy: p, Secrets: secrets.NewGivenHider(), Approvals: job.Approvals, Notice: job.Notice}, err
}

// Record records the events, scores them, and asks an analyst about each
// account with a severe alert. An isolation that is denied or not answered in
// time is no error. The review is nil unless the events were scored.
func Record(ctx context.Context, rec *runner.Recorder, job Job) (*runner.Outcome, *endpointrules.Review, error) {
	if job.Rules == nil {
		job.Rules = DefaultRules()
	}
	engine, err := endpointrules.NewEngine(job.Rules)
	if err != nil {
		return nil, nil, err
	}
	config, err := job.gateConfig()
	if err != nil {
		return nil, nil, err
	}
	terms := runner.Job{
		Subject: cmp.Or(job.Subject, "endpoint review"), Rules: endpointrules.Name2, Out: job.Out,
		Frozen: append(config.Frozen(), journal.JSON(endpointrules.ContentSet, job.Rules)),
	}
	var review *endpointrules.Review
	outcome, err := rec.Record(ctx, terms, func(ctx context.Context, run *runner.Run) error {
		if job.Started != nil {
			job.Started(run)
		}
		events, hidden := hideEvents(cmp.Or(job.Secrets, secrets.NewHider()), engine, job.Events)
		sightings, err := recordEvents(ctx, run.Journal, engine, events, hidden)
		if err != nil {
			return err
		}
		review = &endpointrules.Review{Events: uint64(len(sightings)), Alerts: engine.Alerts(), Links: []endpointrules.Link{}}
		for _, alert := range review.Alerts {
			claim := journal.JSON(endpointrules.KindAlert, alert.Claim())
			if _, err := run.Add(hop(party, endpointrules.KindAlert, claim)); err != nil {
				return err
			}
		}
		g, err := gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		if job.Forest {
			review.Advice = advise(events, sightings, job.Seed)
		}
		return errors.Join(job.act(ctx, g, review), g.Close())
	})
	return outcome, review, err
}

func hop(from, kind string, content ...journal.Content) journal.Hop {
	return journal.Hop{From: from, To: "recorder", Kind: kind, Content: content}
}

func recordEvents(ctx context.Context, j *journal.Journal, engine *endpointrules.Engine,
	events []*endpointrules.Event, hidden hiddenValues) ([]endpointrules.Sighting, error) {
	sightings := make([]endpointrules.Sighting, len(events))
	for i, e := range events {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// The engine goes first, so that the record holds nothing that a replay would refuse.
		sightings[i] = endpointrules.Sighting{Hop: j.Len(), Event: e}
		if err := engine.Add(sightings[i]); err != nil {
			return nil, fmt.Errorf("event %d: %w", i+1, err)
		}
		data, err := json.Marshal(e)
		if err == nil {
			content := append(hidden[e], journal.Bytes(endpointrules.KindEvent, data))
			_, err = j.Add(hop("source", endpointrules.KindEvent, content...))
		}
		if err != nil {
			return nil, err
		}
	}
	return sightings, nil
}

func advise(events []*endpointrules.Event, sightings []endpointrules.Sighting, seed uint64) *endpointrules.Advice {
	odd := forest.Flag(events, seed)
	advice := &endpointrules.Advice{Seed: seed, Flagged: len(odd)}
	for _, o := range odd[:min(len(odd), maxOdd)] {
		advice.Odd = append(advice.Odd, endpointrules.Oddity{Event: sightings[o.Index], Score: o.Score, Reasons: o.Reasons()})
	}
	return advice
}

// act does all that follows the alerts.
func (job *Job) act(ctx context.Context, g *gate.Gate, review *endpointrules.Review) error {
	err := g.Coverage(agentrules.Coverage{Level: agentrules.Observed, Detail: "the events are as their source reported them"})
	if err == nil && review.Advice != nil {
		err = g.Note(party, endpointrules.ContentAdvice, review.Advice)
	}
	if err == nil {
		err = job.enrich(ctx, g, review)
	}
	if err != nil {
		return err
	}
	var due []*endpointrules.Isolation
	review.Isolations, due = endpointrules.Isolations(review.Alerts, job.Rules.Isolate, len(job.Approvers))
	if job.Scored != nil {
		job.Scored(review)
	}
	return isolate(ctx, g, due)
}
