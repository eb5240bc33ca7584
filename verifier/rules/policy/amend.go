package policy

import "slices"

// After returns the ruling on a call that has gone ahead once before: as the
// model's proposal, or as the first try of an MCP request. No rule charges it
// again. While the earlier approval is in force, no rule asks again either.
func (r Ruling) After(earlier Ruling, approved bool) Ruling {
	r.charges = slices.DeleteFunc(slices.Clone(r.charges), func(c charge) bool {
		return slices.Contains(earlier.charges, c)
	})
	if r.Decision != Ask || !approved {
		return r
	}
	r.Quorums = slices.DeleteFunc(slices.Clone(r.Quorums), func(q Quorum) bool { return earlier.asks(q.Rule) })
	if len(r.Quorums) == 0 {
		r.Decision = Allow
		r.Reason = "this call has already been approved"
	} else {
		r.Rule = r.Quorums[0].Rule
	}
	return r
}

func (r Ruling) asks(rule string) bool {
	return slices.ContainsFunc(r.Quorums, func(q Quorum) bool { return q.Rule == rule })
}

// Asking returns the ruling with one more quorum to meet, unless it denies.
func (r Ruling) Asking(q Quorum, reason string) Ruling {
	if r.Decision == Deny || r.asks(q.Rule) {
		return r
	}
	if r.Decision == Allow {
		r.Decision = Ask
		r.Rule = q.Rule
		r.Reason = reason
	}
	r.Quorums = append(slices.Clip(r.Quorums), q)
	return r
}

// AnyApprover returns the quorum that any one of the policy's approvers meets.
func (p *Policy) AnyApprover(rule string) Quorum {
	return Quorum{Rule: rule, Need: 1, Keys: p.Approvers}
}

// Unhidden is what the real bytes of a request add to the ruling on its record,
// where markers stand for hidden values. It can only make that ruling stricter,
// so a replay can take the recorder's word for it.
type Unhidden struct {
	// Denied names the rule that denies the real bytes.
	Denied string `json:"denied,omitzero"`
	// Rules lists the rules that match only the real bytes, and "default" if that asks.
	Rules []string `json:"rules,omitempty"`
}

// Beyond returns what the ruling on the real bytes adds to the one on the record.
func (r Ruling) Beyond(recorded Ruling) Unhidden {
	if recorded.Decision == Deny {
		return Unhidden{}
	}
	if r.Decision == Deny {
		return Unhidden{Denied: r.Rule}
	}
	var u Unhidden
	seen := slices.Clone(recorded.charges)
	for _, c := range r.charges {
		at := slices.IndexFunc(seen, func(other charge) bool { return other.rule == c.rule })
		switch {
		case at >= 0 && seen[at].amount >= c.amount:
			seen = slices.Delete(seen, at, at+1)
		case c.rule.Total != nil || c.rule.Once != "":
			// No replay could follow a limit that is charged with a hidden value.
			return Unhidden{Denied: c.rule.Name}
		default:
			u.Rules = append(u.Rules, c.rule.Name)
		}
	}
	if r.asks(ByDefault) && !recorded.asks(ByDefault) {
		u.Rules = append(u.Rules, ByDefault)
	}
	return u
}

// Tighten returns the ruling on a record, with what its real bytes add.
func (p *Policy) Tighten(r Ruling, u Unhidden) Ruling {
	const reason = "it decides on a value that is hidden in the record"
	if r.Decision == Deny {
		return r
	}
	if u.Denied != "" {
		return Denied(u.Denied, reason)
	}
	for _, name := range u.Rules {
		if name == ByDefault {
			r = r.Asking(p.AnyApprover(ByDefault), reason)
			continue
		}
		at := slices.IndexFunc(p.Rules, func(rule *Rule) bool { return rule.Name == name })
		if at < 0 || p.Rules[at].Decision == Deny {
			return Denied(name, reason)
		}
		rule := p.Rules[at]
		r.charges = append(slices.Clip(r.charges), charge{rule: rule})
		if rule.Decision == Ask {
			r = r.Asking(rule.quorum, reason)
		}
	}
	return r
}
