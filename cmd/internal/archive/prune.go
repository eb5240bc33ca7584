package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/cmd/internal/search"
	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

// A Pruner removes runs from a home. Call [Pruner.Plan], show the plan, and then call [Pruner.Apply].
type Pruner struct {
	Home *home.Home
	// Archive, if set, is where to store each run first. Apply then needs Recorder.
	Archive  string
	Recorder *runner.Recorder
	// Bundles, if set, is a folder that may hold a run's bundle, as ID.hoplog. It is verified against Trust.
	Bundles string
	Trust   *trust.Policy
	// Force removes a run even if it has no copy.
	Force bool
	// Unpublished, if set, reports whether a gateway still needs a run that has ended.
	Unpublished func(record.RunID) bool
}

// An Action is what becomes of a run.
type Action string

const (
	Keep    Action = "keep"    // it stays
	Remove  Action = "remove"  // a copy was found and checked
	Archive Action = "archive" // it is stored, read back and then removed
	Destroy Action = "destroy" // it is removed, and has no copy
)

// A Step is one run's part of a plan.
type Step struct {
	runner.Candidate
	Action Action
	// Copy is the path or URL of the run's bundle. Why is the reason to keep it, or why it has no copy.
	Copy string
	Why  error
}

// String says in words what will become of the run.
func (s Step) String() (words string) {
	switch s.Action {
	case Keep:
		return "keep: " + s.Why.Error()
	case Remove:
		words = "remove: its copy is " + s.Copy
	case Archive:
		words = "archive, then remove"
	case Destroy:
		words = "destroy: no copy was found"
	}
	if s.Hidden {
		words += "; shred its hidden values"
	}
	return words
}

var errNoCopy = errors.New("it has no copy elsewhere: give --archive or --bundles, or --force to destroy it")

// Plan decides what becomes of each chosen run. It changes nothing.
func (p *Pruner) Plan(ctx context.Context, choice runner.Choice) ([]Step, error) {
	if err := p.checkPlaces(ctx); err != nil {
		return nil, err
	}
	candidates, err := runner.Choose(p.Home, choice)
	if err != nil {
		return nil, err
	}
	steps := make([]Step, len(candidates))
	for i, c := range candidates {
		steps[i] = p.decide(ctx, c)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	return steps, nil
}

func (p *Pruner) checkPlaces(ctx context.Context) error {
	if p.Archive != "" {
		if _, err := s3log.OpenStore(ctx, p.Archive); err != nil {
			return fmt.Errorf("--archive: %w", err)
		}
	}
	if p.Bundles == "" {
		return nil
	}
	if info, err := os.Stat(p.Bundles); err != nil || !info.IsDir() {
		return fmt.Errorf("--bundles: %s is not a folder: name the one that holds each run as ID.hoplog", p.Bundles)
	}
	return nil
}

func (p *Pruner) decide(ctx context.Context, c runner.Candidate) Step {
	step := Step{Candidate: c, Action: Keep}
	switch {
	case c.Obstacle != nil:
		step.Why = c.Obstacle
	case p.Unpublished != nil && p.Unpublished(c.Run):
		step.Why = errors.New("its gateway has not yet written its bundle: let the gateway run, and prune again")
	case c.State == record.Sealed && !c.Solo && !p.Force:
		step.Why = errors.New("its reviewer can release it only from this home: to remove it anyway, give --force")
	case c.Abandoned && !p.Force:
		step.Why = errors.New("it was given up, and so has no bundle: to destroy it, give --force")
	}
	if step.Why != nil {
		return step
	}
	step.Copy, step.Why = p.findCopy(ctx, c)
	switch {
	case step.Why == nil:
		step.Action = Remove
	case p.Archive != "":
		step.Action = Archive
		step.Why = nil
	case p.Force:
		step.Action = Destroy
	}
	return step
}

// findCopy returns a whole copy of the run, which it has just read. If the
// pruner names an archive, a copy in another does not count.
func (p *Pruner) findCopy(ctx context.Context, c runner.Candidate) (string, error) {
	why := errNoCopy
	if p.Bundles != "" {
		path, err := p.copyInFolder(c)
		if err == nil {
			return path, nil
		}
		why = err
	}
	r, err := readReceipt(p.Home.RunDir(c.Run))
	if err != nil {
		return "", err
	}
	if r.Head != c.Head || p.Archive != "" && r.Location != strings.TrimRight(p.Archive, "/") {
		return "", why
	}
	store, err := s3log.OpenStore(ctx, r.Location)
	if err == nil {
		err = readBack(ctx, store, r.Bundle.name(c.Run, bundleSuffix), r.Bundle)
	}
	if err != nil {
		return "", fmt.Errorf("its archived copy cannot be read back: %w", err)
	}
	return r.bundleURL(), nil
}

func (p *Pruner) copyInFolder(c runner.Candidate) (string, error) {
	path, err := resolve(filepath.Join(p.Bundles, c.Run.String()+".hoplog"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no bundle of it: write one there with hoplog export", p.Bundles)
	} else if err != nil {
		return "", err
	}
	runs, err := resolve(p.Home.RunsDir())
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(path, runs+string(filepath.Separator)) {
		return "", fmt.Errorf("its bundle is in %s, and would go with the runs: move it out", runs)
	}
	_, head, err := verified(path, p.Trust)
	if err == nil && head != c.Head {
		err = errors.New("it does not end where the run does: write it again with hoplog export")
	}
	if err != nil {
		return "", fmt.Errorf("%s is no whole copy: %w", path, err)
	}
	return path, nil
}

// resolve returns an absolute path with no symbolic link.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Apply carries out a plan, and takes the removed runs out of the search index. It tells done of
// each step that was to remove a run. One that failed has become [Keep], and the others go on.
func (p *Pruner) Apply(ctx context.Context, steps []Step, done func(Step)) (err error) {
	for _, step := range steps {
		if step.Action == Keep || ctx.Err() != nil {
			continue
		}
		if failure := p.take(ctx, &step); failure != nil {
			step.Action = Keep
			step.Why = failure
		}
		done(step)
		// This frees the disk as it goes, since archiving the next run needs room.
		err = errors.Join(err, runner.Erase(p.Home))
	}
	// An earlier prune may have been killed, so these are done even if nothing was removed.
	err = errors.Join(err, runner.Erase(p.Home), search.Sweep(context.WithoutCancel(ctx), p.Home))
	return errors.Join(err, context.Cause(ctx))
}

func (p *Pruner) take(ctx context.Context, step *Step) (err error) {
	if step.Action == Archive {
		step.Copy, err = Put(ctx, p.Recorder, step.Run, p.Archive, false)
		if err != nil {
			return err
		}
	}
	return runner.Remove(p.Home, step.Candidate, step.Copy)
}
