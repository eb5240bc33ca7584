// Package journal keeps a run's source of truth: an append-only file of hops,
// each on disk before it is delivered, and shipped to the log behind the scenes.
//
// Call [Create] to open a run, [Journal.Append] for each hop, and
// [Journal.Seal] or [Journal.Fail] to end it. [Resume] takes over a journal
// that another process left, and [Read] walks one without locking it.
//
// A run's folder holds:
//
//	journal   the hops, with their bodies and inline content; repeated bytes are there once
//	indexes   where the log put each leaf; rebuilt from the log if lost
//	sent      batches that may be in the log a second time
//	place     tells this folder from a copy of it
//	blobs/    large content, named by commitment
//	hidden/   the openings of hidden fields, named by commitment
//	lock      held by the one process that may append
package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
)

const (
	// DefaultWait is how long a run waits for the log, unless configured.
	DefaultWait = time.Minute
	// DefaultBacklog is how many leaves a run may be ahead of the log, unless configured.
	DefaultBacklog = 1 << 16
)

var (
	// ErrEnded refuses a hop after the terminal leaf.
	ErrEnded = errors.New("the run has ended")
	// ErrLocked means that another process is recording the run.
	ErrLocked = errors.New("another process is recording this run")

	errClosed = errors.New("the journal is closed")
)

// A Config says where a journal's leaves go.
type Config struct {
	Log *client.Client
	Key record.Signer // the recorder's; the log must have it registered
	// Wait bounds each wait for a checkpoint, and for room in the backlog.
	Wait time.Duration
	// Backlog bounds the leaves that are not yet in the log. A run that stays
	// at the bound for Wait fails.
	Backlog int
	// Notice, if set, is told why the log is not taking leaves, once for each new reason.
	Notice func(string)
	// Opening, if set, is called before a new run's folder is made.
	Opening func(record.RunID) error
}

// A Journal is an open run. Its methods are safe for concurrent use.
type Journal struct {
	config  Config
	dir     string
	origin  string
	lock    *flock.Flock
	file    *os.File
	indexes *os.File
	sent    sentLog

	mu      sync.Mutex
	last    record.Leaf
	head    record.Hash    // of last
	count   uint64         // leaves in the chain
	packer  *record.Packer // nil in format 1
	citing  citing
	commit  commit
	shipper shipper

	// stopped is closed when err is set. After that only the terminal leaf can
	// be added, and only if the disk is not the cause.
	stopped chan struct{}
	err     error
}

// Create opens a new run in its own folder under parent, and waits for a
// checkpoint that covers the open leaf: with no log, no run starts. Every open
// leaf counts as an attempt, so call [client.Client.AwaitReady] first.
func Create(ctx context.Context, parent string, config Config, subject string, content ...Content) (*Journal, error) {
	if err := record.CheckSubject(subject); err != nil {
		return nil, err
	}
	origin, err := config.Log.Origin(ctx)
	if err != nil {
		return nil, err
	}
	vkey, nonce := config.Key.VKey(), record.NewNonce()
	open := record.Leaf{Class: record.ClassOpen, Nonce: nonce, Key: vkey, Subject: subject}
	run := record.NewRunID(vkey, nonce)
	if config.Opening != nil {
		if err := config.Opening(run); err != nil {
			return nil, err
		}
	}
	dir := filepath.Join(parent, run.String())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	j, err := openFiles(dir, origin, config, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	j.last = record.Leaf{Recorder: record.NewKeyID(vkey), Run: run}
	j.commit.pending = appendHeader(nil, origin)
	j.startShipper()

	err = markPlace(dir)
	if err == nil {
		_, err = j.add(open, Hop{From: "operator", To: "recorder", Kind: record.KindOpen, Content: content})
	}
	if err == nil {
		err = errors.Join(syncFolder(dir), syncFolder(parent))
	}
	if err == nil {
		err = j.Settle(ctx)
	}
	if err != nil {
		j.Close()
		if errors.Is(err, client.ErrRefused) && j.shipper.shipped == 0 && j.sent.end == 0 {
			// The log holds nothing of this run, so there is nothing to recover.
			os.RemoveAll(dir)
		}
		return nil, err
	}
	return j, nil
}

func openFiles(dir, origin string, config Config, flags int) (*Journal, error) {
	if config.Wait <= 0 {
		config.Wait = DefaultWait
	}
	if config.Backlog <= 0 {
		config.Backlog = DefaultBacklog
	}
	j := &Journal{config: config, dir: dir, origin: origin, stopped: make(chan struct{})}
	j.commit.done.L = &j.mu
	j.shipper.moved.L = &j.mu
	j.lock = flock.New(filepath.Join(dir, lockName))
	err := takeLock(j.lock)
	if err == nil {
		j.file, err = os.OpenFile(filepath.Join(dir, journalName), os.O_RDWR|flags, 0o600)
	}
	if err == nil {
		j.indexes, err = os.OpenFile(filepath.Join(dir, indexesName), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		j.sent, err = openSent(dir)
	}
	if err != nil {
		j.file.Close()
		j.indexes.Close()
		j.lock.Close()
		return nil, err
	}
	j.packer = packerFor(j.file)
	openJournals.Add(1)
	return j, nil
}

func takeLock(lock *flock.Flock) error {
	// A look by Live holds the lock for an instant, which is no reason to give up.
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, err := lock.TryLockContext(patience, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrLocked
	}
	return err
}

// Run returns the run's id.
func (j *Journal) Run() record.RunID {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.Run
}

// Origin returns the origin of the run's log, which every signature covers.
func (j *Journal) Origin() string { return j.origin }

// Dir returns the run's folder.
func (j *Journal) Dir() string { return j.dir }

// Len returns the number of hops so far, the open one included.
func (j *Journal) Len() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.count
}

// Last returns the newest leaf.
func (j *Journal) Last() record.Leaf {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

// Failed is closed when the run cannot go on: the disk failed, or the log
// refused it or stayed away. [Journal.Err] then says why.
func (j *Journal) Failed() <-chan struct{} { return j.stopped }

// Err returns the reason for [Journal.Failed], or nil.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// stop keeps the first reason. The caller holds mu.
func (j *Journal) stop(err error) {
	if j.err == nil {
		j.err = err
		close(j.stopped)
	}
	j.shipper.moved.Broadcast()
}

// Close puts added hops on disk and unlocks the journal. It does not end the
// run, nor wait for the log: [Resume] ships what is left.
func (j *Journal) Close() error {
	err := j.Sync()
	j.mu.Lock()
	again := j.commit.err == errClosed
	if j.commit.err == nil && !j.commit.writing {
		err = j.commit.room.trim(j.file)
	}
	j.commit.err = errClosed
	j.dropPacker()
	j.stop(errClosed)
	j.mu.Unlock()
	if again {
		return nil
	}
	openJournals.Add(-1)
	j.stopShipper()
	err = errors.Join(err, j.file.Close(), j.indexes.Close(), j.sent.file.Close(), j.lock.Close())
	if err != nil {
		return fmt.Errorf("closing the journal: %w", err)
	}
	return nil
}
