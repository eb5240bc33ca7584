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

func newTicket(seq uint64) *agentrules.PendingRequest {
	call := must(policy.ToolCall("pay", map[string]int{"cents": 12000}))
	return must(agentrules.NewPendingRequest("example.com/log", record.RunID{1}, seq,
		agentrules.Opening{Data: []byte(`{"route":"mcp"}`)}, agentrules.Opening{Data: call.Body}, time.Unix(0, 0), time.Minute))
}

func post(t *testing.T, d *Queue, ticket *agentrules.PendingRequest) *Entry {
	tray := must(d.Post(ticket))
	t.Cleanup(tray.Close)
	return tray
}

func TestDoctoredTicketIsNotListed(t *testing.T) {
	d := must(Open(t.TempDir()))
	doctored := newTicket(3)
	doctored.Text = "Call the tool pay\n  cents: 1 (0.01)\n"
	post(t, d, doctored)
	post(t, d, newTicket(10))
	post(t, d, newTicket(9))
	must(0, writeJSON(filepath.Join(post(t, d, newTicket(4)).dir, pendingName), newTicket(5)))

	tickets, err := d.Waiting()
	if len(tickets) != 2 || tickets[0].Seq != 9 || tickets[1].Seq != 10 {
		t.Errorf("listed: %v", tickets)
	}
	if text := fmt.Sprint(err); !strings.Contains(text, "text does not describe") || !strings.Contains(text, "filed as another") {
		t.Errorf("refused: %v", err)
	}
}

func TestDeadRunLeavesNothingToSign(t *testing.T) {
	d, ticket := must(Open(t.TempDir())), newTicket(3)
	tray := post(t, d, ticket)
	tray.lock.Close() // as when its process is killed
	must(0, os.Chtimes(tray.dir, time.Time{}, time.Now().Add(-time.Hour)))
	if err := d.Answer(t.Context(), ticket.Signed("", true, nil)); err != ErrGone {
		t.Errorf("answering: %v", err)
	}
	if tickets := must(d.Waiting()); len(tickets) > 0 || len(must(os.ReadDir(d.dir))) > 0 {
		t.Errorf("listed or kept: %v", tickets)
	}
}

func TestApproverHearsWhatBecameOfAnAnswer(t *testing.T) {
	d, ticket := must(Open(t.TempDir())), newTicket(3)
	tray := post(t, d, ticket)
	answer := func(broker func(Submission)) error {
		heard := make(chan error)
		go func() { heard <- d.Answer(t.Context(), ticket.Signed("a", true, nil)) }()
		broker(must(tray.Next(t.Context())))
		return <-heard
	}
	half := &agentrules.Poll{Quorums: []policy.Quorum{{Need: 2, Keys: []string{"a", "b"}}}, Granted: []string{"a"}}
	if err := answer(func(s Submission) { tray.Acknowledge(s, half, errors.New("void")) }); fmt.Sprint(err) != "void" {
		t.Errorf("refused: %v", err)
	}
	if err := answer(func(s Submission) { tray.Acknowledge(s, half, nil) }); err != nil || len(must(d.Waiting())[0].Granted) != 1 {
		t.Errorf("one grant of two: %v", err)
	}
	if err := answer(func(Submission) { tray.Close() }); err != ErrGone {
		t.Errorf("withdrawn: %v", err)
	}
}

func TestRubbishInTheTrayIsAnEmptyAnswer(t *testing.T) {
	tray := post(t, must(Open(t.TempDir())), newTicket(3))
	must(0, os.WriteFile(filepath.Join(tray.dir, "a"+answerSuffix), []byte(`{"answer":"grant",`), 0o600))
	if slip := must(tray.Next(t.Context())); slip.Approval.Answer != "" {
		t.Errorf("read as %+v", slip)
	}
}

func Example() {
	dir, _ := os.MkdirTemp("", "desk")
	defer os.RemoveAll(dir)
	d, _ := Open(dir)
	tray, _ := d.Post(newTicket(3))

	tickets, _ := d.Waiting()
	fmt.Print(tickets[0].Text)

	tray.Close()
	fmt.Println(d.Answer(context.Background(), tickets[0].Signed("", true, nil)) == ErrGone)
	// Output:
	// Call the tool pay
	//   cents: 12000 (120.00)
	// true
}
