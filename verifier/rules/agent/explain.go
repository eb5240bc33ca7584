package agentrules

import (
	"errors"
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

// Assumptions stand in for what a run would know by the time of a request.
type Assumptions struct {
	Advice map[string]int64 // what is not given is zero
	Tokens int64            // that earlier calls like this one have used
}

// Explain decides a request without a run, and without a lookup: a name with no
// address is taken to have a public one.
func (t *Terms) Explain(r policy.Request, assumed Assumptions, now time.Time) (*Explanation, error) {
	advice := policy.Advice{}
	for _, name := range policy.AdviceNames {
		advice[name] = assumed.Advice[name]
	}
	for name := range assumed.Advice {
		if _, ok := advice[name]; !ok {
			return nil, errors.New("the advice is " + strings.Join(policy.AdviceNames, ", "))
		}
	}
	advise := func([]*policy.Action) policy.Advice { return advice }
	e := new(Explanation)
	recorded := t.Policy.Hide(r, func([]byte) record.Hash {
		e.Hidden++
		return record.Hash{}
	})
	e.Text, _ = ApprovalText(t.Version, &recorded) // a request that it cannot read is denied below
	if target, err := policy.Target(&r); err == nil && r.Route == policy.RouteHTTP && !r.Address.IsValid() {
		r.Address = policy.AssumedAddress(target.Host)
		recorded.Address = r.Address
	}
	_, judgement := t.Judge(&recorded, advise)
	_, unhidden := t.Judge(&r, advise)
	judgement = t.Tighten(judgement, unhidden.Beyond(judgement))
	state := NewState(t)
	state.policy.Spend(judgement.policy, assumed.Tokens)
	d := state.Decide(judgement, now)
	e.Decision = d.Decision
	e.Rule = d.Rule
	e.Reason = d.Reason
	e.Matched = d.Matched
	e.Quorums = d.Quorums
	return e, nil
}
