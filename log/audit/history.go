package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// advance fetches the checkpoint, and accepts it if it extends all those known.
func (a *Auditor) advance(ctx context.Context, r *Report) (*trust.Checkpoint, *client.Tree, error) {
	if a.config.State != "" {
		// Taken before the fetch: another audit could otherwise store a later
		// checkpoint meanwhile, and the log would seem to have shrunk.
		lock := flock.New(filepath.Join(a.config.State, "lock"))
		err := os.MkdirAll(a.config.State, 0o700)
		if err == nil {
			_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("opening the audit's state: %w: name another folder with --state", err)
		}
		defer lock.Unlock()
	}
	cp, err := a.checkpoint(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	tree := client.NewTree(a.fetch, cp.Size, cp.Root)
	known, err := a.known(cp.Origin)
	if err != nil {
		return nil, nil, err
	}
	for _, k := range known {
		if err := a.requireExtends(ctx, cp, tree, k.Checkpoint, k.what); err != nil {
			return nil, nil, err
		}
	}
	if a.ledger == nil {
		a.ledger = a.loadLedger(ctx, cp, tree)
		a.resumed = a.ledger.Size
	}
	unchanged := a.last != nil && bytes.Equal(a.last.Signed, cp.Signed)
	a.last = cp
	if a.config.State != "" && !unchanged {
		err = atomic.WriteFile(a.statePath(cp.LogKey, ".checkpoint"), bytes.NewReader(cp.Signed))
	}
	return cp, tree, err
}

// statePath goes by key, not by origin: anyone can give a log any name, and
// auditing an impostor must not make the real log look forked.
func (a *Auditor) statePath(logKey, suffix string) string {
	return filepath.Join(a.config.State, record.NewKeyID(logKey).String()+suffix)
}

type knownCheckpoint struct {
	*trust.Checkpoint
	what string
}

func (a *Auditor) known(origin string) (known []knownCheckpoint, err error) {
	var paths []string
	for _, log := range a.config.Trust.Logs {
		if a.config.State != "" && log.Origin == origin {
			paths = append(paths, a.statePath(log.VKey, ".checkpoint"))
		}
	}
	if a.mirror != nil {
		paths = append(paths, a.mirror.CheckpointPath())
	}
	for _, path := range paths {
		signed, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var cp *trust.Checkpoint
		if err == nil {
			// Verified again, so that a damaged file cannot accuse the log.
			cp, err = a.config.Trust.Open(signed)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w: pin the key that signed it, or move it away to start afresh", path, err)
		}
		known = append(known, knownCheckpoint{cp, "the checkpoint in " + path})
	}
	if a.last != nil {
		known = append(known, knownCheckpoint{a.last, "the checkpoint before"})
	}
	return known, nil
}

// requireExtends refuses a log whose tree does not start with an earlier one.
func (a *Auditor) requireExtends(
	ctx context.Context, cp *trust.Checkpoint, tree *client.Tree, earlier *trust.Checkpoint, what string,
) error {
	switch {
	case earlier.Origin != cp.Origin:
		return fmt.Errorf("%s is of the log %s, but this is the log %s", what, earlier.Origin, cp.Origin)
	case earlier.Size > cp.Size:
		detail := fmt.Sprintf("the log has %d entries, but %s has %d", cp.Size, what, earlier.Size)
		if a.folder {
			// An old copy is no fault of the log's.
			detail += " (to audit an older copy on purpose, give another --state)"
			return a.conflict(Fault{Kind: Shrank, Detail: detail}, earlier, cp, nil)
		}
		return a.conflict(Fault{Kind: Shrank, Blame: ledger.BlameLog, Detail: detail}, earlier, cp, nil)
	case earlier.Size == cp.Size && earlier.Root == cp.Root:
		return nil
	}
	var hashes [][]byte
	if earlier.Size < cp.Size {
		// With these read and authenticated, a mismatch below can only be a fork.
		before, err := tree.Range(ctx, 0, earlier.Size)
		if err != nil {
			return missing(err)
		}
		if err := tree.Extends(ctx, earlier.Size, earlier.Root); !errors.Is(err, client.ErrCorrupt) {
			return missing(err)
		}
		// The two checkpoints are still worth keeping if the log withholds the rest.
		if after, err := tree.Range(ctx, earlier.Size, cp.Size); err == nil {
			hashes = append(before, after...)
		}
	}
	detail := fmt.Sprintf("the log has signed two histories: its first %d entries are not those of %s",
		earlier.Size, what)
	return a.conflict(Fault{Kind: SplitView, Blame: ledger.BlameLog, Detail: detail}, earlier, cp, hashes)
}

// conflict saves two checkpoints as evidence. The hashes are the later tree's
// compact ranges on each side of the earlier size, which prove the conflict.
func (a *Auditor) conflict(f Fault, earlier, later *trust.Checkpoint, hashes [][]byte) error {
	if a.config.State == "" {
		return &refusal{f}
	}
	files := map[string][]byte{"earlier.checkpoint": earlier.Signed, "later.checkpoint": later.Signed}
	for _, hash := range hashes {
		files["later.hashes"] = append(base64.StdEncoding.AppendEncode(files["later.hashes"], hash), '\n')
	}
	id := sha256.Sum256(slices.Concat(earlier.Root[:], later.Root[:]))
	dir := filepath.Join(a.config.State, fmt.Sprintf("conflict-%x", id[:8]))
	err := os.MkdirAll(dir, 0o700)
	for name, data := range files {
		err = errors.Join(err, atomic.WriteFile(filepath.Join(dir, name), bytes.NewReader(data)))
	}
	if err != nil {
		f.Detail += fmt.Sprintf("; saving the evidence failed: %v", err)
	} else {
		f.Evidence = dir
	}
	return &refusal{f}
}
