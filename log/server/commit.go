package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/transparency-dev/tessera"

	"example.com/hoplog/log/record"
)

var errClosed = errors.New("the log is shutting down")

// maxGroup bounds one write to the storage, and so the wait of whoever comes next.
const maxGroup = record.MaxBatch

// A committer writes together the batches that arrived during the last write.
// It alone calls the storage's Append, so a request can give up without harm to the others.
type committer struct {
	storage Storage
	logger  *slog.Logger
	writing sync.WaitGroup

	mu      sync.Mutex
	queue   []*batch
	running bool
	state   commitStatus
}

type commitStatus struct {
	next     uint64 // one past the last index that this server gave out
	leaves   uint64 // logged by this server
	closed   bool
	err      error // of the last write
	failedAt time.Time
	beganAt  time.Time // of the write under way; zero if there is none
}

type batch struct {
	entries []*tessera.Entry
	indexes []uint64
	err     error
	done    chan struct{}
}

func newCommitter(storage Storage, logger *slog.Logger) *committer {
	return &committer{storage: storage, logger: logger}
}

func (c *committer) commit(ctx context.Context, entries []*tessera.Entry) ([]uint64, error) {
	b := &batch{entries: entries, done: make(chan struct{})}
	c.mu.Lock()
	if c.state.closed {
		c.mu.Unlock()
		return nil, errClosed
	}
	c.queue = append(c.queue, b)
	if !c.running {
		c.running = true
		c.writing.Go(c.write)
	}
	c.mu.Unlock()

	select {
	case <-b.done:
		return b.indexes, b.err
	case <-ctx.Done():
	}
	// A batch that is still queued leaves with its request, or abandoned ones could fill the memory.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = slices.DeleteFunc(c.queue, func(queued *batch) bool { return queued == b })
	return nil, ctx.Err()
}

func (c *committer) write() {
	for {
		group, entries := c.take()
		if len(group) == 0 {
			return
		}
		indexes, err := c.storage.Append(context.Background(), entries)
		c.note(indexes, err)
		for _, b := range group {
			b.err = err
			if err == nil {
				b.indexes = indexes[:len(b.entries)]
				indexes = indexes[len(b.entries):]
			}
			close(b.done)
		}
	}
}

// take empties the front of the queue. If it returns nothing, the writer must end.
func (c *committer) take() (group []*batch, entries []*tessera.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.queue {
		if len(entries)+len(b.entries) > maxGroup {
			break
		}
		group = append(group, b)
		entries = append(entries, b.entries...)
	}
	c.queue = slices.Delete(c.queue, 0, len(group))
	c.running = len(group) > 0
	c.state.beganAt = time.Time{}
	if c.running {
		c.state.beganAt = time.Now()
	}
	return group, entries
}

func (c *committer) note(indexes []uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, tessera.ErrPushback):
		return
	case err != nil && c.state.err == nil:
		c.logger.Error("cannot append", "reason", err)
	case err == nil && c.state.err != nil:
		c.logger.Info("appending again")
	}
	c.state.err = err
	if err != nil {
		c.state.failedAt = time.Now()
		return
	}
	c.state.next = indexes[len(indexes)-1] + 1
	c.state.leaves += uint64(len(indexes))
}

func (c *committer) status() commitStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

func (c *committer) close(ctx context.Context) error {
	c.mu.Lock()
	c.state.closed = true
	idle := !c.running
	c.mu.Unlock()
	if idle {
		return nil
	}
	drained := make(chan struct{})
	go func() {
		c.writing.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("batches were still being written: %w", ctx.Err())
	}
}
