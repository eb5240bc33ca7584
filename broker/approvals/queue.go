// Package approvals is where actions wait for approvers. It is a folder, so it works
// the same within the broker's process and from another.
//
// An approver calls [Open], [Queue.Waiting] and [Queue.Answer]. The gate calls
// [Queue.Post]. Nothing here is trusted: a request is checked against its request
// when it is read, and the gate checks each answer's signature.
//
// Each waiting action has a folder with its request, a lock that its broker
// holds, and the answers not yet taken. A receipt for an answer goes beside
// that folder, because it must outlast it.
package approvals

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	agentrules "example.com/hoplog/verifier/rules/agent"
)

// Folder is the queue's name within a home. It and the names below stay as
// they are, so that a run that was started before an upgrade can be answered.
const Folder = "desk"

const (
	pendingName   = "ticket.json"
	lockName      = "lock"
	answerSuffix  = ".answer"
	receiptSuffix = ".receipt"

	maxPending = 32 << 20
	maxAnswer  = 16 << 10
	interval   = 40 * time.Millisecond // between looks, and only while something waits
)

// ErrGone is returned for an action that does not wait, or no longer does.
var ErrGone = errors.New("the action is not waiting: it was answered or withdrawn, or it expired")

// A Queue is safe for concurrent use, by any number of processes.
type Queue struct{ dir string }

// Open returns the queue in dir, which it makes if need be.
func Open(dir string) (*Queue, error) { return &Queue{dir}, os.MkdirAll(dir, 0o700) }

// Waiting returns the requests of all live runs, oldest first. It leaves out
// any that fails [agentrules.PendingRequest.Check], and names those in its error.
func (q *Queue) Waiting() ([]*agentrules.PendingRequest, error) {
	entries, err := os.ReadDir(q.dir)
	requests, errs := []*agentrules.PendingRequest(nil), []error{err}
	for _, entry := range entries {
		if !entry.IsDir() {
			q.sweep(entry)
		} else if t, err := q.read(entry.Name()); err == nil {
			requests = append(requests, t)
		} else if err == ErrGone {
			q.sweep(entry)
		} else {
			errs = append(errs, err)
		}
	}
	slices.SortStableFunc(requests, func(a, b *agentrules.PendingRequest) int {
		return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.Seq, b.Seq))
	})
	return requests, errors.Join(errs...)
}

// sweep removes what a killed process left. A new folder may only be half made.
func (q *Queue) sweep(entry fs.DirEntry) {
	if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 10*time.Minute {
		os.RemoveAll(filepath.Join(q.dir, entry.Name()))
	}
}

// live reports whether a broker still holds the action's lock.
func (q *Queue) live(id string) bool {
	lock := flock.New(filepath.Join(q.dir, id, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (q *Queue) read(id string) (*agentrules.PendingRequest, error) {
	if !q.live(id) {
		return nil, ErrGone
	}
	t := new(agentrules.PendingRequest)
	err := readJSON(filepath.Join(q.dir, id, pendingName), maxPending, t)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGone
	}
	if err == nil {
		err = t.Check()
	}
	if err == nil && t.ID() != id {
		err = errors.New("it is filed as another action")
	}
	if err != nil {
		return nil, fmt.Errorf("the request %s is refused: %w", id, err)
	}
	return t, nil
}

// Answer hands an approval to its run, and returns once that has recorded it
// or said why not.
func (q *Queue) Answer(ctx context.Context, a agentrules.Approval) error {
	id, name := a.Statement.ID(), rand.Text()
	if !q.live(id) {
		return ErrGone
	}
	answer := filepath.Join(q.dir, id, name+answerSuffix)
	if err := writeJSON(answer, a); err != nil && !q.live(id) {
		return ErrGone
	} else if err != nil {
		return err
	}
	defer os.Remove(answer)
	receipt := filepath.Join(q.dir, name+receiptSuffix)
	for {
		// The receipt is written before the lock is given up, so look in the other order.
		live := q.live(id)
		var refusal string
		if readJSON(receipt, maxAnswer, &refusal) == nil {
			os.Remove(receipt)
			if refusal != "" {
				return errors.New(refusal)
			}
			return nil
		}
		if !live {
			return ErrGone
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(interval):
		return nil
	}
}

func readJSON(path string, limit int64, v any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return json.UnmarshalRead(io.LimitReader(f, limit), v)
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
