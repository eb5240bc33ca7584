package gate_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

const asks = "  - {name: pay, action: tool, decision: ask, total: {of: args.cents, max: 100}}"

// waiting returns once the request waits in the queue, or has ended.
func waiting(ctx context.Context, run *runnertest.Run, r policy.Request) <-chan error {
	posted, done := make(chan struct{}, 2), make(chan error, 1)
	go func() {
		done <- send(gate.OnWait(ctx, func() { posted <- struct{}{} }), run, r, "{}")
		posted <- struct{}{}
	}()
	<-posted
	return done
}

func TestThreeWaitingCallsGetTheirOwnAnswers(t *testing.T) {
	run := runnertest.Start(t, asks, gate.Config{})
	first := waiting(t.Context(), run, call("first", `{"cents":1}`))
	second := waiting(t.Context(), run, call("second", `{"cents":1}`))
	third := waiting(t.Context(), run, call("third", `{"cents":1}`))
	run.Answer("third", true)
	if err := <-third; err != nil || len(first)+len(second) > 0 {
		t.Errorf("the third: %v, and %d others ended", err, len(first)+len(second))
	}
	run.Answer("first", false)
	wantDenial(t, <-first, "the approver approver denied it")
	run.Answer("second", true)
	must(0, <-second)
	wantCheck(t, run.Seal(), "approvals", verifier.Pass, "3 actions waited and 2 went ahead")
}

func TestApprovalIsInTheLogBeforeTheActionLeaves(t *testing.T) {
	run := runnertest.Start(t, asks, gate.Config{})
	var last record.Body
	done := make(chan error)
	go func() {
		_, err := run.Gate.Decide(t.Context(), "agent", call("pay", `{"cents":1}`))
		if err == nil {
			err = journal.Read(runDir(run), func(hop *record.Hop) error { last = hop.Body; return nil })
		}
		done <- err
	}()
	run.Answer("pay", true)
	if must(0, <-done); last.Kind != agentrules.KindSettle || last.Awaited == nil {
		t.Fatalf("when the pass is given, the last hop on disk is %+v", last)
	}
	// The log holds this run alone, so a hop's index is its number.
	if size := must(trust.Peek(last.Awaited.Checkpoint)).Size; last.Awaited.Seq != last.Ref+1 || size <= last.Awaited.Seq {
		t.Errorf("action %d waited for hop %d, in a log of %d", last.Ref, last.Awaited.Seq, size)
	}
}

func TestOnlyAnApproverCanAnswer(t *testing.T) {
	run := runnertest.Start(t, asks, gate.Config{})
	first := waiting(t.Context(), run, call("pay", `{"cents":1}`))
	pending := run.Waiting("pay")
	stranger := must(record.ParseKey(must(record.GenerateKey("approver"))))
	for _, grant := range []bool{true, false} {
		if err := run.Approvals.Answer(t.Context(), must(pending.Sign(stranger, grant))); !strings.Contains(fmt.Sprint(err), "does not list") {
			t.Errorf("a stranger's answer: %v", err)
		}
	}
	grant := must(pending.Sign(run.Approver, true))
	must(0, run.Approvals.Answer(t.Context(), grant))
	must(0, <-first)

	again := waiting(t.Context(), run, call("pay", `{"cents":1}`))
	if err := run.Approvals.Answer(t.Context(), grant); err != approvals.ErrGone {
		t.Errorf("the grant a second time: %v", err)
	}
	grant.Statement = run.Waiting("pay").Statement
	if err := run.Approvals.Answer(t.Context(), grant); !strings.Contains(fmt.Sprint(err), "signature") {
		t.Errorf("the grant, for the same request again: %v", err)
	}
	b := run.Seal()
	if wantDenial(t, <-again, "the run has ended"); b.Kinds[record.KindApproval] != 1 {
		t.Errorf("void answers were recorded: %v", b.Kinds)
	}
}

func TestApprovalThatExpiresOnItsWayToTheLogSendsNothing(t *testing.T) {
	var readings atomic.Int64
	run := runnertest.Start(t, asks, gate.Config{Now: func() time.Time {
		if readings.Add(1) > 2 { // after the request and its approval
			return time.Now().Add(time.Hour)
		}
		return time.Now()
	}})
	done := waiting(t.Context(), run, call("pay", `{"cents":1}`))
	run.Answer("pay", true)
	wantDenial(t, <-done, "its approval expired")
	wantCheck(t, run.Seal(), "approvals", verifier.Pass, "0 went ahead")
}

func TestUnansweredActionIsDenied(t *testing.T) {
	var notices []string
	run := runnertest.Start(t, asks+"\napproval_timeout: 1s", gate.Config{Notice: func(line string) { notices = append(notices, line) }})
	wantDenial(t, send(t.Context(), run, call("pay\x1b[2J!", `{"cents":1}`), ""), "not approved within 1s")
	if text := strings.Join(notices, "\n"); !strings.Contains(text, "Answer with: hoplog approve ") || strings.Contains(text, "\x1b") {
		t.Errorf("the owner reads %q", text)
	}
}

func TestWaitingActionHoldsItsShareOfTheBudget(t *testing.T) {
	run := runnertest.Start(t, asks, gate.Config{})
	ctx, withdraw := context.WithCancel(t.Context())
	first := waiting(ctx, run, call("pay", `{"cents":60}`))
	wantDenial(t, <-waiting(t.Context(), run, call("pay", `{"cents":60}`)), "only 40")
	withdraw()
	wantDenial(t, <-first, "withdrawn")
	if requests := must(run.Approvals.Waiting()); len(requests) > 0 {
		t.Errorf("still in the queue: %v", requests)
	}
	second := waiting(t.Context(), run, call("pay", `{"cents":100}`))
	run.Answer("pay", true)
	must(0, <-second)
}

func TestAskWithNoApproverIsDenied(t *testing.T) {
	home := runnertest.NewHome(t, asks)
	home.Policy.Approvers = nil
	must(0, home.Policy.Check())
	wantDenial(t, send(t.Context(), home.Start(gate.Config{}), call("pay", `{"cents":1}`), ""), "lists no approvers")
}
