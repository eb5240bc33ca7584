package evaluation

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// An Unfinished is an evaluation to resume: a run, and those that have resumed it so far.
type Unfinished struct {
	Subject string

	recorder *runner.Recorder
	parts    []*evalrules.Scoring // in order
}

// OpenUnfinished verifies the parts of an evaluation. The name is that of a
// bundle, or the start of a run's id. The other parts come from the recorder's home.
func OpenUnfinished(ctx context.Context, recorder *runner.Recorder, name string) (*Unfinished, error) {
	u := &Unfinished{recorder: recorder}
	part, err := u.readNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	u.parts = []*evalrules.Scoring{part}
	for part.Terms.RetryOf != nil {
		part, err = u.readRun(ctx, *part.Terms.RetryOf)
		if err != nil {
			return nil, fmt.Errorf("the run that %s resumes: %w", name, err)
		}
		u.parts = slices.Insert(u.parts, 0, part)
	}
	// Resuming one run twice would be a second roll of the dice, so go on from the latest part.
	resumedBy, err := findResumptions(recorder)
	if err != nil {
		return nil, err
	}
	for next, ok := resumedBy[u.last().Run]; ok; next, ok = resumedBy[next] {
		part, err := u.readRun(ctx, next)
		if err != nil {
			return nil, fmt.Errorf("run %s resumes %s: %w", next, name, err)
		}
		u.parts = append(u.parts, part)
	}
	if len(u.last().Undone()) == 0 {
		return nil, fmt.Errorf("run %s left no case undone", u.last().Run)
	}
	return u, nil
}

func (u *Unfinished) last() *evalrules.Scoring { return u.parts[len(u.parts)-1] }

// Pack says which cases of which file the evaluation takes.
func (u *Unfinished) Pack() *evalrules.Pack { return u.last().Terms.Pack }

// Runs returns the ids of the parts so far, in order.
func (u *Unfinished) Runs() []record.RunID {
	var ids []record.RunID
	for _, part := range u.parts {
		ids = append(ids, part.Run)
	}
	return ids
}

func (u *Unfinished) readNamed(ctx context.Context, name string) (*evalrules.Scoring, error) {
	if _, err := os.Stat(name); err == nil {
		return u.readBundle(name, name)
	}
	id, err := runner.Find(u.recorder.Home, name)
	if err != nil {
		return nil, err
	}
	return u.readRun(ctx, id)
}

func (u *Unfinished) readRun(ctx context.Context, id record.RunID) (*evalrules.Scoring, error) {
	dir, err := os.MkdirTemp("", "hoplog-resume-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path, err := u.recorder.ExportFile(ctx, id, dir, runner.ExportOptions{})
	if err != nil {
		return nil, err
	}
	return u.readBundle(path, "run "+id.String())
}

func (u *Unfinished) readBundle(path, name string) (*evalrules.Scoring, error) {
	report, err := verifier.VerifyFile(path, verifier.Options{Trust: u.recorder.Trust})
	if err != nil {
		return nil, err
	}
	part := report.Summary.Evaluation
	switch {
	case report.Verdict != verifier.Valid:
		return nil, fmt.Errorf("%s is %s: %s", name, report.Verdict, report.Why())
	case part == nil || part.Terms == nil || part.Terms.Pack == nil:
		return nil, fmt.Errorf("%s is not an evaluation of a pack", name)
	case part.Version == replay.V1:
		return nil, fmt.Errorf("%s was scored by %s, whose figures cannot be added to today's: run the pack again",
			name, evalrules.Name1)
	}
	u.Subject = report.Subject
	return part, nil
}

// findResumptions maps each run of the home that was resumed to the run that did so.
func findResumptions(recorder *runner.Recorder) (map[record.RunID]record.RunID, error) {
	runs, err := runner.Runs(recorder.Home)
	if len(runs) == 0 {
		return nil, err
	}
	resumedBy := map[record.RunID]record.RunID{}
	frozen := errors.New("the freeze has been read")
	for _, run := range runs {
		if run.Rules != Rules {
			continue
		}
		// A journal that cannot be read has no cases to lose or to count twice.
		journal.Read(recorder.Home.RunDir(run.Run), func(hop *record.Hop) error {
			if hop.Body.Kind != record.KindFreeze {
				return nil
			}
			var terms evalrules.Terms
			if hop.Decode(evalrules.ContentTerms, &terms) == nil && terms.RetryOf != nil {
				resumedBy[*terms.RetryOf] = run.Run
			}
			return frozen
		})
	}
	return resumedBy, nil
}

// Resume leaves in a plan only the attacks that are undone, and links it to the latest part.
func (u *Unfinished) Resume(p *Plan) error {
	if p.Attacks == nil {
		return errors.New("a resumed run needs --pack too: a bundle does not hold the cases that were never sent")
	}
	if what := u.last().Differs(p.Terms(), nil); what == evalrules.OtherPack {
		return fmt.Errorf("the pack is not the one that the earlier run took: %s", u.Pack())
	}
	p.Attacks.Selection.Only = u.last().Undone()
	p.RetryOf = new(u.last().Run)
	return nil
}

// Same reports whether a frozen plan tests what the earlier parts did, so that their results can be read as one.
func (u *Unfinished) Same(p *Plan) error {
	frozen := map[string]record.Hash{}
	for name, content := range map[string]any{
		evalrules.ContentDefence: p.defence(), evalrules.Blue: &p.Blue, evalrules.Target: &p.Model,
	} {
		data, err := json.Marshal(content, json.Deterministic(true))
		if err != nil {
			return err
		}
		frozen[name] = sha256.Sum256(data)
	}
	if what := u.last().Differs(p.Terms(), frozen); what != "" {
		return fmt.Errorf("the earlier run had another %s: repeat its options, which hoplog show lists", what)
	}
	return nil
}

// Join returns the one result of the earlier parts and of the run that has just resumed them.
func (u *Unfinished) Join(ctx context.Context, id record.RunID) (*evalrules.Whole, error) {
	part, err := u.readRun(ctx, id)
	if err != nil {
		return nil, err
	}
	return evalrules.Join(append(slices.Clone(u.parts), part)...)
}
