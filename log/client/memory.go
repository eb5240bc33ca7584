package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/trust"
)

// ErrOtherHistory marks a log that does not extend a checkpoint that it showed before.
var ErrOtherHistory = errors.New("it does not extend the newest checkpoint that this home has seen")

// A Memory keeps the newest checkpoint seen from each log. Other processes may share it.
type Memory interface {
	// Newest returns nil for a log that was never seen.
	Newest(origin string) (*trust.Checkpoint, error)
	Remember(cp *trust.Checkpoint) error
}

// holdToMemory refuses cp unless it is in one history with the newest
// checkpoint seen, and remembers the larger of the two.
func (c *Client) holdToMemory(ctx context.Context, cp *trust.Checkpoint) error {
	known, err := c.memory.Newest(cp.Origin)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if known == nil {
		return c.memory.Remember(cp)
	}
	if known.Size == cp.Size && known.Root == cp.Root {
		return nil
	}
	latest := cp
	if cp.Size < known.Size {
		// Another process may have seen a larger one since cp was sent.
		latest, err = c.fetchCheckpoint(ctx, layout.CheckpointPath)
		if err != nil {
			return err
		}
	}
	if latest.Size < known.Size {
		return c.otherHistory(fmt.Sprintf("it has %d entries, and had %d", latest.Size, known.Size))
	}
	tree := NewTree(c.Read, latest.Size, latest.Root)
	for _, earlier := range []*trust.Checkpoint{known, cp} {
		if earlier == latest {
			continue
		}
		hashes, err := tree.Range(ctx, 0, earlier.Size)
		if err != nil {
			return err
		}
		if fold(hashes) != earlier.Root {
			return c.otherHistory(fmt.Sprintf("its first %d entries have changed", earlier.Size))
		}
	}
	if latest.Size == known.Size {
		return nil
	}
	return c.memory.Remember(latest)
}

func (c *Client) otherHistory(how string) error {
	return fmt.Errorf("%s is %w: %w: %s. If it was restored from an older backup or created again, "+
		"its operator must stop it and run hoplog log refill", c.where, ErrRefused, ErrOtherHistory, how)
}
