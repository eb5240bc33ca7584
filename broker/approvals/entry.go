package approvals

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An Entry is the broker's side of one waiting action.
type Entry struct {
	dir    string
	lock   *flock.Flock
	ticket agentrules.PendingRequest
}

// A Submission is an answer as it was handed in. Nothing in it has been checked.
type Submission struct {
	Approval agentrules.Approval
	name     string
}

// Post shows a ticket to approvers until the tray is closed or this process ends.
func (d *Queue) Post(ticket *agentrules.PendingRequest) (*Entry, error) {
	dir := filepath.Join(d.dir, ticket.ID())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	t := &Entry{dir, flock.New(filepath.Join(dir, lockName)), *ticket}
	err := t.lock.Lock()
	if err == nil {
		err = writeJSON(filepath.Join(dir, ticketName), ticket)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Next waits for an answer. One that is not JSON comes back empty, to be
// refused like any other that is void.
func (t *Entry) Next(ctx context.Context) (Submission, error) {
	for ctx.Err() == nil {
		entries, err := os.ReadDir(t.dir)
		if err != nil {
			return Submission{}, err
		}
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), answerSuffix); ok && entry.Type().IsRegular() {
				slip, path := Submission{name: name}, filepath.Join(t.dir, entry.Name())
				if readJSON(path, maxAnswer, &slip.Approval) != nil {
					slip.Approval = agentrules.Approval{}
				}
				if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
					return slip, err
				}
			}
		}
		pause(ctx)
	}
	return Submission{}, context.Cause(ctx)
}

// Acknowledge tells the approver that a slip was recorded, or why it was
// refused, and shows the others how the poll stands.
func (t *Entry) Acknowledge(slip Submission, poll *agentrules.Poll, refusal error) error {
	var text string
	var err error
	switch {
	case refusal != nil:
		text = strings.ToValidUTF8(refusal.Error(), "?")
	case poll.DeniedBy != "" || poll.Lacking() == 0:
		err = os.Remove(filepath.Join(t.dir, ticketName))
	default:
		t.ticket.Granted = poll.Granted
		err = writeJSON(filepath.Join(t.dir, ticketName), &t.ticket)
	}
	return errors.Join(err, writeJSON(filepath.Join(filepath.Dir(t.dir), slip.name+receiptSuffix), text))
}

// Close takes the ticket off the desk. What it cannot remove is swept later.
func (t *Entry) Close() {
	t.lock.Close()
	os.RemoveAll(t.dir)
}
