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
	head, err := f.appendable()
	if err != nil {
		return nil, err
	}
	if err := f.removeStaleTiles(head.Size); err != nil {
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
	_, err = f.appendable()
	return err
}

// removeStaleTiles removes a full tile that an unfinished append left just past the head. At a
// tile's boundary Tessera would start from that file, and write a partial tile with all 256 hashes.
func (f *Folder) removeStaleTiles(size uint64) error {
	for level, hashes := uint64(0), size; ; level, hashes = level+1, hashes/layout.TileWidth {
		if hashes%layout.TileWidth == 0 {
			err := os.Remove(f.path(layout.TilePath(level, hashes/layout.TileWidth, 0)))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if hashes == 0 {
			return nil
		}
	}
}

// appendable returns the head. It refuses the folders in which Tessera would do harm without an error.
func (f *Folder) appendable() (head Head, err error) {
	signed, err := os.ReadFile(f.path(layout.CheckpointPath))
	if err != nil {
		return head, err
	}
	var published log.Checkpoint
	if _, err := published.Unmarshal(signed); err != nil {
		return head, fmt.Errorf("%w: its checkpoint cannot be read", ErrDamaged)
	}
	head, err = f.readHead()
	if err != nil {
		return head, err
	}
	if head.Size < published.Size {
		return head, Behind(head.Size, published.Size)
	}
	// Without a partial file Tessera takes the full one, and appends to that.
	for _, part := range Edge(head.Size) {
		if _, err := os.Stat(f.path(part.Path())); errors.Is(err, fs.ErrNotExist) {
			return head, fmt.Errorf("%w: %s is missing", ErrDamaged, part.Path())
		}
	}
	// Tessera panics if it cannot open its lock.
	lock, err := os.OpenFile(f.path(treeState+".lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return head, err
	}
	return head, lock.Close()
}
