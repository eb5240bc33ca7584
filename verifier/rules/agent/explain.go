package agentrules

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// An Explanation says what a request would get as the first of a run.
type Explanation struct {
	Decision policy.Decision `json:"decision"`
	Rule     string          `json:"rule"`
	Reason   string          `json:"reason"`
	Matched  []*policy.Rule  `json:"matched"`
	Quorums  []policy.Quorum `json:"quorums,omitempty"`
	Text     string          `json:"text,omitempty"` // what an approver would read
	Hidden   int             `json:"hidden"`         // values
}

// standIn is a public address that stands for any name's. Nothing is sent to it.
var standIn = netip.MustParseAddr("192.31.196.1")

// Explain decides a request without a run, and without a lookup: a name with no
// address is taken to have a public one. Advice that is not given is zero.
func (t *Terms) Explain(r policy.Request, advice policy.Advice, now time.Time) (*Explanation, error) {
	all := policy.Advice{}
	for _, name := range policy.AdviceNames {
		all[name] = advice[name]
	}
	for name := range advice {
		if _, ok := all[name]; !ok {
			return nil, errors.New("the advice is " + strings.Join(policy.AdviceNames, ", "))
		}
	}
	e := new(Explanation)
	r = t.Policy.Hide(r, func([]byte) record.Hash { e.Hidden++; return record.Hash{} })
	e.Text, _ = ApprovalText(&r) // a request that it cannot read is denied below
	if target, err := policy.Target(&r); err == nil && r.Route == policy.RouteHTTP && !r.Address.IsValid() {
		var literal bool
		if r.Address, literal = policy.ParseIP(target.Host); target.Host == "localhost" {
			r.Address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		} else if !literal {
			r.Address = standIn
		}
	}
	_, judgement := t.Judge(&r, func([]*policy.Action) policy.Advice { return all })
	d := NewState(t).Decide(judgement, now)
	e.Decision, e.Rule, e.Reason, e.Matched, e.Quorums = d.Decision, d.Rule, d.Reason, d.Matched, d.Quorums
	return e, nil
}
