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

// readAll reads every entry, and so authenticates every tile.
func readAll(ctx context.Context, tree *client.Tree, size uint64) error {
	return damaged(tree.Entries(ctx, 0, size, func(uint64, []byte) error { return ctx.Err() }))
}

// Repair makes a log's folder fit to run when its tiles are sound but Tessera's
// state is lost or wrong, as in a mirror. It refuses a log that is running.
//
// Without that state only the checkpoint says which entries are real. If the
// folder holds more, Repair refuses unless it may discard them.
func Repair(ctx context.Context, dir string, policy *trust.Policy, discard bool) error {
	store := storage.NewFolder(dir, nil)
	defer store.Close()
	if err := store.Reserve(); err != nil {
		return err
	}
	return repair(ctx, store, policy, discard)
}

func repair(ctx context.Context, store *storage.Folder, policy *trust.Policy, discard bool) error {
	dir := store.String()
	published, err := stored(ctx, store, policy)
	if err != nil {
		return fmt.Errorf("cannot repair %s: %w", dir, err)
	}
	head, stateLost, err := soundHead(ctx, store, published)
	if err != nil {
		return fmt.Errorf("cannot repair %s, which needs a backup or a mirror: %w", dir, err)
	}
	if stateLost && !discard && holdsMore(ctx, store, head.Size) {
		return fmt.Errorf("%s is %w: it holds entries past its checkpoint of %d. Restore them with "+
			"hoplog log refill or, if no recorder or witness has seen them, add --discard-unpublished",
			dir, ErrDamaged, head.Size)
	}
	for _, file := range storage.Edge(head.Size) {
		if err := restorePartial(ctx, store, file); err != nil {
			return err
		}
	}
	return store.SetHead(ctx, head.Size, head.Root)
}

// soundHead reads every entry up to the storage's head. If the state is lost or
// wrong, it does that up to the published checkpoint, and returns that as the head.
func soundHead(
	ctx context.Context, store Storage, published *trust.Checkpoint,
) (head storage.Head, stateLost bool, err error) {
	head, tree, err := grown(ctx, store, published)
	if err == nil {
		err = readAll(ctx, tree, head.Size)
	}
	if !errors.Is(err, ErrDamaged) {
		return head, false, err
	}
	head = storage.Head{Size: published.Size, Root: published.Root}
	return head, true, readAll(ctx, client.NewTree(store.Read, head.Size, head.Root), head.Size)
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
