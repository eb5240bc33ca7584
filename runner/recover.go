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
)

const crashReason = "the recorder stopped before the run ended; any action with no recorded result has an unknown outcome"

// Abandoned returns the runs of a home that a crash left: no process has them
// open, and they are unshipped or can never go on. [Connect] settles them.
func Abandoned(h *home.Home) ([]record.RunID, error) {
	ids, err := runIDs(h)
	var abandoned []record.RunID
	for _, id := range ids {
		dir := h.RunDir(id)
		if _, err := os.Stat(filepath.Join(dir, summaryName)); err == nil || journal.Live(dir) {
			continue
		}
		summary, err := Summarize(h, id)
		shipped, _ := journal.Shipped(dir)
		waiting := err == nil && shipped == summary.Hops && !summary.orphaned() && !record.Ended(summary.State)
		if !waiting && !neverBegan(err) {
			abandoned = append(abandoned, id)
		}
	}
	return abandoned, err
}

// orphaned reports whether an unlocked run can never go on. Its sandboxes are
// gone if it was RUNNING, and nobody else has a part in a one-person run.
func (s *Summary) orphaned() bool {
	return s.State == record.Running || s.Solo && !record.Ended(s.State)
}

// recoverRuns reports a run that it cannot settle, and goes on: one damaged
// journal must not stop every later run.
func (r *Recorder) recoverRuns(ctx context.Context) error {
	ids, err := Abandoned(r.Home)
	if err != nil || len(ids) == 0 {
		return err
	}
	origin, err := r.Log.Origin(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if theirs, err := journal.OriginOf(r.Home.RunDir(id)); err == nil && theirs != origin {
			continue
		}
		err := r.recoverRun(ctx, id)
		if err != nil && !errors.Is(err, journal.ErrLocked) {
			r.notice(fmt.Sprintf("An interrupted run could not be settled: %v", err))
		}
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			// The log or its witnesses are away, and each further run would wait as long.
			break
		}
	}
	return context.Cause(ctx)
}

func (r *Recorder) recoverRun(ctx context.Context, id record.RunID) error {
	run, err := r.Resume(ctx, id)
	if err != nil {
		return err
	}
	defer run.Close()
	switch summary := run.Summary(); {
	case summary.orphaned():
		if err := run.Fail(ctx, crashReason); err != nil {
			return err
		}
		r.notice(fmt.Sprintf("Run %s was interrupted, and is now FAILED. For its bundle: hoplog export %[1]s", id))
	case record.Ended(summary.State):
		return run.settleEnding(ctx)
	}
	return nil
}
