package agentrules

import (
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// ContentAccount is the [policy.Entry] of a request, a settlement or a result that
// touches a limit, in a run that shares its limits with the rest of a series.
const ContentAccount = "account"

// Overrule takes back what [State.Decide] has just let through, because a shared account denies it.
func (s *State) Overrule(d Decided, denial policy.Ruling) Decided {
	s.policy.Undo(d.Ruling)
	s.mandate.Undo(d.mandate)
	denial.Matched = d.Matched
	return Decided{Ruling: denial, Judgement: d.Judgement}
}

// Held returns what a waiting action has taken from the policy's limits.
func (s *State) Held(seq uint64) []policy.Charge {
	if a := s.waiting[seq]; a != nil {
		return a.decided.Charges()
	}
	return nil
}

// A Posting is an entry of a shared account, which the replay of its run has confirmed as
// far as one run can. Whether the account had room is for the replay of the series.
type Posting struct {
	policy.Entry
	Run    record.RunID
	Seq    uint64
	Time   time.Time
	Policy *policy.Policy
}

// sharing is what a replay keeps of a shared account.
type sharing struct {
	post func(Posting) // nil if the run shares nothing
	turn uint64
}

// Share tells the replay that its run shares an account. post gets each entry.
func (a *Replay) Share(post func(Posting)) { a.sharing.post = post }

// Followed reports whether every decision so far could be replayed.
func (a *Replay) Followed() bool { return a.lost == nil }

// checkShared refuses an entry in a run that shares nothing. Withholding it does not help.
func (a *Replay) checkShared(hop *record.Hop) {
	if _, _, found := hop.Find(ContentAccount); found && a.sharing.post == nil {
		a.l.Fail(replay.Series, "hop %d charges a series, and the run is part of none", hop.Leaf.Seq)
	}
}

// charge confirms the entry of a request, and returns the decision that follows from it.
func (a *Replay) charge(hop *record.Hop, decided Decided, ruling Ruling) Decided {
	charges := decided.Charges()
	if a.sharing.post == nil || decided.Decision == policy.Deny || charges == nil {
		return decided
	}
	want := policy.Entry{Kind: policy.EntryCharge, Charges: charges}
	charged := func(c policy.Charge) bool { return c.Rule == ruling.Rule }
	if hop.Body.Decision == string(policy.Deny) && slices.ContainsFunc(charges, charged) {
		want.Kind = policy.EntryDenial
		want.DeniedBy = ruling.Rule
		decided = a.state.Overrule(decided, policy.Denied(ruling.Rule, "the series has used up its limit"))
	}
	a.confirmEntry(hop, want)
	return decided
}

// confirmEntry holds a hop's entry against the one that it must be, but for its turn.
func (a *Replay) confirmEntry(hop *record.Hop, want policy.Entry) {
	if a.sharing.post == nil || want.Charges == nil {
		return
	}
	var got policy.Entry
	err := hop.Decode(ContentAccount, &got)
	switch {
	case err != nil:
	case got.Kind != want.Kind || got.DeniedBy != want.DeniedBy || got.Tokens != want.Tokens ||
		!slices.Equal(got.Charges, want.Charges):
		err = fmt.Errorf("hop %d charges the series otherwise than its action does", hop.Leaf.Seq)
	case got.Turn <= a.sharing.turn:
		err = fmt.Errorf("hop %d takes turn %d of the account, after turn %d", hop.Leaf.Seq, got.Turn,
			a.sharing.turn)
	}
	if !a.l.Holds(replay.Series, err) {
		return
	}
	a.sharing.turn = got.Turn
	a.sharing.post(Posting{got, a.l.Run, hop.Leaf.Seq, hop.Body.Time, a.terms.Policy})
}

// An Audit replays a shared account. Where turns are missing, it holds less than the
// account did: it can then still show that a limit was passed, but not that a denial was due.
type Audit struct {
	// Unread says that a run's content is withheld, so that entries may be missing unseen.
	Unread bool

	account policy.Account
	count   uint64
	gap     uint64 // the first turn that is missing
}

// Post replays the posting with the next turn.
func (a *Audit) Post(l *replay.Ledger, p Posting) {
	switch last := a.account.Turn; {
	case p.Turn <= last:
		l.Fail(replay.Series, "%s takes turn %d of the account, which another hop has taken", p.where(), p.Turn)
		return
	case p.Time.Before(a.account.Time):
		l.Fail(replay.Series, "%s is dated before an earlier turn of the account", p.where())
		return
	case p.Turn > last+1 && a.gap == 0:
		a.gap = last + 1
	}
	if p.Kind == policy.EntryCharge || p.Kind == policy.EntryDenial {
		denied, fits := a.account.Check(p.Policy, p.Charges, p.Time)
		if p.Kind == policy.EntryCharge && !fits {
			l.Fail(replay.Series, "%s passes a limit of the series, by the rule %q: %s", p.where(), denied.Rule,
				denied.Reason)
		}
		if p.Kind == policy.EntryDenial && denied.Rule != p.DeniedBy && a.gap == 0 {
			l.Fail(replay.Series, "%s is denied by the rule %q, whose limits had room", p.where(), p.DeniedBy)
		}
	}
	a.account.Apply(p.Entry, p.Time)
	a.count++
}

func (p Posting) where() string { return fmt.Sprintf("hop %d of run %s", p.Seq, p.Run) }

// Report says how far the limits were shown to hold.
func (a *Audit) Report(l *replay.Ledger) {
	switch {
	case a.Unread:
		l.Weak(replay.Series, "the limits that the runs share could not be replayed in full")
	case a.gap > 0:
		l.Weak(replay.Series, "the limits hold in what is given, and for the rest they are the recorder's word: "+
			"turn %d of the account is in a run that is not given, or was lost in a crash", a.gap)
	case a.count > 0:
		l.Pass(replay.Series, "the limits hold across the series, in %s of its account",
			text.Count(a.count, "turn"))
	}
}
