package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/trust"
)

// A Report describes a storage in which [Check] found nothing wrong.
type Report struct {
	Origin    string `json:"origin"`
	Size      uint64 `json:"size"`      // entries checked
	Published uint64 `json:"published"` // of those, the ones that the checkpoint covers
	Quorum    bool   `json:"quorum"`    // whether the checkpoint has its cosignatures
}

// Check reads every entry and tile of a storage, published or not, and checks
// them against each other and the checkpoint. It needs no key, and the log may
// be running. Damage gives [ErrDamaged].
func Check(ctx context.Context, storage Storage, policy *trust.Policy) (*Report, error) {
	report, err := check(ctx, storage, policy)
	return report, explain(storage, err)
}

func check(ctx context.Context, store Storage, policy *trust.Policy) (*Report, error) {
	published, err := stored(ctx, store, policy)
	if err != nil {
		return nil, err
	}
	head, tree, err := grown(ctx, store, published)
	if err != nil {
		return nil, err
	}
	for _, file := range storage.Edge(head.Size) {
		if _, err := store.Read(ctx, file.Path()); err != nil {
			// A running log may have filled the tile in the meantime.
			if now, _ := store.Head(ctx); now.Size <= head.Size {
				return nil, damaged(err)
			}
		}
	}
	if err := readAll(ctx, tree, head.Size); err != nil {
		return nil, err
	}
	return &Report{published.Origin, head.Size, published.Size, published.Quorum}, nil
}

// stored returns the checkpoint of a log that should exist.
func stored(ctx context.Context, storage Storage, policy *trust.Policy) (*trust.Checkpoint, error) {
	signed, err := storage.Read(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		if head, err := storage.Head(ctx); err == nil && head.Next == 0 {
			return nil, errors.New("there is no log here")
		}
	}
	if err != nil {
		return nil, damaged(err)
	}
	return openStored(policy, signed)
}

// readAll reads every entry, and so authenticates every tile.
func readAll(ctx context.Context, tree *client.Tree, size uint64) error {
	return damaged(tree.Entries(ctx, 0, size, func(uint64, []byte) error { return ctx.Err() }))
}

// Repair makes a log's folder fit to run when its tiles are sound but Tessera's
// state is lost or wrong, as in a mirror. The log must be stopped.
//
// Without that state only the checkpoint says which entries are real. If the
// folder holds more, Repair refuses unless it may discard them.
func Repair(ctx context.Context, dir string, policy *trust.Policy, discard bool) error {
	store := storage.NewFolder(dir)
	published, err := stored(ctx, store, policy)
	if err != nil {
		return fmt.Errorf("cannot repair %s: %w", dir, err)
	}
	head, tree, err := grown(ctx, store, published)
	if err == nil {
		err = readAll(ctx, tree, head.Size)
	}
	if errors.Is(err, ErrDamaged) {
		head = storage.Head{Size: published.Size, Root: published.Root}
		err = readAll(ctx, client.NewTree(store.Read, head.Size, head.Root), head.Size)
		if err == nil && !discard && holdsMore(ctx, store, head.Size) {
			return fmt.Errorf("%s is %w: it holds entries past its checkpoint of %d. If a newer checkpoint exists, "+
				"as at a witness, put it in the folder and repair again. If none does, add --discard-unpublished",
				dir, ErrDamaged, head.Size)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot repair %s, which needs a backup or a mirror: %w", dir, err)
	}
	for _, file := range storage.Edge(head.Size) {
		if err := restorePartial(ctx, store, file); err != nil {
			return err
		}
	}
	return store.SetHead(ctx, head.Size, head.Root)
}

// holdsMore reports whether an entry bundle goes past size.
func holdsMore(ctx context.Context, storage Storage, size uint64) bool {
	for width := size%layout.TileWidth + 1; width <= layout.TileWidth; width++ {
		// The last width, 256, is written as 0.
		if _, err := storage.Read(ctx, layout.EntriesPath(size/layout.TileWidth, uint8(width))); err == nil {
			return true
		}
	}
	return false
}

// restorePartial cuts a missing partial file from the full one, which has been checked in its place.
func restorePartial(ctx context.Context, storage Storage, file storage.Tile) error {
	if _, err := storage.Read(ctx, file.Path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	full, err := storage.Read(ctx, file.Full().Path())
	if err != nil {
		return err
	}
	part, _ := file.Cut(full)
	return storage.Write(ctx, file.Path(), part)
}
