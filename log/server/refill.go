package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/server/internal/cosign"
	"example.com/hoplog/log/trust"
)

// mirrorLock is the file that marks a folder as an audit's mirror, and that a running audit holds.
const mirrorLock = ".hoplog-mirror-1"

// A Refill restores a stopped log in a folder. The folder may hold a mirror, an old copy, or nothing.
type Refill struct {
	Dir   string
	Trust *trust.Policy
	// Checkpoints are signed checkpoints of the log, from any source. The witnesses are asked for theirs.
	Checkpoints [][]byte
	// Collect adds to the evidence what the recorders know of the log.
	Collect func(*Evidence) error
	// Discard gives up entries that cannot be rebuilt, if no checkpoint or witness covers them.
	Discard bool
}

// A RefillReport describes a folder that is fit to serve again.
type RefillReport struct {
	Origin  string `json:"origin"`
	Had     uint64 `json:"had"`     // entries that the folder held
	Size    uint64 `json:"size"`    // entries that it holds now
	Checked uint64 `json:"checked"` // of those, the ones that gave the root of a checkpoint
	// Discarded counts the unpublished entries that were given up.
	Discarded uint64 `json:"discarded"`
}

// Run rebuilds the entries that the folder lacks. They must give the root of
// every checkpoint known. Entries that the log acknowledged after the newest
// one go back to their places too, unpublished, as they were. If any entry
// cannot be rebuilt, the error is a [*MissingError], and nothing is written.
func (r *Refill) Run(ctx context.Context) (*RefillReport, error) {
	release, err := holdMirror(r.Dir)
	if err != nil {
		return nil, err
	}
	defer release()
	store := storage.NewFolder(r.Dir, nil)
	defer store.Close()
	if err := store.Reserve(); err != nil {
		return nil, err
	}
	published, head, err := r.base(ctx, store)
	if err != nil {
		return nil, fmt.Errorf("cannot refill %s; use a fresh copy of the mirror, or an empty folder: %w", r.Dir, err)
	}
	evidence, err := r.gather(ctx, published, head.Size)
	if err != nil {
		return nil, err
	}
	entries, err := evidence.rebuild(ctx, client.NewTree(store.Read, head.Size, head.Root), r.Discard)
	if err != nil {
		return nil, err
	}
	if err := r.write(ctx, store, published, evidence, entries); err != nil {
		return nil, fmt.Errorf("refilling %s did not finish, so start again from a fresh copy: %w", r.Dir, err)
	}
	size := head.Size + uint64(len(entries))
	return &RefillReport{evidence.Origin, head.Size, size, evidence.newest().Size, evidence.end() - size}, nil
}

// holdMirror keeps an audit from writing to the folder.
func holdMirror(dir string) (release func(), err error) {
	lock := flock.New(filepath.Join(dir, mirrorLock), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil && !locked {
		return nil, fmt.Errorf("an audit is still writing the mirror %s: stop it, or refill a copy", dir)
	}
	return func() { lock.Close() }, nil
}

// base returns the folder's checkpoint, which is nil if it holds no log, and how far its entries are sound.
func (r *Refill) base(ctx context.Context, store Storage) (*trust.Checkpoint, storage.Head, error) {
	published, err := stored(ctx, store, r.Trust)
	if errors.Is(err, ErrNoLog) {
		return nil, storage.EmptyHead, nil
	}
	if err != nil {
		return nil, storage.Head{}, err
	}
	head, _, err := soundHead(ctx, store, published)
	return published, head, err
}

// gather collects the evidence for a folder of this size.
func (r *Refill) gather(ctx context.Context, published *trust.Checkpoint, size uint64) (*Evidence, error) {
	e := &Evidence{
		Origin:      r.Trust.Logs[0].Origin,
		from:        size,
		policy:      r.Trust,
		checkpoints: map[uint64]*trust.Checkpoint{},
		entries:     map[uint64][]byte{},
	}
	if published != nil {
		e.Origin = published.Origin
		e.checkpoints[published.Size] = published
		e.published = published.Size
	} else if slices.ContainsFunc(r.Trust.Logs, func(l trust.Log) bool { return l.Origin != e.Origin }) {
		return nil, fmt.Errorf("%s holds no log, and the trust file pins several: give one that pins only it", r.Dir)
	}
	if err := e.addCheckpoints(r.Checkpoints); err != nil {
		return nil, err
	}
	if err := r.Collect(e); err != nil {
		return nil, err
	}
	known := e.newest()
	if known == nil {
		return nil, fmt.Errorf("%s holds no log, and no home has a checkpoint of %s: check the paths", r.Dir, e.Origin)
	}
	panel := cosign.New(r.Trust, http.DefaultClient, 0)
	defer panel.Close()
	survey, err := panel.Survey(ctx, known)
	if err != nil {
		return nil, fmt.Errorf("only the witnesses know how far the log went, so try again when they answer: %w", err)
	}
	e.cosigned = survey.Size
	return e, e.addCheckpoints(survey.Checkpoints)
}

func (r *Refill) write(
	ctx context.Context, store *storage.Folder, published *trust.Checkpoint, evidence *Evidence, entries [][]byte,
) error {
	if published != nil {
		if err := repair(ctx, store, r.Trust, true); err != nil {
			return err
		}
	} else {
		// Appending needs a checkpoint that the folder covers. With no signature, this one is never served.
		empty := log.Checkpoint{Origin: evidence.Origin, Hash: storage.EmptyHead.Root[:]}
		if err := store.Write(ctx, layout.CheckpointPath, empty.Marshal()); err != nil {
			return err
		}
	}
	// Readers need the partial tiles at the checkpoint's size, and those are written only where an append ends.
	next := evidence.publishable()
	covered := max(next.Size, evidence.from) - evidence.from
	for _, part := range [][][]byte{entries[:covered], entries[covered:]} {
		if err := appendAll(ctx, store, part); err != nil {
			return err
		}
	}
	if _, _, err := grown(ctx, store, evidence.newest()); err != nil {
		return err
	}
	if err := store.Write(ctx, layout.CheckpointPath, next.Signed); err != nil {
		return err
	}
	// The folder is now a log, in which no audit may write.
	if err := os.Remove(filepath.Join(r.Dir, mirrorLock)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func appendAll(ctx context.Context, store Storage, entries [][]byte) error {
	for leaves := range slices.Chunk(entries, maxGroup) {
		batch := make([]*tessera.Entry, len(leaves))
		for i, leaf := range leaves {
			batch[i] = tessera.NewEntry(leaf)
		}
		if _, err := store.Append(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
