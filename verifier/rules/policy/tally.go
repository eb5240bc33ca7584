package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// A charge is what one action takes from one rule's limits.
type charge struct {
	rule   *Rule
	amount int64
	key    [sha256.Size]byte
}

func (r *Rule) charge(a *Action, advice Advice) (c charge, err error) {
	c.rule = r
	if r.total != nil {
		c.amount, err = r.total.Amount(r.variables(a, advice))
		if err != nil {
			return c, err
		}
	}
	if r.once != nil {
		var key string
		key, err = r.once.Key(r.variables(a, advice))
		c.key = sha256.Sum256([]byte(key))
	}
	return c, err
}

// A Tally holds what a run has used of a policy's limits. Decisions depend on
// their order, so the caller serialises them and records them in that order.
type Tally struct {
	used map[*Rule]*usage
}

type usage struct {
	calls, total, tokens int64
	times                []time.Time // of the calls within the rate's window
	keys                 map[[sha256.Size]byte]bool
}

// NewTally returns the tally of a run that has done nothing yet.
func NewTally(p *Policy) *Tally {
	t := &Tally{map[*Rule]*usage{}}
	for _, r := range p.Rules {
		t.used[r] = &usage{keys: map[[sha256.Size]byte]bool{}}
	}
	return t
}

// Charge counts a judged request against its rules' limits, and returns the
// final ruling. An ask is charged while it waits, so requests that race cannot
// pass a limit together. A denial is charged nothing. The time never goes back.
func (t *Tally) Charge(judged Ruling, now time.Time) Ruling {
	for i, c := range judged.charges {
		if denied, ok := t.used[c.rule].take(c, now); !ok {
			t.Undo(Ruling{charges: judged.charges[:i]})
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
		u.calls--
		u.total -= c.amount
		delete(u.keys, c.key)
	}
}

// Meters reports whether a rule that the request matched has a budget of tokens.
func (r Ruling) Meters() bool {
	return slices.ContainsFunc(r.charges, func(c charge) bool { return c.rule.MaxTokens > 0 })
}

// Spend counts the tokens of a model's reply against the rules that its request matched.
func (t *Tally) Spend(r Ruling, tokens int64) {
	for _, c := range r.charges {
		u := t.used[c.rule]
		u.tokens = min(u.tokens+min(tokens, maxInteger), maxInteger)
	}
}

// Amount returns what the request adds to its rules' totals.
func (r Ruling) Amount() (sum int64) {
	for _, c := range r.charges {
		sum += c.amount
	}
	return sum
}

// Total returns what the requests so far have added to the rules' totals.
func (t *Tally) Total() (sum int64) {
	for _, u := range t.used {
		sum += u.total
	}
	return sum
}

// take adds a charge, or returns the denial of the first limit that it would pass.
func (u *usage) take(c charge, now time.Time) (denied Ruling, ok bool) {
	r := c.rule
	var window time.Duration
	if r.Rate != nil {
		window = time.Duration(r.Rate.Seconds) * time.Second
		for len(u.times) > 0 && now.Sub(u.times[0]) >= window {
			u.times = u.times[1:]
		}
	}
	switch {
	case r.MaxCalls > 0 && u.calls >= r.MaxCalls:
		return Denied(r.Name, "its limit of %d calls is used up", r.MaxCalls), false
	case r.MaxTokens > 0 && u.tokens >= r.MaxTokens:
		return Denied(r.Name, "its budget of %d tokens is used up", r.MaxTokens), false
	case r.Rate != nil && int64(len(u.times)) >= r.Rate.Calls:
		denied = Denied(r.Name, "its rate of %d calls in %d seconds is used up", r.Rate.Calls, r.Rate.Seconds)
		denied.RetryAfter = u.times[0].Add(window).Sub(now)
		return denied, false
	case r.once != nil && u.keys[c.key]:
		return Denied(r.Name, "an earlier action had the same %s", r.Once), false
	case r.Total != nil && c.amount > r.Total.Max-u.total:
		return Denied(r.Name, "%s", r.Total.Shortfall(c.amount, u.total)), false
	}
	u.calls++
	u.total += c.amount
	if r.Rate != nil {
		u.times = append(u.times, now)
	}
	if r.once != nil {
		u.keys[c.key] = true
	}
	return Ruling{}, true
}

// Shortfall says that an amount does not fit in what is left of the total.
func (t Total) Shortfall(amount, used int64) string {
	return fmt.Sprintf("%s is %d, and only %d of the total of %d is left", t.Of, amount, max(t.Max-used, 0), t.Max)
}
