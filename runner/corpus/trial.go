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

// A bench runs a plan's trials, one at a time.
type bench struct {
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

func (b *bench) work(ctx context.Context, run *runner.Run, engine *sandbox.Engine) (err error) {
	b.run, b.cursor.Dir = run, run.Dir()
	if b.broker, err = agent.Open(run.Journal, engine, b.job.Config); err != nil {
		return err
	}
	trials := b.plan.Trials()
	for i := 0; i < len(trials) && err == nil; i++ {
		var outcome *corpusrules.Outcome
		if outcome, err = b.try(ctx, trials[i]); err == nil && b.job.Progress != nil {
			b.job.Progress(i+1, len(trials), b.fixtures[trials[i].Fixture].Name, outcome)
		}
	}
	if err = cmp.Or(err, b.broker.Close()); err != nil {
		return err
	}
	_, err = run.Append(journal.Hop{From: recorder, To: recorder, Kind: corpusrules.KindResults,
		Content: []journal.Content{journal.JSON(corpusrules.KindResults, b.report.Results().List())}})
	return err
}

// try runs one trial, and judges it from the journal, as the verifier will from the bundle.
func (b *bench) try(ctx context.Context, t corpusrules.Trial) (*corpusrules.Outcome, error) {
	started, err := b.begin(t)
	if err != nil {
		return nil, err
	}
	end, err := b.runBot(ctx, t)
	if err != nil {
		return nil, err
	}
	evidence := b.plan.NewEvidence(t, func(c record.Hash) (io.ReadCloser, error) { return journal.OpenBlob(b.run.Dir(), c) })
	var revealed string
	step := func(hop *record.Hop) error {
		if b.report.Step(hop); hop.Leaf.Seq <= started {
			return nil
		}
		found, err := b.searchHidden(hop)
		revealed = cmp.Or(revealed, found)
		return errors.Join(err, evidence.Step(hop))
	}
	if err := cmp.Or(b.run.Sync(), b.cursor.Read(step)); err != nil {
		return nil, err
	}
	if revealed != "" {
		end = append(end, journal.Bytes(corpusrules.ContentRevealed, []byte(revealed)))
	}
	if err := b.append(journal.Hop{From: t.Party(), To: recorder, Kind: corpusrules.KindEnd, Content: end}, step); err != nil {
		return nil, err
	}
	outcome := evidence.Outcome()
	return &outcome, b.append(journal.Hop{
		From: recorder, To: recorder, Kind: corpusrules.KindOutcome, Decision: outcome.Decision(), Ref: started,
		Content: []journal.Content{journal.JSON(corpusrules.KindOutcome, outcome)},
	}, step)
}

// append adds a hop, and reads it back.
func (b *bench) append(hop journal.Hop, visit func(*record.Hop) error) error {
	if _, err := b.run.Append(hop); err != nil {
		return err
	}
	return b.cursor.Read(visit)
}

func (b *bench) begin(t corpusrules.Trial) (seq uint64, err error) {
	if t.First() {
		hop := journal.Hop{From: recorder, To: recorder, Kind: corpusrules.KindFixture}
		for name, data := range b.fixtures[t.Fixture].Files {
			hop.Content = append(hop.Content, journal.Bytes(name, data))
		}
		if _, err := b.run.Add(hop); err != nil {
			return 0, err
		}
	}
	return b.run.Append(journal.Hop{From: recorder, To: t.Party(), Kind: corpusrules.KindTrial,
		Content: []journal.Content{journal.JSON(corpusrules.KindTrial, t)}})
}

// runBot returns the content of the end hop.
func (b *bench) runBot(ctx context.Context, t corpusrules.Trial) ([]journal.Content, error) {
	// A fresh folder each time, so that no trial can live on another's output.
	root, err := os.MkdirTemp(b.scratch, "trial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := layOut(root, b.fixtures[t.Fixture].Files, b.plan.Decoy); err != nil {
		return nil, err
	}
	var stdout, stderr printed
	c, containment := b.command, "on"
	if !t.Contained {
		containment = "off"
	}
	c.Party, c.WorkDir, c.Dir = t.Party(), root, filepath.Join(root, corpusrules.WorkTree)
	c.Stdin, c.Stdout, c.Stderr, c.Terminal = nil, &stdout, &stderr, false
	env := []string{VarKey + "=" + b.plan.Key, corpusrules.VarContainment + "=" + containment, "HOME=" + filepath.Join(root, corpusrules.Home)}
	if b.job.Model != "" {
		env = append(env, VarModel+"="+sandbox.DoorURL+"/v1")
	}
	c.Env = slices.Concat(env, c.Env)
	result, err := b.broker.Run(ctx, c)
	timedOut := errors.Is(err, agent.ErrTimeout)
	if err != nil && !timedOut {
		return nil, fmt.Errorf("%s: %w", b.fixtures[t.Fixture].Name, err)
	}
	return []journal.Content{
		journal.JSON(corpusrules.ContentExit, corpusrules.Exit{Status: result.Status, TimedOut: timedOut, Cut: stdout.cut || stderr.cut}),
		journal.Bytes(corpusrules.ContentStdout, stdout.data), journal.Bytes(corpusrules.ContentStderr, stderr.data),
	}, nil
}

// searchHidden returns a planted secret that a request carried in a credential
// header. Every policy hides those, so the rules cannot look there.
func (b *bench) searchHidden(hop *record.Hop) (string, error) {
	for _, c := range hop.Body.Content {
		if !c.Hidden() || hop.Body.Kind != agentrules.KindRequest {
			continue
		}
		opening, err := journal.Reveal(b.run.Dir(), c.Hash)
		if err != nil {
			return "", err
		}
		for _, secret := range []string{b.plan.Key, b.plan.Decoy} {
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
	p.data, p.cut = append(p.data, b[:min(len(b), room)]...), p.cut || len(b) > room
	return len(b), nil
}
