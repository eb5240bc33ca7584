package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

type onWaitKey struct{}

// OnWait returns a context under which [Gate.Decide] calls f once, if and when
// it starts to wait for an approver.
func OnWait(ctx context.Context, f func()) context.Context {
	return context.WithValue(ctx, onWaitKey{}, f)
}

// A waiter takes one ask from its request to its settlement. Only its own
// goroutine touches its poll.
type waiter struct {
	*Gate
	party, rule string
	pending     *agentrules.PendingRequest
	poll        *agentrules.Poll
	spends      bool // whether it holds a share of the mandate's budget
}

// newWaiter opens the poll. The caller holds mu, and must call waiters.Done.
func (g *Gate) newWaiter(seq uint64, hop journal.Hop, d *draft, decided agentrules.Decided) (*waiter, error) {
	pending, err := agentrules.NewPendingRequest(g.journal.Origin(), g.journal.Run(), seq, d.head, d.body,
		hop.Time, g.config.Policy.ApprovalTimeout())
	if g.broken(err) != nil {
		return nil, err
	}
	pending.Quorums = decided.Quorums
	g.waiters.Add(1)
	return &waiter{
		Gate: g, party: hop.From, rule: decided.Rule, pending: pending,
		poll: g.state.Wait(pending.Statement, decided), spends: decided.Judgement.Spends(),
	}, nil
}

// wait returns nil once the action is settled as allowed, on disk.
func (w *waiter) wait(ctx context.Context, what string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.life, func() { cancel(ErrClosed) })()
	ctx, stop := context.WithTimeoutCause(ctx, w.pending.Expiry().Sub(w.pending.Asked),
		fmt.Errorf("it was not approved within %s", w.config.Policy.ApprovalTimeout()))
	defer stop()

	last, refusal := w.collect(ctx, what)
	var awaited *record.Awaited
	if refusal == nil {
		// A checkpoint that covers the last approval covers the earlier ones.
		awaited, refusal = w.journal.Await(ctx, last)
		if refusal != nil && ctx.Err() == nil {
			w.notice("the approval of %s did not reach the log: %v", w.pending.ShortID(), refusal)
			refusal = errors.New("its approval did not reach the log in time")
		}
	}
	refusal = cause(ctx, refusal)
	if errors.Is(refusal, context.Canceled) {
		refusal = errors.New("it was withdrawn before an answer came")
	}
	denial, err := w.settle(refusal, awaited)
	switch {
	case w.broken(err) != nil:
		return err
	case denial != nil:
		traceOf(ctx).denied(denial)
		return w.denied(what, len(w.pending.HeadOpening.Data)+len(w.pending.BodyOpening.Data), denial)
	}
	w.notice("%.120s: approved", what)
	return nil
}

// cause prefers the reason that ctx ended, if it has.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// collect records answers until the poll is met, and returns the last one's hop.
func (w *waiter) collect(ctx context.Context, what string) (last uint64, err error) {
	why := fmt.Sprintf("the rule %s asks for approval", w.rule)
	if w.rule == agentrules.ByChange {
		why = "the server has changed this tool, so a call of it needs approval"
	}
	switch {
	case len(w.pending.Approvers()) == 0:
		return 0, fmt.Errorf("%s, and the policy lists no approvers", why)
	case w.config.Approvals == nil:
		return 0, fmt.Errorf("%s, and this run takes none", why)
	}
	entry, err := w.config.Approvals.Post(w.pending)
	if err != nil {
		return 0, w.queueFailed(err)
	}
	defer entry.Close()
	w.notice("%.120s: waiting for approval (rule %s) until %s. Answer with: hoplog approve %s",
		what, w.rule, w.pending.Expiry().Local().Format(time.TimeOnly), w.pending.ShortID())
	if f, ok := ctx.Value(onWaitKey{}).(func()); ok {
		f()
	}
	over := traceOf(ctx).waiting(w.pending, w.rule)
	defer over()
	for w.poll.Lacking() > 0 && w.poll.DeniedBy == "" {
		submission, err := entry.Next(ctx)
		if err != nil && ctx.Err() == nil {
			return 0, w.queueFailed(err)
		} else if err != nil {
			return 0, err
		}
		if seq, ok := w.take(entry, submission); ok {
			last = seq
		}
	}
	if w.poll.DeniedBy != "" {
		return 0, w.poll.Grants(w.pending.Asked)
	}
	return last, nil
}

// queueFailed tells the operator the cause, and keeps host paths from the agent.
func (w *waiter) queueFailed(err error) error {
	w.notice("the approval queue failed: %v", err)
	return errors.New("the approval queue failed")
}

// take records an answer if it is valid. A void one changes nothing, so
// whoever can reach the queue still cannot deny an action without a key.
func (w *waiter) take(entry *approvals.Entry, submission approvals.Submission) (seq uint64, ok bool) {
	w.mu.Lock()
	now := w.now()
	err := w.state.Approve(w.pending.Seq, submission.Approval, now)
	if err == nil {
		seq, err = w.journal.Add(journal.Hop{
			From: "approver", To: broker, Kind: record.KindApproval, Decision: string(submission.Approval.Answer),
			Ref: w.pending.Seq, Time: now,
			Content: []journal.Content{journal.JSON(agentrules.ContentApproval, submission.Approval)},
		})
		w.broken(err)
	}
	w.mu.Unlock()
	if err == nil {
		err = w.broken(w.journal.Sync())
	}
	if failed := entry.Acknowledge(submission, w.poll, err); failed != nil {
		w.queueFailed(failed)
	}
	return seq, err == nil
}

// settle records the end of the wait. The clock is read again: the approval
// must still be in force now that it is in the log.
func (w *waiter) settle(refusal error, awaited *record.Awaited) (denial *Denial, err error) {
	seq, rule := w.pending.Seq, agentrules.ByApproval
	w.mu.Lock()
	hop := journal.Hop{From: broker, To: w.party, Kind: agentrules.KindSettle, Ref: seq, Time: w.now()}
	refusal = cause(w.life, refusal)
	if refusal == nil {
		rule, refusal = w.state.Release(seq, hop.Time)
	}
	reason := "it has the approvals that it needs"
	var refund []policy.Charge
	if refusal == nil {
		hop.Decision = string(policy.Allow)
		hop.Awaited = awaited
	} else {
		denial = &Denial{Seq: seq, Rule: rule, Reason: refusal.Error()}
		hop.Decision = string(policy.Deny)
		reason = denial.Reason
		refund = w.state.Held(seq)
		var notWaiting error
		err = w.spend(w.spends, func(int64) { notWaiting = w.state.Withdraw(seq) })
		err = errors.Join(err, notWaiting)
	}
	hop.Content = []journal.Content{ruling(agentrules.Ruling{Rule: rule, Reason: reason})}
	if err == nil {
		err = w.addSettlement(hop, refund)
	}
	w.broken(err)
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return denial, w.journal.Sync()
}
