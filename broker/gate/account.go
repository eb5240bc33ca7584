package gate

import (
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// An Account holds what the runs of a series have used of their limits. Each change to it is
// recorded in the hop that causes it, so the journals can rebuild it. It is safe for concurrent use.
type Account struct {
	mu   sync.Mutex // taken after a gate's own
	used policy.Account
}

// NewAccount goes on from what was used so far.
func NewAccount(used policy.Account) *Account { return &Account{used: used} }

// MarshalJSON encodes the account as a [policy.Account].
func (a *Account) MarshalJSON() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return json.Marshal(&a.used)
}

// sharedNow is [Gate.now] for a hop that takes a turn of the account, whose time
// never goes back either. The caller holds both locks.
func (g *Gate) sharedNow() time.Time {
	if last := g.config.Account.used.Time; last.After(g.last) {
		g.last = last
	}
	return g.now()
}

// post gives an entry the next turn, and returns it as content. The caller holds mu.
func (a *Account) post(entry policy.Entry, now time.Time) journal.Content {
	entry.Turn = a.used.Turn + 1
	a.used.Apply(entry, now)
	return journal.JSON(agentrules.ContentAccount, entry)
}

// decideShared decides a request by the run's own limits, and then by those of
// its series. It may move the hop's time on. The caller holds mu.
func (g *Gate) decideShared(hop *journal.Hop, d *draft, j agentrules.Judgement) agentrules.Decided {
	a := g.config.Account
	if a == nil {
		return g.state.Decide(j, hop.Time)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	hop.Time = g.sharedNow()
	decided := g.state.Decide(j, hop.Time)
	entry := policy.Entry{Kind: policy.EntryCharge, Charges: decided.Charges()}
	if decided.Decision == policy.Deny || entry.Charges == nil {
		return decided
	}
	if denial, fits := a.used.Check(g.config.Policy, entry.Charges, hop.Time); !fits {
		decided = g.state.Overrule(decided, denial)
		entry.Kind = policy.EntryDenial
		entry.DeniedBy = denial.Rule
	}
	d.content = append(d.content, a.post(entry, hop.Time))
	return decided
}

// spendShared counts a result's tokens against the series. The caller holds mu.
func (g *Gate) spendShared(hop *journal.Hop, decided *agentrules.Decided, tokens int64) {
	a := g.config.Account
	if a == nil || !decided.Meters() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	hop.Time = g.sharedNow()
	entry := policy.Entry{Kind: policy.EntryTokens, Charges: decided.Charges(), Tokens: tokens}
	hop.Content = append(hop.Content, a.post(entry, hop.Time))
}

// addSettlement adds the hop that ends a wait, and gives the series back what a denied
// action held. No other run may spend that before the hop is on disk. The caller holds mu.
func (g *Gate) addSettlement(hop journal.Hop, refund []policy.Charge) error {
	a := g.config.Account
	if a == nil || refund == nil {
		_, err := g.journal.Add(hop)
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	hop.Time = g.sharedNow()
	entry := policy.Entry{Turn: a.used.Turn + 1, Kind: policy.EntryRefund, Charges: refund}
	hop.Content = append(hop.Content, journal.JSON(agentrules.ContentAccount, entry))
	_, err := g.journal.Append(hop)
	if err != nil {
		entry.Charges = nil // the turn may be on disk, so it is used up all the same
	}
	a.used.Apply(entry, hop.Time)
	return err
}
