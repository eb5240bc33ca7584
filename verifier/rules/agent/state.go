package agentrules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/hoplog/verifier/rules/policy"
)

const (
	// MaxWaiting bounds the actions that wait for approval at once.
	MaxWaiting = 64
	// maxCredits bounds the calls that are remembered so as to count once. The oldest is forgotten first.
	maxCredits = 1024
)

// What decided, besides the policy's own.
const (
	ByMandate  = "(mandate)"
	ByApproval = "(approval)"
	ByLimit    = "(limit)"
	ByChange   = "(changed tool)"
)

// A State holds what the hops so far add up to. Call its methods in the order of
// the chain, each with the time of its hop.
type State struct {
	terms           *Terms
	policy, mandate *policy.Tally
	waiting         map[uint64]*ask
	unanswered      map[uint64]*Decided
	credits         []*credit
	changed         map[ChangedTool]bool
}

type ask struct {
	decided Decided
	poll    *Poll
}

// A credit is left by a call that went ahead and is expected to come again:
// a proposal comes again as an MCP call, and a call that needs input as a retry.
type credit struct {
	Judgement
	approvedUntil time.Time
}

// Decided is a final ruling, with what it has taken from the limits.
type Decided struct {
	policy.Ruling
	// Judgement is the request as it was judged, before any credit was set against it.
	Judgement Judgement

	mandate       policy.Ruling
	approvedUntil time.Time
	retried       bool // whether it has left a credit for its retry
}

// NewState returns the state of a run that has done nothing yet.
func NewState(t *Terms) *State {
	s := &State{
		terms: t, policy: policy.NewTally(t.Policy), mandate: policy.NewTally(policy.Blank()),
		waiting: map[uint64]*ask{}, unanswered: map[uint64]*Decided{}, changed: map[ChangedTool]bool{},
	}
	if t.Mandate != nil {
		s.mandate = policy.NewTally(t.Mandate.Bounds)
	}
	return s
}

// Decide finishes a decision and charges it to the limits. Follow it with
// [State.Sent] if it allows, and with [State.Wait] if it asks.
func (s *State) Decide(j Judgement, now time.Time) Decided {
	if slices.ContainsFunc(j.tools, func(name string) bool { return s.changed[ChangedTool{j.server, name}] }) {
		const reason = "the server has changed this tool since it first listed it"
		j.policy = j.policy.Asking(s.terms.Policy.AnyApprover(ByChange), reason)
	}
	d := Decided{Judgement: j, Ruling: j.policy, mandate: j.mandate}
	at := slices.IndexFunc(s.credits, func(c *credit) bool { return c.covers(j) })
	if at >= 0 {
		earlier := s.credits[at]
		d.Ruling = d.After(earlier.policy, now.Before(earlier.approvedUntil))
		d.mandate = d.mandate.After(earlier.mandate, false)
		d.approvedUntil = earlier.approvedUntil
	}
	d.Ruling = s.policy.Charge(d.Ruling, now)
	if d.Decision == policy.Deny {
		return d
	}
	if rule, err := s.admit(d, now); err != nil {
		s.policy.Undo(d.Ruling)
		denied := policy.Denied(rule, "%v", err)
		denied.Matched = d.Matched
		return Decided{Ruling: denied, Judgement: j}
	}
	if at >= 0 {
		s.credits = slices.Delete(s.credits, at, at+1)
	}
	return d
}

// covers reports whether j is the call that the credit expects.
func (c *credit) covers(j Judgement) bool {
	if j.call == nil || !j.IsMCP() || j.call.method != c.call.method || j.call.args != c.call.args {
		return false
	}
	if c.route == policy.RouteCall {
		return j.call.tool == c.call.tool || j.call.tool == policy.BareName(c.call.tool)
	}
	return j.call.retry && j.call.tool == c.call.tool && j.server == c.server
}

// admit applies what lies outside the policy, and charges the mandate if that lets the request through.
func (s *State) admit(d Decided, now time.Time) (rule string, err error) {
	if d.Decision == policy.Ask && len(s.waiting) >= MaxWaiting {
		return ByLimit, fmt.Errorf("%d actions already wait for approval", MaxWaiting)
	}
	m := s.terms.Mandate
	if m == nil {
		return "", nil
	}
	if err := m.InForce(now); err != nil {
		return ByMandate, err
	}
	amount, elsewhere := d.mandate.Amount(), d.Judgement.SpentElsewhere
	if amount > 0 && elsewhere > 0 && amount > m.Budget.Max-s.Spent()-elsewhere {
		total := policy.Total{Of: m.Budget.Of, Max: m.Budget.Max}
		return ByMandate, fmt.Errorf("%s: other runs spent %d", total.Shortfall(amount, s.Spent()+elsewhere),
			elsewhere)
	}
	switch charged := s.mandate.Charge(d.mandate, now); {
	case charged.Rule == policy.ByDefault:
		return ByMandate, errors.New("it does not cover this action")
	case charged.Decision != policy.Allow:
		return ByMandate, errors.New(charged.Reason)
	}
	return "", nil
}

// Spent returns what this run has taken from the mandate's budget.
func (s *State) Spent() int64 { return s.mandate.Total() }

// Sent notes that a request was let through.
func (s *State) Sent(seq uint64, d Decided) {
	j := d.Judgement
	switch first := s.unanswered[j.Ref]; {
	case j.route.HasResult():
		s.unanswered[seq] = &d
	case j.route == policy.RouteCall:
		s.leaveCredit(&d)
	case j.needsInput && first != nil && !first.retried:
		first.retried = true
		s.leaveCredit(first)
	}
}

func (s *State) leaveCredit(d *Decided) {
	if d.Judgement.call == nil {
		return
	}
	if len(s.credits) == maxCredits {
		s.credits = slices.Delete(s.credits, 0, 1)
	}
	s.credits = append(s.credits, &credit{d.Judgement, d.approvedUntil})
}

// Change notes that a server has changed a tool, so that each call of it needs approval from now on.
func (s *State) Change(tool ChangedTool) { s.changed[tool] = true }

// Wait opens the poll for a request that was decided ask.
func (s *State) Wait(statement Statement, d Decided) *Poll {
	poll := &Poll{Statement: statement, Quorums: d.Quorums}
	s.waiting[statement.Seq] = &ask{d, poll}
	return poll
}

var errNotWaiting = errors.New("the action is not waiting for approval")

// Approve counts an approval of the action seq.
func (s *State) Approve(seq uint64, a Approval, now time.Time) error {
	if s.waiting[seq] == nil {
		return errNotWaiting
	}
	return s.waiting[seq].poll.Add(a, now)
}

// Release settles a waiting action as allowed, or says why it cannot be and
// leaves it waiting. The rule is ByApproval or ByMandate.
func (s *State) Release(seq uint64, now time.Time) (rule string, err error) {
	a := s.waiting[seq]
	if a == nil {
		return ByApproval, errNotWaiting
	}
	if err := a.poll.Grants(now); err != nil {
		return ByApproval, err
	}
	if m := s.terms.Mandate; m != nil {
		if err := m.InForce(now); err != nil {
			return ByMandate, err
		}
	}
	delete(s.waiting, seq)
	a.decided.approvedUntil = a.poll.Statement.Expiry()
	s.Sent(seq, a.decided)
	return ByApproval, nil
}

// Withdraw settles a waiting action as denied, and gives back what it took.
func (s *State) Withdraw(seq uint64) error {
	a := s.waiting[seq]
	if a == nil {
		return errNotWaiting
	}
	delete(s.waiting, seq)
	s.policy.Refund(a.decided.Ruling)
	s.mandate.Refund(a.decided.mandate)
	return nil
}

// Answered notes the result of the request seq, and returns how that was decided.
func (s *State) Answered(seq uint64) (*Decided, error) {
	d := s.unanswered[seq]
	if d == nil {
		return nil, fmt.Errorf("action %d was never let through, or already has a result", seq)
	}
	delete(s.unanswered, seq)
	return d, nil
}

// Spend counts the tokens of a model call against the budgets of the rules that it matched.
func (s *State) Spend(d *Decided, tokens int64) { s.policy.Spend(d.Ruling, tokens) }

// Unknown lists the requests that were let through and have no result.
func (s *State) Unknown() []uint64 { return slices.Sorted(maps.Keys(s.unanswered)) }
