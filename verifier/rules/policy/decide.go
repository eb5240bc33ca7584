package policy

import (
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
	// RetryAfter is how long until a rate that denies has room again.
	RetryAfter time.Duration

	charges []charge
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
		explains := one.Decision == whole.Decision && whole.Rule == ByHousekeeping
		if one.Decision.Stricter(whole.Decision) || explains {
			whole.Decision = one.Decision
			whole.Rule = one.Rule
			whole.Reason = one.Reason
		}
		for _, q := range one.Quorums {
			if !whole.asks(q.Rule) {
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
	if a.opaque != nil && p.Has(TypeTool) {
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
	case a.Housekeeping && !(p.BoundsTools && a.Type == TypeTool):
		out = Ruling{Decision: Allow, Rule: ByHousekeeping, Reason: "no rule matches, and it needs none"}
	default:
		out = Ruling{Decision: p.Default, Rule: ByDefault, Reason: "no rule matches"}
		if p.Default == Ask {
			out.Quorums = []Quorum{p.AnyApprover(ByDefault)}
		}
	}
	for _, r := range matched {
		if r.Decision.Stricter(out.Decision) {
			out.Decision = r.Decision
			out.Rule = r.Name
			out.Reason = "it is the strictest rule that matches"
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
