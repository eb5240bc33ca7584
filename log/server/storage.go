package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// A Storage holds one log, behind one of Tessera's drivers. Get one from
// [Folder], or from package s3log.
type Storage interface {
	// Ready reports whether Append could work.
	Ready(ctx context.Context) error
	// Append logs entries in order, and returns their indexes once they are durable.
	Append(ctx context.Context, entries []*tessera.Entry) ([]uint64, error)
	// Head returns how far the log durably goes.
	Head(ctx context.Context) (storage.Head, error)
	// Lock excludes every other publisher.
	Lock(ctx context.Context) (unlock func(), err error)

	// Read gives [fs.ErrNotExist] for a file that is missing.
	Read(ctx context.Context, path string) ([]byte, error)
	Write(ctx context.Context, path string, data []byte) error
	RemoveAll(ctx context.Context, dir string) error

	Close() error
	fmt.Stringer
}

// Folder returns the storage in a folder of a local file system.
func Folder(dir string) Storage { return storage.NewFolder(dir) }

// ErrDamaged marks a storage whose parts do not belong together.
var ErrDamaged = storage.ErrDamaged

// start makes the log if it is new, checks the tree's right edge, and returns the published checkpoint.
func start(ctx context.Context, storage Storage, key *record.Key, policy *trust.Policy) (*trust.Checkpoint, error) {
	signed, err := storage.Read(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		signed, err = create(ctx, storage, key)
	}
	if err != nil {
		return nil, explain(storage, err)
	}
	published, err := openStored(policy, signed)
	if err != nil {
		return nil, explain(storage, err)
	}
	if published.Origin != record.KeyName(key.VKey()) {
		return nil, fmt.Errorf("%s holds the log %s, and this key is for %s: give each log its own storage",
			storage, published.Origin, record.KeyName(key.VKey()))
	}
	head, tree, err := grown(ctx, storage, published)
	if err == nil && head.Size > 0 {
		// The next append copies the last entries into a new bundle.
		err = damaged(tree.Entries(ctx, head.Size-1, head.Size, func(uint64, []byte) error { return nil }))
	}
	if err == nil {
		err = storage.Ready(ctx)
	}
	return published, explain(storage, err)
}

// create publishes the empty tree. It asks no witness, so a log can start while they are away.
func create(ctx context.Context, storage Storage, key *record.Key) ([]byte, error) {
	unlock, err := storage.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if signed, err := storage.Read(ctx, layout.CheckpointPath); !errors.Is(err, fs.ErrNotExist) {
		return signed, err
	}
	head, err := storage.Head(ctx)
	if err != nil {
		return nil, err
	}
	if head.Next > 0 {
		return nil, fmt.Errorf("%w: it holds %d entries but no checkpoint", ErrDamaged, head.Next)
	}
	signed, err := sign(key, head)
	if err != nil {
		return nil, err
	}
	return signed, storage.Write(ctx, layout.CheckpointPath, signed)
}

func sign(key *record.Key, head storage.Head) ([]byte, error) {
	text := log.Checkpoint{Origin: key.Note().Name(), Size: head.Size, Hash: head.Root[:]}.Marshal()
	return note.Sign(&note.Note{Text: string(text)}, key.Note())
}

func openStored(policy *trust.Policy, signed []byte) (*trust.Checkpoint, error) {
	cp, err := policy.Open(signed)
	switch {
	case errors.Is(err, trust.ErrUnpinned):
		return nil, fmt.Errorf("%w. Use the key and the trust file that this log had, or another storage", err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return cp, nil
}

// grown returns the storage's head and tree, once it has checked that they
// extend what is published. Nothing else is ever signed.
func grown(ctx context.Context, store Storage, published *trust.Checkpoint) (storage.Head, *client.Tree, error) {
	head, err := store.Head(ctx)
	if err != nil {
		return head, nil, err
	}
	if head.Size < published.Size {
		return head, nil, storage.Behind(head.Size, published.Size)
	}
	tree := client.NewTree(store.Read, head.Size, head.Root)
	if _, err := tree.Range(ctx, 0, head.Size); err != nil {
		return head, nil, damaged(err)
	}
	return head, tree, damaged(tree.Extends(ctx, published.Size, published.Root))
}

// damaged tells a wrong or missing tile from a storage that is only out of reach.
func damaged(err error) error {
	if errors.Is(err, client.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// explain names the storage, and says how to recover from damage.
func explain(storage Storage, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("the log in %s is %w.\nKeep a copy of it as it is. Then restore all of it from the newest "+
			"backup or mirror, or try hoplog log check --repair. Failing that, start a new log under a new key: "+
			"old bundles keep verifying", storage, err)
	}
	return fmt.Errorf("the log in %s: %w", storage, err)
}

// storageFailure words an error of a running log's storage.
func storageFailure(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("its storage is %w", err)
	}
	return fmt.Errorf("its storage failed: %w", err)
}
