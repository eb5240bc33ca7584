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
	ticket      *agentrules.PendingRequest
	poll        *agentrules.Poll
}

// newWaiter opens the poll. The caller holds mu, and must call waiters.Done.
func (g *Gate) newWaiter(seq uint64, hop journal.Hop, d *draft, decided agentrules.Decided) (*waiter, error) {
	ticket, err := agentrules.NewPendingRequest(g.journal.Origin(), g.journal.Run(), seq, d.head, d.body,
		hop.Time, g.config.Policy.ApprovalTimeout())
	if g.broken(err) != nil {
		return nil, err
	}
	ticket.Quorums = decided.Quorums
	g.waiters.Add(1)
	return &waiter{g, hop.From, decided.Rule, ticket, g.book.Wait(ticket.Statement, d.request.Route, decided)}, nil
}

// wait returns nil once the action is settled as allowed, on disk.
func (w *waiter) wait(ctx context.Context, what string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.life, func() { cancel(ErrClosed) })()
	ctx, stop := context.WithTimeoutCause(ctx, w.ticket.Expiry().Sub(w.ticket.Asked),
		fmt.Errorf("it was not approved within %s", w.config.Policy.ApprovalTimeout()))
	defer stop()

	last, refusal := w.collect(ctx, what)
	var awaited *record.Awaited
	if refusal == nil {
		// A checkpoint that covers the last approval covers the earlier ones.
		if awaited, refusal = w.journal.Await(ctx, last); refusal != nil && ctx.Err() == nil {
			w.notice("the approval of %s did not reach the log: %v", w.ticket.ShortID(), refusal)
			refusal = errors.New("its approval did not reach the log in time")
		}
	}
	if refusal = cause(ctx, refusal); errors.Is(refusal, context.Canceled) {
		refusal = errors.New("it was withdrawn before an answer came")
	}
	denial, err := w.settle(refusal, awaited)
	switch {
	case w.broken(err) != nil:
		return err
	case denial != nil:
		return w.denied(what, len(w.ticket.HeadOpening.Data)+len(w.ticket.BodyOpening.Data), denial)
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
	switch {
	case len(w.ticket.Approvers()) == 0:
		return 0, fmt.Errorf("the rule %s asks for approval, and the policy lists no approvers", w.rule)
	case w.config.Approvals == nil:
		return 0, fmt.Errorf("the rule %s asks for approval, and this run takes none", w.rule)
	}
	tray, err := w.config.Approvals.Post(w.ticket)
	if err != nil {
		return 0, w.deskFailed(err)
	}
	defer tray.Close()
	w.notice("%.120s: waiting for approval (rule %s) until %s. Answer with: hoplog approve %s",
		what, w.rule, w.ticket.Expiry().Local().Format(time.TimeOnly), w.ticket.ShortID())
	if f, ok := ctx.Value(onWaitKey{}).(func()); ok {
		f()
	}
	for w.poll.Lacking() > 0 && w.poll.DeniedBy == "" {
		slip, err := tray.Next(ctx)
		if err != nil && ctx.Err() == nil {
			return 0, w.deskFailed(err)
		} else if err != nil {
			return 0, err
		}
		if seq, ok := w.take(tray, slip); ok {
			last = seq
		}
	}
	if w.poll.DeniedBy != "" {
		return 0, w.poll.Grants(w.ticket.Asked)
	}
	return last, nil
}

// deskFailed tells the operator the cause, and keeps host paths from the agent.
func (w *waiter) deskFailed(err error) error {
	w.notice("the approvals desk failed: %v", err)
	return errors.New("the approvals desk failed")
}

// take records an answer if it is valid. A void one changes nothing, so
// whoever can reach the desk still cannot deny an action without a key.
func (w *waiter) take(tray *approvals.Entry, slip approvals.Submission) (seq uint64, ok bool) {
	w.mu.Lock()
	now := w.now()
	err := w.book.Approve(w.ticket.Seq, slip.Approval, now)
	if err == nil {
		seq, err = w.journal.Add(journal.Hop{
			From: "approver", To: broker, Kind: record.KindApproval, Decision: string(slip.Approval.Answer),
			Ref: w.ticket.Seq, Time: now, Content: []journal.Content{journal.JSON(agentrules.ContentApproval, slip.Approval)},
		})
		w.broken(err)
	}
	w.mu.Unlock()
	if err == nil {
		err = w.broken(w.journal.Sync())
	}
	if failed := tray.Acknowledge(slip, w.poll, err); failed != nil {
		w.deskFailed(failed)
	}
	return seq, err == nil
}

// settle records the end of the wait. The clock is read again: the approval
// must still be in force now that it is in the log.
func (w *waiter) settle(refusal error, awaited *record.Awaited) (denial *Denial, err error) {
	seq, rule := w.ticket.Seq, agentrules.ByApproval
	w.mu.Lock()
	hop := journal.Hop{From: broker, To: w.party, Kind: agentrules.KindSettle, Ref: seq, Time: w.now()}
	if refusal = cause(w.life, refusal); refusal == nil {
		rule, refusal = w.book.Release(seq, hop.Time)
	}
	if refusal == nil {
		hop.Decision, hop.Awaited = string(policy.Allow), awaited
		hop.Content = []journal.Content{ruling(rule, "it has the approvals that it needs")}
	} else {
		denial, err = &Denial{seq, rule, refusal.Error()}, w.book.Withdraw(seq)
		hop.Decision, hop.Content = string(policy.Deny), []journal.Content{ruling(rule, denial.Reason)}
	}
	if err == nil {
		_, err = w.journal.Add(hop)
	}
	w.broken(err)
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return denial, w.journal.Sync()
}
