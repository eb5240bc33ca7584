package replay

import (
	"strconv"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// An outside red or blue signs a [Statement] too. Its token is the party's role, its receipts
// are the party's exchanges, numbered from 1, and its count is their number in all of its statements.

// Parties lists the roles that countersign.
var Parties = []string{RedParty, BlueParty}

// ReceiptsRole returns the role of the key that signs in a hop of [KindReceipts].
func ReceiptsRole(hop *record.Hop) string {
	if from := hop.Body.From; from == RedParty || from == BlueParty {
		return from
	}
	return ModelHost
}

// An Exchange is a request and its reply between the broker and a party, as the record has them.
type Exchange struct {
	Seq     uint64
	Request record.Hash
	Reply   record.Hash // zero if the record has none
	// Withheld says that the digests cannot be worked out.
	Withheld bool
}

// A countersigner pairs one party's exchanges with the receipts that follow them.
type countersigner struct {
	unsigned   map[Call][]uint64 // the hops of the exchanges that have no receipt yet
	withheld   int               // exchanges that any receipt may stand for
	unreadable bool              // there was such an exchange
	unanswered int               // exchanges with no reply, in the record or in a statement

	key           string // empty until a statement has been read
	count, listed uint64
	limit         uint64
	unread        bool // a statement is withheld or false
	wrong         bool
}

// MayCountersign says that a party is outside, so that its statements are taken.
// limit is the most exchanges that the run's terms allow it.
func (l *Ledger) MayCountersign(role string, limit int) {
	if l.countersigners == nil {
		l.countersigners = map[string]*countersigner{}
	}
	l.countersigners[role] = &countersigner{unsigned: map[Call][]uint64{}, limit: uint64(limit)}
}

// Exchanged notes an exchange of a party for which [Ledger.MayCountersign] was called.
func (l *Ledger) Exchanged(role string, e Exchange) {
	c := l.countersigners[role]
	if e.Withheld {
		c.withheld++
		c.unreadable = true
		return
	}
	if e.Reply == (record.Hash{}) {
		c.unanswered++
	}
	call := Call{Request: e.Request, Reply: e.Reply}
	c.unsigned[call] = append(c.unsigned[call], e.Seq)
}

// take pairs a receipt with an exchange that has these digests, if there is one left.
func (c *countersigner) take(request, reply record.Hash) bool {
	call := Call{Request: request, Reply: reply}
	hops := c.unsigned[call]
	if len(hops) <= 1 {
		delete(c.unsigned, call)
	} else {
		c.unsigned[call] = hops[1:]
	}
	return len(hops) > 0
}

func (l *Ledger) readCountersignature(role string, hop *record.Hop) {
	c := l.countersigners[role]
	s := l.readStatement(role, hop)
	switch {
	case c == nil && l.LacksInput(Commitments):
		l.Withheld(Receipts, "the terms that say whether %s was outside cannot be read", role)
	case c == nil:
		l.Fail(Receipts, "hop %d is a statement of %s, who did not connect from outside", hop.Leaf.Seq, role)
	case s == nil:
		c.unread = true
	case !c.unread:
		l.Countersigned(role, s)
	}
}

// Countersigned holds a party's next statement, whose signature has been checked, to its exchanges.
func (l *Ledger) Countersigned(role string, s *Statement) {
	c := l.countersigners[role]
	if s.Token != role || c.key != "" && (s.Key != c.key || s.Count != c.count) {
		l.contradict(c, "a statement of %s has another role, or another key or count than its first", role)
	}
	c.key = s.Key
	c.count = s.Count
	for _, r := range s.Receipts {
		c.listed++
		numbered := Call{strconv.FormatUint(c.listed, 10), r.Request, r.Reply}
		switch {
		case r != Receipt{Call: numbered}:
			l.contradict(c, "%s's receipts are out of order, or hold more than two digests", role)
		case c.take(r.Request, r.Reply):
		case c.take(r.Request, record.Hash{}): // the reply came too late to be recorded
		case r.Reply == record.Hash{} && c.listed > c.limit: // the run was full
		case r.Reply == record.Hash{}:
			c.unanswered++
		case c.withheld > 0:
			c.withheld--
		default:
			l.contradict(c, "%s signed for its exchange %d, which the run does not have", role, c.listed)
		}
	}
}

func (l *Ledger) contradict(c *countersigner, format string, args ...any) {
	c.wrong = true
	l.Fail(Receipts, format, args...)
}

// SumUpCountersigned concludes the parties' part of the check, after [Ledger.SumUpReceipts].
// pinned reports whether the reader expects a role's signature, or vouches for the key that made it.
func (l *Ledger) SumUpCountersigned(pinned func(role string) bool) {
	var signers []string
	for _, role := range Parties {
		c := l.countersigners[role]
		switch {
		case c != nil && c.unread: // it has been charged already
		case c != nil && c.key != "":
			l.sumUpParty(role, c, pinned(role))
			if !c.wrong {
				signers = append(signers, role+" countersigned "+text.Count(c.count, "exchange"))
			}
		case pinned(role):
			l.Missing(Receipts, "%s is pinned, and did not countersign", role)
		}
	}
	if len(signers) == 0 {
		return
	}
	line := strings.Join(signers, " and ")
	if !l.receipts.stated {
		line += ", and no model's host signed"
	}
	// The line names the parties whatever else the check has found.
	l.Pass(Receipts, "%s", line)
	if status, _ := l.Result(Receipts); status != Pass {
		l.Note(Receipts, status, "%s", line)
	}
}

func (l *Ledger) sumUpParty(role string, c *countersigner, pinned bool) {
	if c.listed != c.count {
		l.contradict(c, "%s counts %d exchanges, and its statements list %d", role, c.count, c.listed)
	}
	var unsigned int
	var first uint64
	for call, hops := range c.unsigned {
		if call.Reply == (record.Hash{}) {
			continue // the request may never have arrived
		}
		unsigned += len(hops)
		if first == 0 || hops[0] < first {
			first = hops[0]
		}
	}
	if unsigned > 0 {
		l.contradict(c, "%s did not sign for %s of the run, the first in hop %d",
			role, text.Count(unsigned, "exchange"), first)
	}
	if l.Redacted {
		l.Withheld(Receipts, "only a bundle that withholds nothing shows all that %s signed for", role)
	} else if c.unreadable {
		l.contradict(c, "an exchange of %s is malformed, so no receipt can be for it", role)
	}
	if c.unanswered > 0 {
		l.Weak(Receipts, "%s of %s had no reply, or one too late", text.Count(c.unanswered, "exchange"), role)
	}
	if !pinned {
		l.Weak(Receipts, "%s's key is not pinned, so the recorder could have signed in its place", role)
	}
}
