// Package storage runs a Tessera storage driver as a sequencer and a writer of
// tiles, and nothing else. Call [NewFolder] for a log in a folder, or [Start]
// and then [Add] for another driver.
//
// The server signs and publishes checkpoints itself, and removes old partial
// tiles itself. Tessera would publish ten times a second at most, could not
// start a log while its witnesses are away, would tell only klog why it
// cannot publish, and collects partial tiles more slowly than they are made.
package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/transparency-dev/tessera"
	"k8s.io/klog/v2"
)

// SilenceTessera mutes the process-wide klog, through which Tessera would write to the user's terminal.
var SilenceTessera = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Never is an interval that does not pass, even when counted from 1970.
const Never = 200 * 365 * 24 * time.Hour

// maxUnintegrated bounds the entries that have an index but are in no tile yet.
// The S3 driver must write them all within ten seconds, or it starts over.
const maxUnintegrated = 1 << 15

// A Head is how far a log's storage has come, published or not.
type Head struct {
	Size uint64   // entries that are in the tiles
	Root [32]byte // of those entries
	Next uint64   // entries that have an index; never less than Size
}

// EmptyHead is the head of a new log.
var EmptyHead = Head{Root: sha256.Sum256(nil)}

// ErrDamaged marks storage whose parts do not belong together.
var ErrDamaged = errors.New("damaged or half restored")

// Start returns a function that queues entries, until ctx ends. They are
// written when size of them wait, or the first has waited for age.
//
// It calls the driver rather than tessera.NewAppender, which adds a trace span
// and three metrics to each entry, and polls the storage ten times a second.
func Start(ctx context.Context, d tessera.Driver, size int, age time.Duration) (tessera.AddFn, error) {
	opts := tessera.NewAppendOptions().
		WithBatching(uint(size), age).
		WithPushback(maxUnintegrated).
		WithCheckpointSigner(noKey{}).
		WithCheckpointInterval(Never).
		WithGarbageCollectionInterval(0)
	appender, _, err := d.(interface {
		Appender(context.Context, *tessera.AppendOptions) (*tessera.Appender, tessera.LogReader, error)
	}).Appender(ctx, opts)
	if err != nil {
		return nil, err
	}
	return appender.Add, nil
}

// Add logs entries and returns their indexes once they are durable.
func Add(ctx context.Context, add tessera.AddFn, entries []*tessera.Entry) ([]uint64, error) {
	futures := make([]tessera.IndexFuture, len(entries))
	for i, entry := range entries {
		futures[i] = add(ctx, entry)
	}
	indexes := make([]uint64, len(entries))
	var failure error
	for i, future := range futures {
		index, err := future()
		indexes[i] = index.Index
		// When its timer splits a batch, Tessera's queue can let one part overtake another.
		if err == nil && i > 0 && indexes[i] <= indexes[i-1] {
			err = fmt.Errorf("entry %d was logged after entry %d", indexes[i], indexes[i-1])
		}
		if failure == nil {
			failure = err
		}
	}
	return indexes, failure
}

// noKey stands where Tessera wants a signer, so that it cannot publish.
type noKey struct{}

func (noKey) Name() string                { return "none" }
func (noKey) KeyHash() uint32             { return 0 }
func (noKey) Sign([]byte) ([]byte, error) { return nil, errors.New("the checkpoint has gone missing") }

// Behind returns the error for storage that has lost published entries.
func Behind(size, published uint64) error {
	return fmt.Errorf("%w: it holds %d entries, but has published a checkpoint of %d", ErrDamaged, size, published)
}
