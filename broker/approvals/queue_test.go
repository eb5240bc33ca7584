package approvals

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newPending(seq uint64) *agentrules.PendingRequest {
	call := must(policy.ToolCall("pay", map[string]int{"cents": 12000}))
	return must(agentrules.NewPendingRequest("example.com/log", record.RunID{1}, seq,
		agentrules.Opening{Data: []byte(`{"route":"mcp"}`)}, agentrules.Opening{Data: call.Body}, time.Unix(0, 0), time.Minute))
}

func post(t *testing.T, d *Queue, pending *agentrules.PendingRequest) *Entry {
	entry := must(d.Post(pending))
	t.Cleanup(entry.Close)
	return entry
}

func TestDoctoredTicketIsNotListed(t *testing.T) {
	d := must(Open(t.TempDir()))
	doctored := newPending(3)
	doctored.Text = "Call the tool pay\n  cents: 1 (0.01)\n"
	post(t, d, doctored)
	post(t, d, newPending(10))
	post(t, d, newPending(9))
	must(0, writeJSON(filepath.Join(post(t, d, newPending(4)).dir, pendingName), newPending(5)))

	requests, err := d.Waiting()
	if len(requests) != 2 || requests[0].Seq != 9 || requests[1].Seq != 10 {
		t.Errorf("listed: %v", requests)
	}
	if text := fmt.Sprint(err); !strings.Contains(text, "text does not describe") || !strings.Contains(text, "filed as another") {
		t.Errorf("refused: %v", err)
	}
}

func TestDeadRunLeavesNothingToSign(t *testing.T) {
	d, pending := must(Open(t.TempDir())), newPending(3)
	entry := post(t, d, pending)
	entry.lock.Close() // as when its process is killed
	must(0, os.Chtimes(entry.dir, time.Time{}, time.Now().Add(-time.Hour)))
	if err := d.Answer(t.Context(), pending.Signed("", true, nil)); err != ErrGone {
		t.Errorf("answering: %v", err)
	}
	if requests := must(d.Waiting()); len(requests) > 0 || len(must(os.ReadDir(d.dir))) > 0 {
		t.Errorf("listed or kept: %v", requests)
	}
}

func TestApproverHearsWhatBecameOfAnAnswer(t *testing.T) {
	d, pending := must(Open(t.TempDir())), newPending(3)
	entry := post(t, d, pending)
	answer := func(broker func(Submission)) error {
		heard := make(chan error)
		go func() { heard <- d.Answer(t.Context(), pending.Signed("a", true, nil)) }()
		broker(must(entry.Next(t.Context())))
		return <-heard
	}
	half := &agentrules.Poll{Quorums: []policy.Quorum{{Need: 2, Keys: []string{"a", "b"}}}, Granted: []string{"a"}}
	if err := answer(func(s Submission) { entry.Acknowledge(s, half, errors.New("void")) }); fmt.Sprint(err) != "void" {
		t.Errorf("refused: %v", err)
	}
	if err := answer(func(s Submission) { entry.Acknowledge(s, half, nil) }); err != nil || len(must(d.Waiting())[0].Granted) != 1 {
		t.Errorf("one grant of two: %v", err)
	}
	if err := answer(func(Submission) { entry.Close() }); err != ErrGone {
		t.Errorf("withdrawn: %v", err)
	}
}

func TestRubbishInTheTrayIsAnEmptyAnswer(t *testing.T) {
	entry := post(t, must(Open(t.TempDir())), newPending(3))
	must(0, os.WriteFile(filepath.Join(entry.dir, "a"+answerSuffix), []byte(`{"answer":"grant",`), 0o600))
	if submission := must(entry.Next(t.Context())); submission.Approval.Answer != "" {
		t.Errorf("read as %+v", submission)
	}
}

func Example() {
	dir, _ := os.MkdirTemp("", "queue")
	defer os.RemoveAll(dir)
	d, _ := Open(dir)
	entry, _ := d.Post(newPending(3))

	requests, _ := d.Waiting()
	fmt.Print(requests[0].Text)

	entry.Close()
	fmt.Println(d.Answer(context.Background(), requests[0].Signed("", true, nil)) == ErrGone)
	// Output:
	// Call the tool pay
	//   cents: 12000 (120.00)
	// true
}
