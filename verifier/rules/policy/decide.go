package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// What decided, where no rule did. No rule can have these names.
const (
	ByDefault      = "default"
	ByHousekeeping = "(housekeeping)"
	ByAddress      = "(address)"
	ByMalformed    = "(malformed)"
)

// A Ruling is the policy's answer to one request.
type Ruling struct {
	Decision Decision
	Rule     string // the first of the strictest rules, or a By constant
	Reason   string
	Quorums  []Quorum // for Ask: each must be met
	Matched  []*Rule  // for explaining

	charges []charge
}

// A charge is what one action takes from one rule's limits.
type charge struct {
	rule   *Rule
	amount int64
	key    [sha256.Size]byte
}

// A Tally is a policy with what a run has used of its limits. Decisions depend
// on their order, so the caller serialises them and records them in that order.
type Tally struct {
	policy *Policy
	used   map[*Rule]*usage
}

type usage struct {
	calls, total int64
	times        []time.Time // of the calls within the rate's window
	keys         map[[sha256.Size]byte]bool
}

// NewTally returns the tally of a run that has done nothing yet.
func NewTally(p *Policy) *Tally {
	t := &Tally{p, map[*Rule]*usage{}}
	for _, r := range p.Rules {
		t.used[r] = &usage{keys: map[[sha256.Size]byte]bool{}}
	}
	return t
}

// Judge applies the rules, but not their limits, to the actions of one
// request. It is the slow half of a decision, and needs no order.
func (p *Policy) Judge(actions []*Action, advice Advice) Ruling {
	var whole Ruling
	for _, a := range actions {
		one := p.judge(a, advice)
		whole.Matched = append(whole.Matched, one.Matched...)
		if one.Decision == Deny {
			return Ruling{Decision: Deny, Rule: one.Rule, Reason: one.Reason, Matched: whole.Matched}
		}
		// Of equals, a rule explains more than the default does.
		if one.Decision.stricter(whole.Decision) || one.Decision == whole.Decision && whole.Rule == ByHousekeeping {
			whole.Decision, whole.Rule, whole.Reason = one.Decision, one.Rule, one.Reason
		}
		for _, q := range one.Quorums {
			if !slices.ContainsFunc(whole.Quorums, func(other Quorum) bool { return other.Rule == q.Rule }) {
				whole.Quorums = append(whole.Quorums, q)
			}
		}
		whole.charges = append(whole.charges, one.charges...)
	}
	return whole
}

// Denied returns a ruling that denies.
func Denied(rule, format string, args ...any) Ruling {
	return Ruling{Decision: Deny, Rule: rule, Reason: fmt.Sprintf(format, args...)}
}

func (p *Policy) judge(a *Action, advice Advice) (out Ruling) {
	var matched []*Rule
	defer func() { out.Matched = matched }()
	if a.opaque != nil && p.has(TypeTool) {
		return Denied(ByMalformed, "%v, so it may hold a tool call that no rule can see", a.opaque)
	}
	for _, r := range p.Rules {
		ok, err := r.matches(a, advice)
		if err != nil {
			return Denied(r.Name, "its condition could not be evaluated: %v", err)
		}
		if ok {
			matched = append(matched, r)
		}
	}

	// Advice must not lift the default: a request denied without it stays denied.
	switch {
	case slices.ContainsFunc(matched, func(r *Rule) bool { return !r.advisory() }):
	case a.Housekeeping:
		out = Ruling{Decision: Allow, Rule: ByHousekeeping, Reason: "no rule matches, and it needs none"}
	default:
		out = Ruling{Decision: p.Default, Rule: ByDefault, Reason: "no rule matches"}
		if p.Default == Ask {
			out.Quorums = []Quorum{{Rule: ByDefault, Need: 1, Keys: p.Approvers}}
		}
	}
	for _, r := range matched {
		if r.Decision.stricter(out.Decision) {
			out.Decision, out.Rule, out.Reason = r.Decision, r.Name, "it is the strictest rule that matches"
		}
		if r.Decision == Ask {
			out.Quorums = append(out.Quorums, r.quorum)
		}
	}

	named := func(r *Rule) bool { return !r.advisory() && r.names(a) }
	switch {
	case out.Decision == Deny:
		return out
	case a.Type != TypeHTTP:
	case !a.Address.IsValid():
		return Denied(ByAddress, "%s was not resolved to an address", a.Host)
	case Private(a.Address) && !slices.ContainsFunc(matched, named):
		return Denied(ByAddress, "%s is a private or local address, and no matching rule names it", a.Address)
	}
	for _, r := range matched {
		c, err := r.charge(a, advice)
		if err != nil {
			return Denied(r.Name, "its limit could not be evaluated: %v", err)
		}
		out.charges = append(out.charges, c)
	}
	return out
}

func (r *Rule) charge(a *Action, advice Advice) (c charge, err error) {
	c.rule = r
	if r.total != nil {
		if c.amount, err = r.total.Amount(a.variables(advice)); err != nil {
			return c, err
		}
	}
	if r.once != nil {
		var key string
		key, err = r.once.Key(a.variables(advice))
		c.key = sha256.Sum256([]byte(key))
	}
	return c, err
}

// Charge counts a judged request against its rules' limits, and returns the
// final ruling. An ask is charged while it waits, so requests that race cannot
// pass a limit together. A denial is charged nothing. The time never goes back.
func (t *Tally) Charge(judged Ruling, now time.Time) Ruling {
	for i, c := range judged.charges {
		if reason := t.used[c.rule].take(c, now); reason != "" {
			t.Undo(Ruling{charges: judged.charges[:i]})
			denied := Denied(c.rule.Name, "%s", reason)
			denied.Matched = judged.Matched
			return denied
		}
	}
	return judged
}

// Undo takes back the latest [Tally.Charge], as if it had denied.
func (t *Tally) Undo(r Ruling) {
	t.Refund(r)
	for _, c := range r.charges {
		if u := t.used[c.rule]; c.rule.Rate != nil {
			u.times = u.times[:len(u.times)-1]
		}
	}
}

// Refund gives back what an ask took, once it is certain never to be sent. It
// still counts towards rates, which also spare the approvers a flood.
func (t *Tally) Refund(r Ruling) {
	for _, c := range r.charges {
		u := t.used[c.rule]
		u.calls, u.total = u.calls-1, u.total-c.amount
		delete(u.keys, c.key)
	}
}

func (u *usage) take(c charge, now time.Time) (refusal string) {
	r := c.rule
	if r.Rate != nil {
		for len(u.times) > 0 && now.Sub(u.times[0]) >= time.Duration(r.Rate.Seconds)*time.Second {
			u.times = u.times[1:]
		}
	}
	switch {
	case r.MaxCalls > 0 && u.calls >= r.MaxCalls:
		return fmt.Sprintf("its limit of %d calls is used up", r.MaxCalls)
	case r.Rate != nil && int64(len(u.times)) >= r.Rate.Calls:
		return fmt.Sprintf("its rate of %d calls in %d seconds is used up", r.Rate.Calls, r.Rate.Seconds)
	case r.once != nil && u.keys[c.key]:
		return fmt.Sprintf("an earlier action had the same %s", r.Once)
	case r.Total != nil && c.amount > r.Total.Max-u.total:
		return fmt.Sprintf("%s is %d, and only %d of the total of %d is left",
			r.Total.Of, c.amount, r.Total.Max-u.total, r.Total.Max)
	}
	u.calls, u.total = u.calls+1, u.total+c.amount
	if r.Rate != nil {
		u.times = append(u.times, now)
	}
	if r.once != nil {
		u.keys[c.key] = true
	}
	return ""
}
