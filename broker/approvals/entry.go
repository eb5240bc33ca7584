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
	dir     string
	lock    *flock.Flock
	request agentrules.PendingRequest
}

// A Submission is an answer as it was handed in. Nothing in it has been checked.
type Submission struct {
	Approval agentrules.Approval
	name     string
}

// Post shows a request to approvers until the entry is closed or this process ends.
func (q *Queue) Post(request *agentrules.PendingRequest) (*Entry, error) {
	dir := filepath.Join(q.dir, request.ID())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	e := &Entry{dir, flock.New(filepath.Join(dir, lockName)), *request}
	err := e.lock.Lock()
	if err == nil {
		err = writeJSON(filepath.Join(dir, pendingName), request)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Next waits for an answer. One that is not JSON comes back empty, to be
// refused like any other that is void.
func (e *Entry) Next(ctx context.Context) (Submission, error) {
	for ctx.Err() == nil {
		files, err := os.ReadDir(e.dir)
		if err != nil {
			return Submission{}, err
		}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), answerSuffix); ok && file.Type().IsRegular() {
				submission, path := Submission{name: name}, filepath.Join(e.dir, file.Name())
				if readJSON(path, maxAnswer, &submission.Approval) != nil {
					submission.Approval = agentrules.Approval{}
				}
				if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
					return submission, err
				}
			}
		}
		pause(ctx)
	}
	return Submission{}, context.Cause(ctx)
}

// Acknowledge tells the approver that a submission was recorded, or why it was
// refused, and shows the others how the poll stands.
func (e *Entry) Acknowledge(submission Submission, poll *agentrules.Poll, refusal error) error {
	var text string
	var err error
	switch {
	case refusal != nil:
		text = strings.ToValidUTF8(refusal.Error(), "?")
	case poll.DeniedBy != "" || poll.Lacking() == 0:
		err = os.Remove(filepath.Join(e.dir, pendingName))
	default:
		e.request.Granted = poll.Granted
		err = writeJSON(filepath.Join(e.dir, pendingName), &e.request)
	}
	return errors.Join(err, writeJSON(filepath.Join(filepath.Dir(e.dir), submission.name+receiptSuffix), text))
}

// Close takes the request off the queue. What it cannot remove is swept later.
func (e *Entry) Close() {
	e.lock.Close()
	os.RemoveAll(e.dir)
}
