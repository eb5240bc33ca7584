package agentrules

import (
	"errors"
	"fmt"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay replays a run that went through the gate. Another kind of run embeds
// it, handles its own kinds of hop and passes the rest on.
type Replay struct {
	// Summary adds up the hops so far.
	Summary Summary

	l     *replay.Ledger
	terms *Terms // nil if they are withheld or malformed
	// book is nil once a decision could not be followed, since the limits of
	// later ones depend on it. lost then says why.
	book       *State
	lost       error
	mandated   bool
	clock      time.Time
	lastAnswer map[uint64]uint64 // by waiting action, the hop of its latest approval
	evidence
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	a := &Replay{l: l, lastAnswer: map[uint64]uint64{}, evidence: newEvidence()}
	_, _, a.mandated = freeze.Find(ContentMandate)
	terms := new(Terms)
	data, err := freeze.Content(ContentPolicy)
	if err == nil {
		if terms.Policy, err = policy.Thaw(data); err != nil {
			err = fmt.Errorf("the frozen policy is malformed: %w", err)
		}
	}
	if err == nil {
		err = freeze.Decode(ContentUpstreams, &terms.Upstreams)
	}
	if !a.follows(replay.Policy, err) {
		return a
	}
	if a.mandated {
		if data, err = freeze.Content(ContentMandate); err == nil {
			terms.Mandate, err = ParseMandate(data)
		}
		if err == nil && terms.Mandate.Origin != l.Origin {
			err = errors.New("the mandate was signed for another log")
		}
		if !a.follows(replay.Mandate, err) {
			return a
		}
		l.Signer("mandate", terms.Mandate.Signer)
	}
	a.terms, a.book = terms, NewState(terms)
	return a
}

// follows is [replay.Ledger.Holds] for what later decisions depend on.
func (a *Replay) follows(c replay.Check, err error) bool {
	if !a.l.Holds(c, err) && a.lost == nil {
		a.book, a.lost = nil, err
	}
	return err == nil
}

func (a *Replay) Step(hop *record.Hop) {
	switch b := &hop.Body; b.Kind {
	case record.KindStart, record.KindTerminal, "isolation":
	case KindRequest:
		a.acts(hop)
		a.request(hop)
	case record.KindApproval:
		a.approval(hop)
	case KindSettle:
		a.settle(hop)
	case KindResult:
		a.result(hop)
	case KindObserved:
		a.observed(hop)
	case KindArtifact:
		a.artifact(hop)
	case KindCoverage:
		a.claim(hop)
	case KindRefusal:
		a.Summary.Denied++
		a.decides(hop, string(policy.Deny))
	case KindNote:
		a.decides(hop, "")
	default:
		a.l.Fail(replay.Lifecycle, "hop %d is of the kind %s, which an agent's run does not have", hop.Leaf.Seq, b.Kind)
	}
}

// decides keeps a hop that nothing replays from passing for a decision.
func (a *Replay) decides(hop *record.Hop, only string) {
	if b := &hop.Body; b.Decision != only {
		a.l.Fail(replay.Policy, "hop %d (%s) cannot have the decision %q", hop.Leaf.Seq, b.Kind, b.Decision)
	}
}

// tick follows the recorder's clock, which rates and expiry depend on.
func (a *Replay) tick(c replay.Check, hop *record.Hop) bool {
	if hop.Body.Time.Before(a.clock) {
		return a.follows(c, fmt.Errorf("hop %d is dated before an earlier decision", hop.Leaf.Seq))
	}
	a.clock = hop.Body.Time
	return a.book != nil
}

func (a *Replay) request(hop *record.Hop) {
	seq, recorded := hop.Leaf.Seq, policy.Decision(hop.Body.Decision)
	switch recorded {
	case policy.Allow:
		a.Summary.Allowed++
	case policy.Ask:
		a.Summary.Asked++
	default:
		a.Summary.Denied++
	}
	r, err := ReadRequest(hop)
	if !a.follows(replay.Policy, err) || a.terms == nil {
		return
	}
	a.accountForHidden(hop, *r)
	var ruling Ruling
	if !a.follows(replay.Policy, hop.Decode(ContentRuling, &ruling)) || !a.tick(replay.Policy, hop) {
		return
	}
	_, judgement := a.terms.Judge(r, func([]*policy.Action) (advice policy.Advice) {
		if a.terms.Policy.ReadsAdvice() {
			err = hop.Decode(ContentAdvice, &advice)
		}
		return advice
	})
	if !a.follows(replay.Policy, errors.Join(err, a.checkRoute(hop, r))) {
		return
	}
	decided := a.book.Decide(judgement, hop.Body.Time)
	if decided.Decision != recorded || decided.Rule != ruling.Rule {
		check := replay.Policy
		if decided.Rule == ByMandate {
			check = replay.Mandate
		} else if decided.Decision == policy.Ask && recorded == policy.Allow {
			a.l.Fail(replay.Approvals, "action %d needed an approval and went ahead without one", seq)
		}
		a.follows(check, fmt.Errorf("action %d is recorded as %s by %.64q, but replays as %s by %q: %s",
			seq, recorded, ruling.Rule, decided.Decision, decided.Rule, decided.Reason))
		return
	}
	switch recorded {
	case policy.Allow:
		a.book.Sent(seq, r.Route)
	case policy.Ask:
		opening := func(name string) Opening {
			_, o, _ := hop.Find(name)
			return Opening{Nonce: o.Nonce, Data: o.Data}
		}
		ticket, err := NewPendingRequest(a.l.Origin, a.l.Run, seq, opening(ContentRequest),
			opening(ContentBody), hop.Body.Time, a.terms.Policy.ApprovalTimeout())
		if a.follows(replay.Approvals, err) {
			a.book.Wait(ticket.Statement, r.Route, decided)
		}
	}
}

func (a *Replay) approval(hop *record.Hop) {
	var signed Approval
	if !a.follows(replay.Approvals, hop.Decode(ContentApproval, &signed)) || !a.tick(replay.Approvals, hop) {
		return
	}
	err := a.book.Approve(hop.Body.Ref, signed, hop.Body.Time)
	if err == nil && hop.Body.Decision != string(signed.Answer) {
		err = fmt.Errorf("it is recorded as %q, and signed as %s", hop.Body.Decision, signed.Answer)
	}
	if err != nil {
		a.l.Fail(replay.Approvals, "hop %d, an approval of action %d: %v", hop.Leaf.Seq, hop.Body.Ref, err)
		return
	}
	a.lastAnswer[hop.Body.Ref] = hop.Leaf.Seq
	a.l.Signer("approver", signed.Approver)
}

func (a *Replay) settle(hop *record.Hop) {
	b, last := &hop.Body, a.lastAnswer[hop.Body.Ref]
	delete(a.lastAnswer, b.Ref)
	if !a.tick(replay.Approvals, hop) {
		return
	}
	check, err := replay.Approvals, errors.New("its decision is neither allow nor deny")
	switch policy.Decision(b.Decision) {
	case policy.Deny:
		err = a.book.Withdraw(b.Ref)
	case policy.Allow:
		var rule string
		if rule, err = a.book.Release(b.Ref, b.Time); rule == ByMandate {
			check = replay.Mandate
		}
		// The verifier has checked that a cited checkpoint holds the cited hop.
		if err == nil && (b.Awaited == nil || b.Awaited.Seq != last) {
			err = fmt.Errorf("it cites no checkpoint that holds the approval in hop %d", last)
		}
		a.Summary.Approved++
	}
	if err != nil {
		a.follows(check, fmt.Errorf("hop %d settles action %d as %s, but %w", hop.Leaf.Seq, b.Ref, b.Decision, err))
	}
}

func (a *Replay) Finish(ending record.State) {
	l, s := a.l, &a.Summary
	a.finishEvidence(ending)
	if a.lost != nil {
		note := l.Missing
		if _, withheld := errors.AsType[*record.WithheldError](a.lost); withheld {
			note = l.Withheld
		}
		for check, applies := range map[replay.Check]bool{replay.Policy: true, replay.Results: true, replay.Approvals: s.Asked > 0, replay.Mandate: a.mandated} {
			if applies {
				note(check, "not checked in full: %v", a.lost)
			}
		}
		return
	}
	l.Pass(replay.Policy, "each decision follows from the frozen policy: %d allowed, %d asked, %d denied",
		s.Allowed, s.Asked, s.Denied)
	if s.Asked > 0 {
		l.Pass(replay.Approvals, "%s waited and %d went ahead, each after its signed approvals were in the log",
			text.Count(s.Asked, "action"), s.Approved)
	}
	if m := a.terms.Mandate; m != nil {
		l.Pass(replay.Mandate, "nothing went ahead outside the mandate of %s: %s", record.KeyName(m.Signer), m.MandateTerms)
	}
	if s.Unknown = a.book.Unknown(); len(s.Unknown) > 0 {
		l.Weak(replay.Results, "the outcome of %s is unknown, first in hop %d: it was let through and has no result",
			text.Count(len(s.Unknown), "action"), s.Unknown[0])
	} else if s.Allowed+s.Approved > 0 {
		l.Pass(replay.Results, "each action that went ahead has a recorded result")
	}
}
