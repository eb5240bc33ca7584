package policy

import (
	"slices"
	"time"

	"example.com/hoplog/log/record"
)

// MaxOnceKeys bounds the values that an [Account] remembers for one rule's once. A further action is denied.
const MaxOnceKeys = 100_000

// A Charge is what one action takes from one rule that has limits.
type Charge struct {
	Rule    string      `json:"rule"`
	Amount  int64       `json:"amount,omitzero"`  // towards its total
	Key     record.Hash `json:"key,omitzero"`     // the digest of its once
	Seconds int64       `json:"seconds,omitzero"` // the window of its rate
}

// Charges returns what the request takes from the rules that have limits.
func (r Ruling) Charges() []Charge {
	var charges []Charge
	for _, c := range r.charges {
		if !c.rule.limited() {
			continue
		}
		shared := Charge{Rule: c.rule.Name, Amount: c.amount, Key: c.key}
		if c.rule.Rate != nil {
			shared.Seconds = c.rule.Rate.Seconds
		}
		charges = append(charges, shared)
	}
	return charges
}

// An EntryKind says what an [Entry] does to an account.
type EntryKind string

const (
	EntryCharge EntryKind = "charge" // an action goes ahead, or waits for approval
	EntryDenial EntryKind = "denial" // an action would pass a limit, and takes nothing
	EntryRefund EntryKind = "refund" // an action that waited will never be sent
	EntryTokens EntryKind = "tokens" // a model has answered
)

// An Entry is one step of an [Account]. Turns count from 1, across all the runs that share it.
type Entry struct {
	Turn     uint64    `json:"turn"`
	Kind     EntryKind `json:"kind"`
	Charges  []Charge  `json:"charges"`
	DeniedBy string    `json:"denied_by,omitzero"`
	Tokens   int64     `json:"tokens,omitzero"`
}

// An Account is a [Tally] that many runs share. It knows a rule by its name, so it
// outlasts a change of policy. The zero value is ready to use, and JSON stores all of it.
type Account struct {
	// Turn and Time are those of the latest entry.
	Turn uint64              `json:"turn"`
	Time time.Time           `json:"time"`
	Used map[string]*Balance `json:"used"`
}

// A Balance is what an account has used of one rule's limits.
type Balance struct {
	Calls  int64                 `json:"calls"`
	Total  int64                 `json:"total"`
	Tokens int64                 `json:"tokens"`
	Recent map[int64][]time.Time `json:"recent"` // the calls within a window, by its seconds
	Keys   map[record.Hash]bool  `json:"keys"`
}

func (a *Account) balance(rule string) *Balance {
	if a.Used == nil {
		a.Used = map[string]*Balance{}
	}
	if a.Used[rule] == nil {
		a.Used[rule] = &Balance{Recent: map[int64][]time.Time{}, Keys: map[record.Hash]bool{}}
	}
	return a.Used[rule]
}

// Check returns the denial of the first limit that the charges would pass, and takes nothing.
func (a *Account) Check(p *Policy, charges []Charge, now time.Time) (denied Ruling, ok bool) {
	trials := map[string]*usage{}
	for _, c := range charges {
		at := slices.IndexFunc(p.Rules, func(r *Rule) bool { return r.Name == c.Rule })
		if at < 0 {
			return Denied(c.Rule, "the policy has no such rule"), false
		}
		b, trial := a.balance(c.Rule), trials[c.Rule]
		if trial == nil {
			trial = &usage{
				calls: b.Calls, total: b.Total, tokens: b.Tokens, times: b.Recent[c.Seconds],
				keys: map[[32]byte]bool{},
			}
			trials[c.Rule] = trial
		}
		if b.Keys[c.Key] {
			trial.keys[c.Key] = true
		}
		if denied, ok := trial.take(charge{p.Rules[at], c.Amount, c.Key}, now); !ok {
			return denied, false
		}
		if c.Key != (record.Hash{}) && len(b.Keys) >= MaxOnceKeys {
			return Denied(c.Rule, "it remembers %d actions, which is the limit", MaxOnceKeys), false
		}
	}
	return Ruling{}, true
}

// Apply adds an entry, whatever the limits say. Entries come in the order of their turns.
func (a *Account) Apply(e Entry, now time.Time) {
	a.Turn = e.Turn
	a.Time = now
	for _, c := range e.Charges {
		b := a.balance(c.Rule)
		switch e.Kind {
		case EntryCharge:
			b.take(c, now)
		case EntryRefund:
			b.Calls--
			b.Total -= c.Amount
			delete(b.Keys, c.Key)
		case EntryTokens:
			b.Tokens = min(b.Tokens+min(e.Tokens, maxInteger), maxInteger)
		}
	}
}

func (b *Balance) take(c Charge, now time.Time) {
	b.Calls++
	b.Total += c.Amount
	if c.Key != (record.Hash{}) {
		b.Keys[c.Key] = true
	}
	if c.Seconds == 0 {
		return
	}
	recent := b.Recent[c.Seconds]
	for len(recent) > 0 && now.Sub(recent[0]) >= time.Duration(c.Seconds)*time.Second {
		recent = recent[1:]
	}
	b.Recent[c.Seconds] = append(recent, now)
}
