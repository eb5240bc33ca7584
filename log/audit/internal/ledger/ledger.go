// Package ledger sorts a log's entries into runs, and finds those that do not
// belong. It does no I/O. Make a [Ledger] with [New], pass it every entry in
// order through [Ledger.Add], and then call [Ledger.Settle].
//
// Add keeps only the head of each run's chain, so memory grows with runs and
// not with entries. That is enough to follow an honest run. At the first leaf
// that it cannot place, it marks the run as disputed, and Settle reads that
// run's leaves again to judge them all together.
package ledger

import (
	"sync"

	"example.com/hoplog/log/record"
)

// Unfinished is the state of a run with no terminal leaf.
const Unfinished record.State = "UNFINISHED"

// A Run is one attempt: a signed open leaf, and what follows from it.
type Run struct {
	ID       record.RunID `json:"run"`
	Subject  string       `json:"subject"`
	State    record.State `json:"state"`
	Hops     uint64       `json:"hops"`     // with the open, terminal and release leaves
	Recorder string       `json:"recorder"` // its verifier key
	First    uint64       `json:"first"`    // the index of the open leaf
	Last     uint64       `json:"last"`     // the index of the last leaf of its chain
	// NeverFroze says that the log has no hop between the open leaf and the ending, if there is one.
	NeverFroze bool `json:"never_froze,omitzero"`
	// Plan is the signed plan that its open leaf names, if any. Subject is without that tag.
	Plan record.PlanTag `json:"plan,omitzero"`
}

// A Ledger holds all that a later audit needs of the first Size entries. Its
// exported fields are there to be stored as JSON.
type Ledger struct {
	Origin string   `json:"origin"`
	Size   uint64   `json:"size"`
	Chains []*Chain `json:"chains"`
	// Loose are the faults of entries that belong to no chain.
	Loose faults `json:"loose"`

	byKey map[chainKey]*Chain
	last  *Chain   // leaves come in batches, so this saves most look-ups
	keys  sync.Map // record.KeyID to verifier key, which vouches for itself
}

// The sender is part of the key: one recorder's leaves never touch another's run.
type chainKey struct {
	recorder record.KeyID
	run      record.RunID
}

// A Chain is what is known of all the leaves under one run id.
type Chain struct {
	Run  Run         `json:"run"`
	Head record.Hash `json:"head"`
	// Echo is the last leaf of what seems to be a batch sent again. Only when it
	// reaches Head does that prove all of the batch identical.
	Echo record.Hash `json:"echo,omitzero"`
	// Leaves counts those under this id, in the chain or not. Seen is the index of the last.
	Leaves   uint64 `json:"leaves"`
	Seen     uint64 `json:"seen"`
	Disputed bool   `json:"disputed,omitzero"`

	Others []Run  `json:"others,omitempty"` // opened under the same id
	Faults faults `json:"faults,omitempty"`

	key chainKey
}

// New returns the ledger of an empty log.
func New(origin string) *Ledger { return (&Ledger{Origin: origin}).Reindex() }

// Reindex makes a ledger that was read from JSON usable.
func (l *Ledger) Reindex() *Ledger {
	l.byKey = make(map[chainKey]*Chain, len(l.Chains))
	for _, c := range l.Chains {
		c.key = chainKey{record.NewKeyID(c.Run.Recorder), c.Run.ID}
		c.Run.Recorder = l.learn(c.key.recorder, c.Run.Recorder)
		l.byKey[c.key] = c
	}
	return l
}

// learn returns the one copy of a recorder's key.
func (l *Ledger) learn(id record.KeyID, vkey string) string {
	known, _ := l.keys.LoadOrStore(id, vkey)
	return known.(string)
}

// Add takes the entry at index Size.
func (l *Ledger) Add(e *Entry) {
	l.Size++
	if e.malformed != nil {
		l.Loose.add(Fault{Kind: Malformed, Blame: BlameLog, Index: e.index, Detail: e.malformed.Error()})
		return
	}
	key := e.key()
	if l.last == nil || l.last.key != key {
		l.last = l.byKey[key]
	}
	c := l.last
	switch {
	case c != nil:
		c.Leaves++
		c.Seen = e.index
		c.Disputed = c.Disputed || !l.follow(c, e)
	case e.class != record.ClassOpen:
		l.Loose.add(e.fault(Stray, "no open leaf of its recorder, key id "+key.recorder.String()+", is before it"))
	case !l.signed(e):
		l.Loose.add(e.fault(BadSignature, "the open leaf's signature does not verify"))
	default:
		c = &Chain{Run: l.opened(e), Head: e.hash, Leaves: 1, Seen: e.index, key: key}
		l.Chains = append(l.Chains, c)
		l.byKey[key] = c
	}
}

func (l *Ledger) opened(e *Entry) Run {
	subject, plan := record.CutPlanTag(e.leaf.Subject)
	return Run{
		ID: e.run, Subject: subject, Plan: plan, State: Unfinished, Hops: 1,
		Recorder: l.learn(e.recorder, e.leaf.Key), First: e.index, Last: e.index, NeverFroze: true,
	}
}

// follow reports whether e extends the chain, or may be a repeat.
func (l *Ledger) follow(c *Chain, e *Entry) bool {
	echoing := c.Echo != record.Hash{}
	switch {
	case len(c.Faults) > 0:
		return false
	case e.seq < c.Run.Hops:
		if echoing && e.prev != c.Echo {
			return false
		}
		c.Echo = e.hash
		if e.hash == c.Head {
			c.Echo = record.Hash{}
		}
		return true
	case echoing || e.seq != c.Run.Hops || e.prev != c.Head || !allows(c.Run.State, e.class) || !l.signed(e):
		return false
	}
	c.Head = e.hash
	c.Run.endAt(e)
	return true
}

// endAt makes e the last leaf of the run's chain.
func (r *Run) endAt(e *Entry) {
	r.State = e.state()
	r.Hops = e.seq + 1
	r.Last = e.index
	r.NeverFroze = r.Hops == 1 || r.Hops == 2 && r.State == record.Failed
}

// allows reports whether a leaf of this class may come next.
func allows(state record.State, class record.Class) bool {
	if class == record.ClassRelease {
		return state == record.Sealed
	}
	return state == Unfinished
}

// Results returns the runs in the order of their ids' first use, and the faults.
func (l *Ledger) Results() ([]Run, []Fault) {
	runs := make([]Run, 0, len(l.Chains))
	found := append([]Fault{}, l.Loose...)
	for _, c := range l.Chains {
		runs = append(runs, c.Run)
		runs = append(runs, c.Others...)
		found = append(found, c.Faults...)
	}
	return runs, found
}
