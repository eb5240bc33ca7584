package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"
)

// Append logs entries in order, all or none.
func (f *Folder) Append(ctx context.Context, entries []*tessera.Entry) ([]uint64, error) {
	unlock, err := f.lock(ctx, appendLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := f.appendable(); err != nil {
		return nil, err
	}
	// Tessera's queue flushes when it is full or when a timer fires. A queue of
	// exactly this length, which takes microseconds to start, flushes at once and in one piece.
	// Its futures would never resolve if it stopped early, so ctx cannot stop it.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	posix, err := newDriver(ctx, f.dir)
	if err != nil {
		return nil, err
	}
	add, err := Start(ctx, posix, len(entries), Never)
	if err != nil {
		return nil, err
	}
	return Add(ctx, add, entries)
}

// Ready reports whether Append could work. It keeps repairs out of the folder until Close.
func (f *Folder) Ready(ctx context.Context) error {
	if _, err := newDriver(ctx, f.dir); err != nil {
		return err
	}
	if err := f.share(); err != nil {
		return err
	}
	unlock, err := f.lock(ctx, appendLock)
	if err != nil {
		return err
	}
	defer unlock()
	return f.appendable()
}

// appendable refuses the folders in which Tessera would do harm without an error.
func (f *Folder) appendable() error {
	signed, err := os.ReadFile(f.path(layout.CheckpointPath))
	if err != nil {
		return err
	}
	var published log.Checkpoint
	if _, err := published.Unmarshal(signed); err != nil {
		return fmt.Errorf("%w: its checkpoint cannot be read", ErrDamaged)
	}
	head, err := f.readHead()
	if err != nil {
		return err
	}
	if head.Size < published.Size {
		return Behind(head.Size, published.Size)
	}
	// Without a partial file Tessera takes the full one, and appends to that.
	for _, part := range Edge(head.Size) {
		if _, err := os.Stat(f.path(part.Path())); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: %s is missing", ErrDamaged, part.Path())
		}
	}
	// Tessera panics if it cannot open its lock.
	lock, err := os.OpenFile(f.path(treeState+".lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	return lock.Close()
}
