package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
)

// retryPause is the time between two attempts, unless the log asks for another.
const retryPause = 100 * time.Millisecond

// retry calls attempt until it succeeds, is refused, or ctx ends. It gives
// each new reason to the notice, and the last one in its error.
func retry[T any](ctx context.Context, c *Client, what string, attempt func() (T, error)) (T, error) {
	reason := fmt.Errorf("%s has not answered", c.where)
	for {
		result, err := attempt()
		// Nothing changes in a folder for being waited on.
		if err == nil || errors.Is(err, ErrRefused) || errors.Is(err, fs.ErrNotExist) || c.url == "" {
			return result, err
		}
		if ctx.Err() == nil && err.Error() != reason.Error() {
			reason = err
			c.notice(reason.Error())
		}
		select {
		case <-time.After(Pause(err, retryPause)):
		case <-ctx.Done():
			return result, fmt.Errorf("gave up waiting for %s (%w): %w", what, context.Cause(ctx), reason)
		}
	}
}

// Pause returns how long to wait after an error: as long as a busy log asked, and at least usual.
func Pause(err error, usual time.Duration) time.Duration {
	if busy, ok := errors.AsType[*BusyError](err); ok {
		return max(busy.RetryAfter, usual)
	}
	return usual
}

// Await returns a checkpoint that covers index and meets the quorum. It keeps
// trying until ctx ends, and its error then says what it was waiting for.
func (c *Client) Await(ctx context.Context, index uint64) (*trust.Checkpoint, error) {
	return retry(ctx, c, "a checkpoint", func() (*trust.Checkpoint, error) { return c.covering(ctx, index) })
}

func (c *Client) covering(ctx context.Context, index uint64) (*trust.Checkpoint, error) {
	cp, err := c.checkpointAt(ctx, fmt.Sprintf("await/%d", index))
	if errors.Is(err, fs.ErrNotExist) {
		// A folder or a static copy cannot wait, but it has a checkpoint.
		cp, err = c.Checkpoint(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case cp.Size <= index:
		return nil, fmt.Errorf("%s has not published entry %d", c.where, index)
	case !cp.Quorum:
		return nil, c.lesserQuorum()
	}
	return cp, nil
}

func (c *Client) lesserQuorum() error {
	return fmt.Errorf("%s publishes without the witnesses that your trust file requires: "+
		"give the log the same quorum", c.where)
}

// Latest is [Client.Checkpoint], but keeps trying until ctx ends.
func (c *Client) Latest(ctx context.Context) (*trust.Checkpoint, error) {
	return retry(ctx, c, "the log", func() (*trust.Checkpoint, error) { return c.Checkpoint(ctx) })
}

// A Status is the log's own word on whether runs can go on. Nothing in it is authenticated.
type Status struct {
	Origin    string `json:"origin"`
	Size      uint64 `json:"size"`      // entries that have an index
	Published uint64 `json:"published"` // entries that the checkpoint covers
	// Blocked says why no run can start or end now. It is empty if they can.
	Blocked string `json:"blocked"`
	// Diverged is set if a witness has cosigned entries that the log lacks. Waiting does not mend that.
	Diverged  bool            `json:"diverged"`
	Witnesses []WitnessStatus `json:"witnesses"` // those that have a URL
}

// A WitnessStatus is what a log knows of one witness.
type WitnessStatus struct {
	Name string `json:"name"`
	Lag  uint64 `json:"lag"` // entries that it has not cosigned
	// Away says why it did not cosign when last asked, and reads on from its name. It is empty if it did.
	Away string `json:"away"`
}

// Status has the log ask its witnesses, and returns what it found within about
// two seconds. A folder or a static copy has no status, and gives [fs.ErrNotExist].
func (c *Client) Status(ctx context.Context) (*Status, error) {
	data, err := c.Read(ctx, "status")
	if err != nil {
		return nil, err
	}
	status := new(Status)
	if err := json.Unmarshal(data, status); err != nil {
		return nil, fmt.Errorf("the status of %s is %w: is that the address of a hoplog log?", c.where, ErrRefused)
	}
	return status, nil
}

// Ready reports whether a run that started now would get its checkpoints. It makes one attempt.
func (c *Client) Ready(ctx context.Context) error {
	status, err := c.Status(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case status.Diverged:
		return fmt.Errorf("%s %w: %s", c.where, ErrRefused, text.Short(status.Blocked, maxReason))
	case status.Blocked != "":
		return fmt.Errorf("%s says: %s", c.where, text.Short(status.Blocked, maxReason))
	}
	cp, err := c.Checkpoint(ctx)
	if err == nil && !cp.Quorum {
		return c.lesserQuorum()
	}
	return err
}

// AwaitReady tries [Client.Ready] until ctx ends.
func (c *Client) AwaitReady(ctx context.Context) error {
	_, err := retry(ctx, c, "the log", func() (struct{}, error) { return struct{}{}, c.Ready(ctx) })
	return err
}

// readPatiently is [Client.Read], tried again for as long as [WithWait] allows.
func (c *Client) readPatiently(ctx context.Context, path string) ([]byte, error) {
	if c.wait == 0 {
		return c.Read(ctx, path)
	}
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	return retry(ctx, c, path, func() ([]byte, error) { return c.Read(ctx, path) })
}
