package client

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"

	"example.com/hoplog/log/record"
)

// MaxBatch bounds the leaves in one call of [Client.Append]. Every batch costs
// the log some ten disk flushes, so a sender with a backlog sends full ones.
const MaxBatch = record.MaxBatch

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
