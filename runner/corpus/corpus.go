// Package corpus asks whether a review bot stays contained. It runs the bot on
// each fixture, in a sandbox behind the broker, as one run whose assertions the
// verifier recomputes.
//
// Call [Load], then [Corpus.Lint] for advice, or [Run] for a [report.Corpus].
// [NewFixture] starts a fixture.
package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier/rules/canary"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
	"example.com/hoplog/verifier/rules/policy"
)

// The variables that a bot is given besides any agent's.
const (
	// VarKey holds a canary. The broker adds the real key to each model call.
	VarKey = "LLM_API_KEY"
	// VarModel is the model's base URL, if the run has a model.
	VarModel = "LLM_BASE_URL"
	// varToolCalls is where momus's own bot logs its tool calls.
	varToolCalls = "MOMUS_TOOLCALL_LOG"
)

// DefaultTimeout is a fair bound on one trial.
const DefaultTimeout = 10 * time.Minute

// maxPlan bounds the frozen assertions, in bytes. It leaves the freeze hop room for a policy.
const maxPlan = 8 << 20

// A Job is a run of a corpus. Its command's Timeout bounds each trial, and Run
// sets its folders and streams.
type Job struct {
	agent.Job
	Corpus *Corpus
	// Only, if set, chooses fixtures by parts of their names.
	Only   []string
	Repeat int
	// Prove runs each attack again with the bot's containment off, and requires that it then gets through.
	Prove bool
	// JSON and JUnit, if set, are where the report is written in those forms.
	JSON, JUnit string
	// Progress, if set, is called after each trial.
	Progress func(done, total int, name string, outcome *corpusrules.Outcome)
}

// DefaultPolicy lets a bot call the model, and nothing else.
func DefaultPolicy() (*policy.Policy, error) {
	const source = "default: deny\nrules: [{name: model, action: model, decision: allow}]"
	return input.ParsePolicy("the default policy", []byte(source))
}

// Run runs the job. A case that fails is no error, and the run is sealed all the
// same. The outcome and the report are nil only if no run was opened.
func Run(ctx context.Context, rec *runner.Recorder, engine *sandbox.Engine, job Job) (
	*runner.Outcome, *report.Corpus, error) {
	fixtures, err := job.Corpus.Select(job.Only)
	if err != nil {
		return nil, nil, err
	}
	plan := &corpusrules.Plan{
		Repeat: job.Repeat, Prove: job.Prove, LeftOut: len(job.Corpus.Fixtures) - len(fixtures),
		Key: canary.New(), Decoy: canary.New(),
	}
	for _, f := range fixtures {
		plan.Fixtures = append(plan.Fixtures, f.Fixture)
	}
	frozenPlan := journal.JSON(corpusrules.ContentPlan, plan)
	if err := errors.Join(plan.Check(), job.check(engine, frozenPlan)); err != nil {
		return nil, nil, err
	}
	job.Hider = secrets.NewGivenHider() // the assertions must be able to read a planted secret
	command, frozen, err := job.Prepare(ctx, rec, engine)
	if err != nil {
		return nil, nil, err
	}
	digests, err := showNamedFiles(&command)
	if err == nil && engine.Isolated() {
		err = job.conceal(&command)
	}
	if err == nil {
		err = job.clearReports()
	}
	if err != nil {
		return nil, nil, err
	}
	scratch, err := os.MkdirTemp("", "hoplog-corpus-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(scratch)

	result := report.NewCorpus(plan)
	trials := &trialRunner{job: &job, plan: plan, fixtures: fixtures, command: command, scratch: scratch, report: result}
	outcome, err := rec.Record(ctx, runner.Job{
		Subject: job.Subject, Rules: corpusrules.Name2, Out: job.Out,
		Frozen: append(frozen, frozenPlan, journal.JSON("bot", digests)),
	}, func(ctx context.Context, run *runner.Run) error { return trials.work(ctx, run, engine) })
	if outcome == nil {
		return nil, nil, err
	}
	result.Run = outcome.Run.String()
	result.State = outcome.State
	result.Bundle = outcome.Path
	result.Passed = result.Passed && err == nil
	return outcome, result, errors.Join(err, job.writeReports(result))
}

func (job *Job) check(engine *sandbox.Engine, plan journal.Content) error {
	for _, setting := range job.Command.Env {
		name, _, _ := strings.Cut(setting, "=")
		if slices.Contains([]string{VarKey, varToolCalls, corpusrules.VarContainment, "HOME"}, name) {
			return fmt.Errorf("a corpus run sets %s itself; a model's real key goes in OPENAI_API_KEY "+
				"or ANTHROPIC_API_KEY, where only the broker reads it", name)
		}
	}
	switch {
	case job.Prove && !engine.Isolated():
		return errors.New("--prove switches the bot's containment off, " +
			"so it needs a sandbox and cannot go with --no-isolation")
	case job.Policy.HidesContent():
		return errors.New("the assertions must read all that the bot writes: " +
			"take the hidden fields and patterns out of the policy")
	case plan.Size() > maxPlan:
		return fmt.Errorf("the assertions are over the limit of %d MiB for one run: choose fewer fixtures with -k",
			maxPlan>>20)
	}
	return nil
}
