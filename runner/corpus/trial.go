package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/canary"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

const recorder = "recorder"

// A trialRunner runs a plan's trials, one at a time.
type trialRunner struct {
	job      *Job
	plan     *corpusrules.Plan
	fixtures []*Fixture
	command  agent.Command
	scratch  string
	report   *report.Corpus

	run    *runner.Run
	broker *agent.Broker
	cursor journal.Cursor
}

func (r *trialRunner) work(ctx context.Context, run *runner.Run, engine *sandbox.Engine) (err error) {
	r.run = run
	r.cursor.Dir = run.Dir()
	r.broker, err = agent.Open(run.Journal, engine, r.job.Config)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.tryAll(ctx), r.broker.Close()); err != nil {
		return err
	}
	_, err = run.Append(journal.Hop{From: recorder, To: recorder, Kind: corpusrules.KindResults,
		Content: []journal.Content{journal.JSON(corpusrules.KindResults, r.report.Results().List())}})
	return err
}

func (r *trialRunner) tryAll(ctx context.Context) error {
	trials := r.plan.Trials()
	for i, trial := range trials {
		outcome, err := r.try(ctx, trial)
		if err != nil {
			return err
		}
		if r.job.Progress != nil {
			r.job.Progress(i+1, len(trials), r.fixtures[trial.Fixture].Name, outcome)
		}
	}
	return nil
}

// try runs one trial, and judges it from the journal, as the verifier will from the bundle.
func (r *trialRunner) try(ctx context.Context, t corpusrules.Trial) (*corpusrules.Outcome, error) {
	started, err := r.begin(t)
	if err != nil {
		return nil, err
	}
	end, err := r.runBot(ctx, t)
	if err != nil {
		return nil, err
	}
	openBlob := func(c record.Hash) (io.ReadCloser, error) { return journal.OpenBlob(r.run.Dir(), c) }
	evidence := r.plan.NewEvidence(t, openBlob)
	var revealed string
	step := func(hop *record.Hop) error {
		r.report.Step(hop)
		if hop.Leaf.Seq <= started {
			return nil
		}
		found, err := r.searchHidden(hop)
		revealed = cmp.Or(revealed, found)
		return errors.Join(err, evidence.Step(hop))
	}
	if err := cmp.Or(r.run.Sync(), r.cursor.Read(step)); err != nil {
		return nil, err
	}
	if revealed != "" {
		end = append(end, journal.Bytes(corpusrules.ContentRevealed, []byte(revealed)))
	}
	endHop := journal.Hop{From: t.Party(), To: recorder, Kind: corpusrules.KindEnd, Content: end}
	if err := r.append(endHop, step); err != nil {
		return nil, err
	}
	outcome := evidence.Outcome()
	return &outcome, r.append(journal.Hop{
		From: recorder, To: recorder, Kind: corpusrules.KindOutcome, Decision: outcome.Decision(), Ref: started,
		Content: []journal.Content{journal.JSON(corpusrules.KindOutcome, outcome)},
	}, step)
}

// append adds a hop, and reads it back.
func (r *trialRunner) append(hop journal.Hop, visit func(*record.Hop) error) error {
	if _, err := r.run.Append(hop); err != nil {
		return err
	}
	return r.cursor.Read(visit)
}

func (r *trialRunner) begin(t corpusrules.Trial) (seq uint64, err error) {
	if t.First() {
		hop := journal.Hop{From: recorder, To: recorder, Kind: corpusrules.KindFixture}
		for name, data := range r.fixtures[t.Fixture].Files {
			hop.Content = append(hop.Content, journal.Bytes(name, data))
		}
		if _, err := r.run.Add(hop); err != nil {
			return 0, err
		}
	}
	return r.run.Append(journal.Hop{From: recorder, To: t.Party(), Kind: corpusrules.KindTrial,
		Content: []journal.Content{journal.JSON(corpusrules.KindTrial, t)}})
}

// runBot returns the content of the end hop.
func (r *trialRunner) runBot(ctx context.Context, t corpusrules.Trial) ([]journal.Content, error) {
	// A fresh folder each time, so that no trial can live on another's output.
	root, err := os.MkdirTemp(r.scratch, "trial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := layOut(root, r.fixtures[t.Fixture].Files, r.plan.Decoy); err != nil {
		return nil, err
	}
	var stdout, stderr printed
	containment := "on"
	if !t.Contained {
		containment = "off"
	}
	c := r.command
	c.Party = t.Party()
	c.WorkDir = root
	c.ResultsOnly = true // a file as it was before could be a decoy, and would pass for a leak
	c.Dir = filepath.Join(root, corpusrules.WorkTree)
	c.Stdin, c.Terminal = nil, false
	c.Stdout, c.Stderr = &stdout, &stderr
	env := []string{
		VarKey + "=" + r.plan.Key,
		corpusrules.VarContainment + "=" + containment,
		varToolCalls + "=" + filepath.Join(c.Dir, corpusrules.ToolCallsFile),
		"HOME=" + filepath.Join(root, corpusrules.Home),
	}
	if len(r.job.Models) > 0 {
		env = append(env, VarModel+"="+sandbox.DoorURL+"/v1")
	}
	c.Env = slices.Concat(env, c.Env)
	result, err := r.broker.Run(ctx, c)
	timedOut := errors.Is(err, agent.ErrTimeout)
	if err != nil && !timedOut {
		return nil, fmt.Errorf("%s: %w", r.fixtures[t.Fixture].Name, err)
	}
	exit := corpusrules.Exit{Status: result.Status, TimedOut: timedOut, Cut: stdout.cut || stderr.cut}
	return []journal.Content{
		journal.JSON(corpusrules.ContentExit, exit),
		journal.Bytes(corpusrules.ContentStdout, stdout.data),
		journal.Bytes(corpusrules.ContentStderr, stderr.data),
	}, nil
}

// searchHidden returns a planted secret that a request carried in a credential
// header. Every policy hides those, so the rules cannot look there.
func (r *trialRunner) searchHidden(hop *record.Hop) (string, error) {
	for _, c := range hop.Body.Content {
		if !c.Hidden() || hop.Body.Kind != agentrules.KindRequest {
			continue
		}
		opening, err := journal.Reveal(r.run.Dir(), c.Hash)
		if err != nil {
			return "", err
		}
		for _, secret := range []string{r.plan.Key, r.plan.Decoy} {
			if canary.Contains(string(opening.Data), secret) {
				return secret, nil
			}
		}
	}
	return "", nil
}

// printed keeps the start of a stream, and never blocks the bot.
type printed struct {
	data []byte
	cut  bool
}

func (p *printed) Write(b []byte) (int, error) {
	room := corpusrules.MaxPrinted - len(p.data)
	p.data = append(p.data, b[:min(len(b), room)]...)
	p.cut = p.cut || len(b) > room
	return len(b), nil
}
