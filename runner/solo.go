package runner

import (
	"context"

	"example.com/hoplog/log/record"
)

// OpenSolo is [Recorder.Open] for a run whose steps the caller takes alone, one by
// one. If the caller dies, the run can never go on, and the next start ends it as FAILED.
func (r *Recorder) OpenSolo(ctx context.Context, subject string) (*Run, error) {
	return r.open(ctx, subject, true, nil)
}

// Settle returns once a run that no process has open is ended and wholly in the log.
// One that a crash or a full disk left unfinished ends as FAILED.
func (r *Recorder) Settle(ctx context.Context, id record.RunID) error {
	_, _, err := r.shippedRun(ctx, id)
	return err
}
