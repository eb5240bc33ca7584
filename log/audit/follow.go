package audit

import (
	"context"
	"time"
)

// Follow checks the log at every interval. It passes news the first report,
// and after that what has changed. A check that could not be made goes to
// trouble, once for each new reason, and is tried again.
//
// It returns the last whole report when ctx ends or the log is refused. It
// returns an error if the first check cannot be made, or if news fails.
func (a *Auditor) Follow(
	ctx context.Context, interval time.Duration, news func(*Report) error, trouble func(error),
) (*Report, error) {
	last, err := a.Check(ctx)
	if err == nil {
		err = news(last)
	}
	for reason := ""; err == nil && !last.Refused; {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return last, nil
		}
		next, failure := a.Check(ctx)
		if failure != nil {
			if ctx.Err() == nil && failure.Error() != reason {
				trouble(failure)
			}
			reason = failure.Error()
			continue
		}
		change := next.Since(last)
		if next.Size != last.Size || next.Verdict != last.Verdict || len(change.Faults) > 0 {
			err = news(change)
		}
		last = next
		reason = ""
	}
	return last, err
}
