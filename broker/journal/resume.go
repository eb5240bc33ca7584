package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"example.com/hoplog/log/record"
)

// ErrBehindLog means that the log holds more of a run than its journal does.
// Going on from there would sign a second history, so the journal is refused.
var ErrBehindLog = errors.New("the journal was cut or restored from an older copy: put back the newest one")

// Resume takes over the run in dir, whether it crashed or was closed. It calls
// visit for each hop, ships what the log lacks, and makes sure that the log
// holds nothing of this run that the journal does not. It cannot see a recorder
// that works on another copy of the folder: see [Copied].
func Resume(ctx context.Context, dir string, config Config, visit func(*record.Hop) error) (*Journal, error) {
	// This comes before the lock, so as not to take it from a run being created.
	origin, err := OriginOf(dir)
	if err != nil {
		return nil, err
	}
	if err := checkOrigin(ctx, config, origin); err != nil {
		return nil, err
	}
	j, err := openFiles(dir, origin, config, 0)
	if err != nil {
		return nil, err
	}
	end, lastLeaf, err := j.load(visit)
	if err == nil {
		err = j.reconcile(ctx, lastLeaf)
	}
	if err == nil {
		err = j.cutTail(end)
	}
	if err == nil && Copied(dir) {
		err = markPlace(dir)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	j.startShipper()
	return j, nil
}

func checkOrigin(ctx context.Context, config Config, origin string) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.Wait, DefaultWait))
	defer cancel()
	latest, err := config.Log.Latest(ctx)
	if err == nil && latest.Origin != origin {
		return fmt.Errorf("the run is in the log %s, not in %s: name its log with --log", origin, latest.Origin)
	}
	return err
}

// load reads the journal, and returns where its whole frames end and its last leaf.
func (j *Journal) load(visit func(*record.Hop) error) (end int64, lastLeaf []byte, err error) {
	s := &j.shipper
	s.shipped, s.next = countIndexes(j.indexes)
	scan, err := newScanner(j.file)
	if err != nil {
		return 0, nil, err
	}
	err = scan.each(func(hop *record.Hop) error {
		if hop.Leaf.Seq >= s.shipped {
			s.backlog = append(s.backlog, bytes.Clone(hop.RawLeaf))
		}
		lastLeaf = hop.RawLeaf
		j.advance(hop)
		return visit(hop)
	})
	j.commit.synced = j.count
	switch {
	case err != nil:
		return 0, nil, err
	case j.last.Recorder != record.NewKeyID(j.config.Key.VKey()):
		return 0, nil, errors.New("the run was opened with another recorder key")
	case s.shipped > j.count:
		return 0, nil, j.behind(s.shipped)
	}
	// A killed writer can leave frames that are readable but not yet durable.
	return scan.offset, lastLeaf, errors.Join(datasync(j.file), j.indexes.Truncate(int64(s.shipped*indexSize)))
}

func (j *Journal) behind(logged uint64) error {
	return fmt.Errorf("the log already holds %d hops of this run, and the journal %d: %w",
		logged, j.count, ErrBehindLog)
}

// reconcile compares the journal with all that the log took before now.
func (j *Journal) reconcile(ctx context.Context, lastLeaf []byte) error {
	ctx, cancel := j.withWait(ctx)
	defer cancel()
	from := j.shipper.next
	// First adopt the leaves whose acknowledgement was lost: a later hop may
	// cite a checkpoint that covers only those first copies.
	seen, err := j.compare(ctx, from, from)
	if err != nil {
		return err
	}
	// The log may have taken more than it has published. An entry added now
	// comes after all of that, so send one even if it is only a repeat.
	upTo, err := j.sendAny(ctx, lastLeaf)
	if err != nil {
		return err
	}
	_, err = j.compare(ctx, seen, max(upTo, j.shipper.next))
	return err
}

// sendAny ships the backlog or, with none, repeats the last leaf. It returns the index after what it sent.
func (j *Journal) sendAny(ctx context.Context, lastLeaf []byte) (uint64, error) {
	if len(j.shipper.backlog) > 0 {
		err := j.shipReady(ctx)
		return j.shipper.next, err
	}
	indexes, err := j.send(ctx, j.last.Seq, [][]byte{lastLeaf})
	if err != nil {
		return 0, err
	}
	err = j.sent.note(Sent{Seq: j.last.Seq, Count: 1, Index: indexes[0], Answered: true})
	j.sent.keep()
	return indexes[0] + 1, err
}

// compare reads the log from index from on, up to a checkpoint of at least
// the given size, whose size it returns.
func (j *Journal) compare(ctx context.Context, from, size uint64) (uint64, error) {
	checkpoint, err := j.config.Log.Latest(ctx)
	if err == nil && checkpoint.Size < size {
		if size == from {
			// What is already known is not yet published: the second pass waits for it.
			return from, nil
		}
		checkpoint, err = j.config.Log.Await(ctx, size-1)
	}
	if err != nil {
		return 0, err
	}
	var found []uint64
	var logged uint64
	s := &j.shipper
	// Reading a long log is progress, so the limit on waiting does not apply.
	err = j.config.Log.Tree(checkpoint).Entries(context.WithoutCancel(ctx), from, checkpoint.Size,
		func(index uint64, raw []byte) error {
			leaf, err := record.ParseLeaf(raw)
			if err != nil || leaf.Run != j.last.Run || leaf.Recorder != j.last.Recorder {
				return nil
			}
			logged = max(logged, leaf.Seq+1)
			if n := len(found); n < len(s.backlog) && leaf.Seq == s.shipped+uint64(n) {
				if !bytes.Equal(raw, s.backlog[n]) {
					return fmt.Errorf("the log holds another hop %d of this run: %w", leaf.Seq, ErrBehindLog)
				}
				found = append(found, index)
			}
			return nil
		})
	if err != nil {
		return 0, err
	}
	if logged > j.count {
		return 0, j.behind(logged)
	}
	return checkpoint.Size, j.markShipped(found)
}

// Live reports whether a process has the run in dir open.
func Live(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
