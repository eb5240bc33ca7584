package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// MaxBatch bounds the leaves in one call of [Client.Append]. Every batch costs
// the log some ten disk flushes, so a sender with a backlog sends full ones.
const MaxBatch = record.MaxBatch

// awaitPause is the time between two attempts of Await.
const awaitPause = 100 * time.Millisecond

// Append sends leaves as one signed batch, and returns their rising indexes
// once they are durable. It makes one attempt. After an error the leaves may
// still have been logged; sending them again is safe.
func (c *Client) Append(ctx context.Context, signer record.Signer, leaves [][]byte) ([]uint64, error) {
	origin, err := c.Origin(ctx)
	if err != nil {
		return nil, err
	}
	batch, err := record.SignBatch(signer, origin, leaves)
	if err != nil {
		return nil, fmt.Errorf("the batch is %w: %w", ErrRefused, err)
	}
	answer, err := c.call(ctx, http.MethodPost, "batch", batch)
	if err != nil {
		return nil, err
	}
	indexes, ok := parseIndexes(string(answer), len(leaves))
	if !ok {
		return nil, fmt.Errorf("%s did not answer %d leaves with as many rising indexes", c.where, len(leaves))
	}
	return indexes, nil
}

// parseIndexes reads lines of "FIRST COUNT".
func parseIndexes(answer string, want int) ([]uint64, bool) {
	indexes := make([]uint64, 0, want)
	var next uint64
	for line := range strings.Lines(answer) {
		var first, count uint64
		_, err := fmt.Sscanf(line, "%d %d\n", &first, &count)
		if err != nil || first < next || first > math.MaxInt64 || count > uint64(want-len(indexes)) {
			return nil, false
		}
		for next = first; next < first+count; next++ {
			indexes = append(indexes, next)
		}
	}
	return indexes, len(indexes) == want
}

// Await returns a checkpoint that covers index and meets the quorum. It keeps
// trying until ctx ends, and its error then says what it was waiting for.
func (c *Client) Await(ctx context.Context, index uint64) (*trust.Checkpoint, error) {
	reason := fmt.Errorf("%s has not answered", c.where)
	for {
		cp, err := c.covering(ctx, index)
		if err == nil || errors.Is(err, ErrRefused) {
			return cp, err
		}
		if ctx.Err() == nil && err.Error() != reason.Error() {
			reason = err
			if c.notice != nil {
				c.notice(reason.Error())
			}
		}
		pause := awaitPause
		if busy, ok := errors.AsType[*BusyError](err); ok {
			pause = busy.RetryAfter
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("gave up waiting for a checkpoint (%w): %w", context.Cause(ctx), reason)
		}
	}
}

func (c *Client) covering(ctx context.Context, index uint64) (*trust.Checkpoint, error) {
	signed, err := c.Read(ctx, fmt.Sprintf("await/%d", index))
	if errors.Is(err, fs.ErrNotExist) {
		// A folder or a static copy cannot wait, but it has a checkpoint.
		signed, err = c.Read(ctx, "checkpoint")
	}
	if err != nil {
		return nil, err
	}
	cp, err := c.open(signed)
	switch {
	case err != nil:
		return nil, err
	case cp.Size <= index:
		return nil, fmt.Errorf("%s has not published entry %d", c.where, index)
	case !cp.Quorum:
		return nil, fmt.Errorf("%s publishes without the witnesses that your trust file requires: "+
			"give the log the same quorum", c.where)
	}
	return cp, nil
}
