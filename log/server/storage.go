package server

import (
	"cmp"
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

// Folder returns the storage in a folder of a local file system. If notice is
// not nil, it is told who holds a lock that takes long to get.
func Folder(dir string, notice func(string)) Storage { return storage.NewFolder(dir, notice) }

var (
	// ErrDamaged marks a storage whose parts do not belong together.
	ErrDamaged = storage.ErrDamaged
	// ErrNoLog marks a storage in which no log was created.
	ErrNoLog = errors.New("there is no log here")

	errExists = errors.New("it exists already, and a log is created only once")
)

// start checks the tree's right edge, and returns the published checkpoint.
func start(ctx context.Context, storage Storage, key record.Signer, policy *trust.Policy) (*trust.Checkpoint, error) {
	published, err := stored(ctx, storage, policy)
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

// Create starts a history: it publishes the empty tree. It asks no witness, so
// they may be away. Call it once for a key, since a second history is a fork.
func Create(ctx context.Context, storage Storage, key record.Signer) error {
	if err := CheckNew(ctx, storage); err != nil {
		return err
	}
	return explain(storage, create(ctx, storage, key))
}

// CheckNew refuses a storage that holds a log.
func CheckNew(ctx context.Context, storage Storage) error {
	return explain(storage, noCheckpoint(ctx, storage))
}

func noCheckpoint(ctx context.Context, storage Storage) error {
	_, err := storage.Read(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, errExists)
}

func create(ctx context.Context, storage Storage, key record.Signer) error {
	// The state's first file makes the folder, which Lock never does.
	if err := storage.Write(ctx, sweptPath, []byte("0")); err != nil {
		return err
	}
	unlock, err := storage.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := noCheckpoint(ctx, storage); err != nil {
		return err
	}
	head, err := storage.Head(ctx)
	if err != nil {
		return err
	}
	if head.Next > 0 {
		return fmt.Errorf("%w: it holds %d entries but no checkpoint", ErrDamaged, head.Next)
	}
	signed, err := sign(key, head)
	if err != nil {
		return err
	}
	return storage.Write(ctx, layout.CheckpointPath, signed)
}

func sign(key record.Signer, head storage.Head) ([]byte, error) {
	public, err := note.NewVerifier(key.VKey())
	if err != nil {
		return nil, err
	}
	text := log.Checkpoint{Origin: public.Name(), Size: head.Size, Hash: head.Root[:]}.Marshal()
	return note.Sign(&note.Note{Text: string(text)}, noteSigner{public, key})
}

// A noteSigner takes its name and hash from the public half of its key.
type noteSigner struct {
	note.Verifier
	record.Signer
}

// stored returns the checkpoint of a log that should exist.
func stored(ctx context.Context, storage Storage, policy *trust.Policy) (*trust.Checkpoint, error) {
	signed, err := storage.Read(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		if head, err := storage.Head(ctx); err == nil && head.Next == 0 {
			return nil, ErrNoLog
		}
	}
	if err != nil {
		return nil, damaged(err)
	}
	return openStored(policy, signed)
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
		return fmt.Errorf("the log in %s is %w.\nKeep a copy of it as it is. A mirror or a backup needs "+
			"hoplog log refill, which adds what it lacks; a whole copy needs only hoplog log check --repair. "+
			"Failing that, start a new log under a new key: old bundles keep verifying", storage, err)
	case errors.Is(err, ErrNoLog):
		return fmt.Errorf("%s: %w. Check the path, and that its disk is mounted. If the log was lost, restore "+
			"it with hoplog log refill. Only for a key that has never signed, run hoplog log create", storage, err)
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
