package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules"
)

const (
	crashReason = "the recorder stopped before the run ended; " +
		"any action with no recorded result has an unknown outcome"
	upgradeReason = "the run was frozen under rules that this hoplog no longer records"
	abandonReason = "the operator gave the run up; any action with no recorded result has an unknown outcome"

	// abandonedName is in the folder of a run that was given up with no ending in the log.
	abandonedName = "abandoned"
)

// ErrCopied refuses to end a run from a copy of its home. If the original ends
// it too, the log holds two endings, and that is a fault for ever.
var ErrCopied = errors.New("this home is a copy or a restored backup, and the original may still be recording the run")

// orphaned reports whether an unlocked run can never go on. Its sandboxes are
// gone if it was RUNNING, and nobody else has a part in a one-person run.
func (s *Summary) orphaned() bool {
	return !record.Ended(s.State) && (s.State == record.Running || s.Solo || rules.Superseded(s.Rules))
}

// unsettled returns the runs in this log that a crash left: no process has them
// open, and they are not wholly in a checkpoint or can never go on.
func (r *Recorder) unsettled() ([]record.RunID, error) {
	ids, err := unfinishedRuns(r.Home)
	var unsettled []record.RunID
	for _, id := range ids {
		dir := r.Home.RunDir(id)
		if journal.Live(dir) {
			continue
		}
		if exists(filepath.Join(dir, summaryName)) {
			markFinished(r.Home, id) // tried again at the next start
			continue
		}
		summary, err := Summarize(r.Home, id)
		shipped, _ := journal.Shipped(dir)
		waiting := err == nil && shipped == summary.Hops && !summary.orphaned() && !record.Ended(summary.State)
		if neverBegan(err) {
			forgetIfStale(r.Home, id)
		} else if !waiting {
			unsettled = append(unsettled, id)
		}
	}
	return unsettled, err
}

// recoverRuns settles the runs that a crash left, once. While the log is not
// ready it does nothing, so that a command waits for the log only once. It
// reports a run that it cannot settle, and goes on: one damaged journal must
// not stop every later run.
func (r *Recorder) recoverRuns(ctx context.Context) error {
	r.recovering.Lock()
	defer r.recovering.Unlock()
	if r.recovered {
		return nil
	}
	ids, err := r.unsettled()
	if err != nil {
		return err
	}
	if len(ids) > 0 && r.ready(ctx) != nil {
		return context.Cause(ctx)
	}
	r.recovered = true
	for _, id := range ids {
		ours, _ := r.Log.Origin(ctx) // known since the log was ready
		if theirs, err := journal.OriginOf(r.Home.RunDir(id)); err == nil && theirs != ours {
			continue
		}
		err := r.recoverRun(ctx, id)
		if err != nil && !errors.Is(err, journal.ErrLocked) && ctx.Err() == nil {
			r.notice(fmt.Sprintf("An interrupted run could not be settled: %v. To give it up: hoplog abandon %s", err, id))
		}
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			// The log or its witnesses are away, and each further run would wait as long.
			break
		}
	}
	return context.Cause(ctx)
}

func (r *Recorder) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(r.journal.Wait, probeWait))
	defer cancel()
	return r.Log.Ready(ctx)
}

func (r *Recorder) recoverRun(ctx context.Context, id record.RunID) error {
	run, err := r.Resume(ctx, id)
	if err != nil {
		return err
	}
	defer run.Close()
	summary := run.Summary()
	if record.Ended(summary.State) {
		return run.settleEnding(ctx)
	}
	if !summary.orphaned() {
		return nil
	}
	reason := crashReason
	if summary.State == record.Frozen && !summary.Solo {
		reason = upgradeReason
	}
	if err := run.Fail(ctx, reason); err != nil {
		return err
	}
	r.notice(fmt.Sprintf("Run %s was interrupted, and is now FAILED. For its bundle: hoplog export %[1]s", id))
	return nil
}

// End ends as FAILED a run that no process has open, and waits until a
// checkpoint holds that. In a copy of a home it gives [ErrCopied], unless the
// caller vouches that the original is gone.
func End(ctx context.Context, config Config, id record.RunID, originalGone bool) error {
	r, err := attach(ctx, config)
	if err != nil {
		return err
	}
	defer r.Close()
	dir := r.Home.RunDir(id)
	if exists(filepath.Join(dir, summaryName)) {
		return nil
	}
	if !originalGone && journal.Copied(dir) {
		return ErrCopied
	}
	run, err := r.resume(ctx, id)
	if err != nil {
		return err
	}
	defer run.Close()
	if record.Ended(run.State()) {
		return run.settleEnding(ctx)
	}
	return run.Fail(ctx, abandonReason)
}

// Abandon stops a home from trying to settle a run. It logs nothing, and keeps the run's files.
func Abandon(h *home.Home, id record.RunID) error {
	if journal.Live(h.RunDir(id)) {
		return journal.ErrLocked
	}
	if err := os.WriteFile(filepath.Join(h.RunDir(id), abandonedName), nil, 0o600); err != nil {
		return err
	}
	return markFinished(h, id)
}
