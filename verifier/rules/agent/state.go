package agentrules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/hoplog/verifier/rules/policy"
)

// MaxWaiting bounds the actions that wait for approval at once.
const MaxWaiting = 64

// What decided, besides the policy's own.
const (
	ByMandate  = "(mandate)"
	ByApproval = "(approval)"
	ByLimit    = "(limit)"
)

// Terms are what an agent run freezes.
type Terms struct {
	Policy    *policy.Policy
	Mandate   *Mandate // nil for none
	Upstreams []string
}

// A Judgement is the part of a decision that does not depend on earlier ones.
type Judgement struct {
	policy, mandate policy.Ruling
}

// Judge applies the policy and the mandate, without their limits, to a request
// as it is recorded. advise may be nil; it is called once at most. Judge is
// safe for concurrent use.
func (t *Terms) Judge(r *policy.Request, advise func([]*policy.Action) policy.Advice) ([]*policy.Action, Judgement) {
	actions, err := policy.Derive(r)
	if err != nil {
		return nil, Judgement{policy: policy.Denied(policy.ByMalformed, "%.200v", err)}
	}
	// Only RouteHTTP has its address checked, so the others must go where the operator said.
	if r.Route != policy.RouteHTTP && r.URL != "" && !slices.ContainsFunc(t.Upstreams, actions[0].Under) {
		return actions, Judgement{policy: policy.Denied(policy.ByAddress, "the URL is under none of the run's upstreams")}
	}
	var advice policy.Advice
	if advise != nil {
		advice = advise(actions)
	}
	j := Judgement{policy: t.Policy.Judge(actions, advice)}
	if t.Mandate != nil {
		j.mandate = t.Mandate.Bounds.Judge(actions, nil)
	}
	return actions, j
}

// Reachable reports whether a web request's host is worth looking up.
func (t *Terms) Reachable(target *policy.Action) bool {
	return t.Policy.Reachable(target) && (t.Mandate == nil || t.Mandate.Bounds.Reachable(target))
}

// A State holds what the hops so far add up to. Call its methods in the order of
// the chain, each with the time of its hop.
type State struct {
	terms           *Terms
	policy, mandate *policy.Tally
	waiting         map[uint64]*ask
	unanswered      map[uint64]policy.Route
}

type ask struct {
	decided Decided
	poll    *Poll
	route   policy.Route
}

// Decided is a final ruling, with what it has taken from the limits.
type Decided struct {
	policy.Ruling
	mandate policy.Ruling
}

// NewState returns the book of a run that has done nothing yet.
func NewState(t *Terms) *State {
	b := &State{
		terms: t, policy: policy.NewTally(t.Policy),
		waiting: map[uint64]*ask{}, unanswered: map[uint64]policy.Route{},
	}
	if t.Mandate != nil {
		b.mandate = policy.NewTally(t.Mandate.Bounds)
	}
	return b
}

// Decide finishes a decision and charges it to the limits. Follow it with
// [State.Sent] if it allows, and with [State.Wait] if it asks.
func (b *State) Decide(j Judgement, now time.Time) Decided {
	d := Decided{Ruling: b.policy.Charge(j.policy, now)}
	if d.Decision == policy.Deny {
		return d
	}
	deny := func(rule, reason string) Decided {
		b.policy.Undo(d.Ruling)
		denied := policy.Denied(rule, "%s", reason)
		denied.Matched = d.Matched
		return Decided{Ruling: denied}
	}
	if d.Decision == policy.Ask && len(b.waiting) >= MaxWaiting {
		return deny(ByLimit, fmt.Sprintf("%d actions already wait for approval", MaxWaiting))
	}
	if m := b.terms.Mandate; m != nil {
		if err := m.InForce(now); err != nil {
			return deny(ByMandate, err.Error())
		}
		if d.mandate = b.mandate.Charge(j.mandate, now); d.mandate.Rule == policy.ByDefault {
			return deny(ByMandate, "it does not cover this action")
		} else if d.mandate.Decision != policy.Allow {
			return deny(ByMandate, d.mandate.Reason)
		}
	}
	return d
}

// Sent notes that a request was let through, and is owed a result.
func (b *State) Sent(seq uint64, route policy.Route) {
	if route != policy.RouteAnswer {
		b.unanswered[seq] = route
	}
}

// Wait opens the poll for a request that was decided ask.
func (b *State) Wait(s Statement, route policy.Route, d Decided) *Poll {
	a := &ask{d, &Poll{Statement: s, Quorums: d.Quorums}, route}
	b.waiting[s.Seq] = a
	return a.poll
}

// ErrNotWaiting is returned for an action that never asked, or has been settled.
var ErrNotWaiting = errors.New("the action is not waiting for approval")

// Approve counts an approval of the action seq.
func (b *State) Approve(seq uint64, a Approval, now time.Time) error {
	if b.waiting[seq] == nil {
		return ErrNotWaiting
	}
	return b.waiting[seq].poll.Add(a, now)
}

// Release settles a waiting action as allowed, or says why it cannot be and
// leaves it waiting. The rule is ByApproval or ByMandate.
func (b *State) Release(seq uint64, now time.Time) (rule string, err error) {
	a := b.waiting[seq]
	if a == nil {
		return ByApproval, ErrNotWaiting
	}
	if err := a.poll.Grants(now); err != nil {
		return ByApproval, err
	}
	if m := b.terms.Mandate; m != nil {
		if err := m.InForce(now); err != nil {
			return ByMandate, err
		}
	}
	delete(b.waiting, seq)
	b.Sent(seq, a.route)
	return ByApproval, nil
}

// Withdraw settles a waiting action as denied, and gives back what it took.
func (b *State) Withdraw(seq uint64) error {
	a := b.waiting[seq]
	if a == nil {
		return ErrNotWaiting
	}
	delete(b.waiting, seq)
	b.policy.Refund(a.decided.Ruling)
	if b.mandate != nil {
		b.mandate.Refund(a.decided.mandate)
	}
	return nil
}

// Answered notes the result of the request seq, and returns its route.
func (b *State) Answered(seq uint64) (policy.Route, error) {
	route, ok := b.unanswered[seq]
	if !ok {
		return "", fmt.Errorf("action %d was never let through, or already has a result", seq)
	}
	delete(b.unanswered, seq)
	return route, nil
}

// Unknown lists the requests that were let through and have no result.
func (b *State) Unknown() []uint64 { return slices.Sorted(maps.Keys(b.unanswered)) }
