package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// A Job is a run in which one person plays every role.
type Job struct {
	Subject string            // public: it goes into the log
	Rules   string            // such as "events/1"
	Frozen  []journal.Content // all that the rules need to be fixed in advance
	// Out is where the bundle goes: see [Recorder.ExportFile]. If it is empty, none is written.
	Out string
	// Release has the home's own reviewer key release the run once it is sealed.
	Release bool
}

// An Outcome is what became of a [Job].
type Outcome struct {
	Summary
	Path string // of the bundle, if one was written
}

// A FailedError says why a run ended as FAILED.
type FailedError struct {
	Run   record.RunID
	Cause error
}

func (e *FailedError) Error() string { return fmt.Sprintf("run %s FAILED: %v", e.Run, e.Cause) }
func (e *FailedError) Unwrap() error { return e.Cause }

// Record opens, freezes and starts a run, calls work, seals the run and writes
// its bundle. The context of work ends if the journal fails.
//
// If work returns an error, the run ends as FAILED and still gets its bundle;
// the error is then a [*FailedError]. The outcome is nil only if no run was opened.
func (r *Recorder) Record(ctx context.Context, job Job, work func(context.Context, *Run) error) (*Outcome, error) {
	if job.Out != "" {
		if err := CheckOut(job.Out); err != nil {
			return nil, err
		}
	}
	var reviewer *record.Key
	var named []journal.Content
	if job.Release {
		var err error
		reviewer, err = r.Home.Key(home.Reviewer)
		if err != nil {
			return nil, err
		}
		named = append(named, journal.Bytes(record.ContentReviewer, []byte(reviewer.VKey())))
	}
	run, err := r.open(ctx, job.Subject, true, named)
	if err != nil {
		return nil, err
	}
	defer run.Close()

	var failed error
	// Ctrl-C ends the work, not the record of it.
	ending := context.WithoutCancel(ctx)
	defer r.explainDelay(ctx, run.Run())()
	if cause := run.perform(ctx, job, work); cause != nil {
		failed = &FailedError{run.Run(), cause}
		err = run.Fail(ending, cause.Error())
	} else {
		err = run.Seal(ending)
	}
	if failed == nil && err == nil && job.Release {
		err = run.ReleaseAs(ending, reviewer)
	}
	outcome := &Outcome{Summary: run.Summary()}
	if err == nil && job.Out != "" {
		outcome.Path, err = r.ExportFile(ending, run.Run(), job.Out, ExportOptions{})
	}
	if err != nil {
		err = fmt.Errorf("%w\nNothing is lost. Once that is mended: hoplog export %s", err, run.Run())
	}
	return outcome, errors.Join(failed, err)
}

// ReleaseSolo releases a sealed one-person run with the home's own reviewer key.
func (r *Recorder) ReleaseSolo(ctx context.Context, id record.RunID) error {
	run, err := r.Resume(ctx, id)
	if err != nil {
		return err
	}
	defer run.Close()
	if !run.Summary().Solo {
		return errors.New("this run has a reviewer of its own, who alone releases it")
	}
	reviewer, err := r.Home.Key(home.Reviewer)
	if err != nil {
		return err
	}
	return run.ReleaseAs(ctx, reviewer)
}

// explainDelay says why a run has not ended soon after an interruption, until stop is called.
func (r *Recorder) explainDelay(ctx context.Context, id record.RunID) (stop func()) {
	ended := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(2 * time.Second):
			r.notice("The run is being closed. Interrupt again to leave now, and finish later with: " +
				"hoplog export " + id.String())
		}
	})
	return func() { forget(); close(ended) }
}

func (run *Run) perform(ctx context.Context, job Job, work func(context.Context, *Run) error) error {
	ctx, cancel := run.Context(ctx)
	defer cancel()
	err := run.Freeze(ctx, job.Rules, job.Frozen...)
	if err == nil {
		err = run.Start()
	}
	if err == nil {
		err = work(ctx, run)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		// The cause says which signal came, or what happened to the journal.
		return context.Cause(ctx)
	}
	if err == nil {
		return run.Err()
	}
	return err
}

// Context returns a context that also ends when the journal fails, with that as its cause.
func (run *Run) Context(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		select {
		case <-run.Failed():
			cancel(run.Err())
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
