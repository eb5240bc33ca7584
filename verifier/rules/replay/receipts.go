package replay

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// ReceiptHeader is the header in which a model's host numbers a call that it will sign for.
const ReceiptHeader = "Hoplog-Receipt"

// A hop of KindReceipts holds a [Statement], and the signature over its exact bytes.
const (
	KindReceipts     = "receipts"
	ContentStatement = "statement"
	ContentSignature = "signature"
)

// MaxReceipts bounds the receipts of one statement.
const MaxReceipts = 20_000

// A Call is one request to a model, and its reply, by the SHA-256 of their bodies.
type Call struct {
	// ID is TOKEN.NUMBER, as the host gave it. It is empty if the host offered no receipt.
	ID      string      `json:"id"`
	Request record.Hash `json:"request"`
	Reply   record.Hash `json:"reply"`
}

// NewCall returns the call that has these bodies.
func NewCall(id string, request, reply []byte) Call {
	return Call{id, sha256.Sum256(request), sha256.Sum256(reply)}
}

// TokenOf returns the part of a call's id that stands for the client's token.
func TokenOf(id string) string {
	token, _, _ := strings.Cut(id, ".")
	return token
}

// A Receipt is a host's word that it served a call.
type Receipt struct {
	Call
	API   string `json:"api"`
	Model string `json:"model"`
	// Counted says that the call is among the statement's Count.
	Counted bool `json:"counted"`
}

// A Statement is what a host, or an outside party, signs for one run.
type Statement struct {
	Key   string `json:"key"`
	Token string `json:"token"`
	// Count is how many calls the host has ever answered under the token.
	Count    uint64    `json:"count"`
	Receipts []Receipt `json:"receipts"`
}

// ReceiptScope is the scope of a host's signature over a statement.
func ReceiptScope(origin string, run record.RunID) record.Scope {
	return record.Scope{Purpose: "receipts", Origin: origin, Run: run}
}

// An Answer is a model's reply that a run relies on, as the record has it.
type Answer struct {
	Call
	Seq uint64
	// Judged says that a judge gave it, and not a model under test.
	Judged bool
	// Inexact says that the record cannot have the bytes that the host sent:
	// a value is hidden, or the reply broke off.
	Inexact bool
	// Fits, if set, says what is wrong with a receipt for the right bytes.
	Fits func(*Receipt) error
}

// receipts pairs a run's answers with the receipts that follow them.
type receipts struct {
	offered  map[string]Answer // by id, until its receipt comes
	unsigned unsignedAnswers
	signed   int
	stated   bool // the run has a hop of receipts
	accounts map[account]*balance
	models   []string
}

// An account is one token at one host.
type account struct{ key, token string }

// A balance compares the host's count with the counted calls that the run has.
type balance struct{ count, signed uint64 }

type unsignedAnswers struct {
	plain, inexact, judged int
	first                  uint64 // the earliest plain one
}

func (u *unsignedAnswers) add(a Answer) {
	switch {
	case a.Inexact:
		u.inexact++
	case a.Judged:
		u.judged++
	default:
		u.plain++
		if u.first == 0 || a.Seq < u.first {
			u.first = a.Seq
		}
	}
}

// Answered notes an answer, for the check of receipts.
func (l *Ledger) Answered(a Answer) {
	r := &l.receipts
	if r.stated {
		l.Fail(Receipts, "hop %d is an answer, and comes after the receipts", a.Seq)
	}
	if _, repeated := r.offered[a.ID]; repeated || a.ID == "" || len(a.ID) > maxCallID {
		r.unsigned.add(a)
		return
	}
	if r.offered == nil {
		r.offered = map[string]Answer{}
	}
	r.offered[a.ID] = a
}

const maxCallID = 64

// Offered returns the calls for which a host has offered a receipt and not yet given it, in the run's order.
func (l *Ledger) Offered() []Call {
	answers := slices.SortedFunc(maps.Values(l.receipts.offered), func(a, b Answer) int {
		return int(a.Seq) - int(b.Seq)
	})
	calls := make([]Call, len(answers))
	for i, a := range answers {
		calls[i] = a.Call
	}
	return calls
}

// readStatement returns the statement in a hop and lists its signer, or charges the check and returns nil.
func (l *Ledger) readStatement(role string, hop *record.Hop) *Statement {
	seq := hop.Leaf.Seq
	if len(hop.Body.Content) != 2 {
		l.Fail(Receipts, "hop %d must hold a statement and its signature, and nothing else", seq)
	}
	var s Statement
	signature, ok := l.Content(Receipts, hop, ContentSignature)
	if !l.Decode(Receipts, hop, ContentStatement, &s) || !ok {
		return nil
	}
	signed, _ := hop.Content(ContentStatement)
	if err := record.Verify(s.Key, ReceiptScope(l.Origin, l.Run), signed, signature); err != nil {
		l.Fail(Receipts, "hop %d: %v", seq, err)
		return nil
	}
	if role != s.Token && (role != ModelHost || slices.Contains(Parties, s.Token)) {
		l.Fail(Receipts, "hop %d holds a statement that was not signed in the role of %s", seq, role)
		return nil
	}
	l.Signer(role, s.Key)
	return &s
}

// ReadReceipts checks a hop of [KindReceipts] against the hops before it.
func (l *Ledger) ReadReceipts(hop *record.Hop) {
	if role := ReceiptsRole(hop); role != ModelHost {
		l.readCountersignature(role, hop)
		return
	}
	r := &l.receipts
	r.stated = true
	s := l.readStatement(ModelHost, hop)
	if s == nil || l.Redacted {
		return
	}
	if r.accounts == nil {
		r.accounts = map[account]*balance{}
	}
	name := account{s.Key, s.Token}
	if r.accounts[name] == nil {
		r.accounts[name] = new(balance)
	}
	b := r.accounts[name]
	b.count = max(b.count, s.Count)
	for i := range s.Receipts {
		l.match(&s.Receipts[i], b)
	}
}

func (l *Ledger) match(receipt *Receipt, b *balance) {
	const maxModels = 4
	r := &l.receipts
	answer, recorded := r.offered[receipt.ID]
	switch {
	case !recorded:
		l.Fail(Receipts, "the host signed for the call %.64s, which the run does not have", receipt.ID)
		return
	case answer.Call != receipt.Call:
		l.Fail(Receipts, "hop %d is not the request and the reply that the host signed for", answer.Seq)
		return
	case answer.Fits != nil:
		if err := answer.Fits(receipt); err != nil {
			l.Fail(Receipts, "hop %d: %v", answer.Seq, err)
		}
	}
	delete(r.offered, receipt.ID)
	r.signed++
	if receipt.Counted {
		b.signed++
	}
	model := text.Short(receipt.Model, 80)
	if model != "" && len(r.models) < maxModels && !slices.Contains(r.models, model) {
		r.models = append(r.models, model)
	}
}

// SumUpReceipts concludes the check. pinned says that the reader has pinned a model's host.
func (l *Ledger) SumUpReceipts(pinned bool, ending record.State) {
	r := &l.receipts
	if !r.stated && !pinned {
		return
	}
	if l.Redacted {
		// Any content that is withheld may be that of an answer which no host gave.
		l.Withheld(Receipts, "only a bundle that withholds nothing shows that each answer has its receipt")
		return
	}
	for _, answer := range r.offered {
		r.unsigned.add(answer)
	}
	l.sumUpUnsigned(pinned, ending)
	var others uint64
	for _, b := range r.accounts {
		if b.signed > b.count {
			l.Fail(Receipts, "the host counts %d calls, and signed for %d", b.count, b.signed)
			continue
		}
		others += b.count - b.signed
	}
	// An inexact answer has been named already, and is one of the host's calls if it is true.
	if others -= min(others, uint64(r.unsigned.inexact)); others > 0 {
		l.Weak(Receipts, "the host answered %s under the same token that this run does not have",
			text.Count(others, "other call"))
	}
	if !pinned {
		l.Weak(Receipts, "the host's key is not pinned, so the recorder could have signed them itself")
	}
	served := ""
	if len(r.models) > 0 {
		served = " by " + strings.Join(r.models, ", ")
	}
	l.Pass(Receipts, "the host signed for %s%s, and answered no other call under that token",
		text.Count(r.signed, "answer"), served)
}

func (l *Ledger) sumUpUnsigned(pinned bool, ending record.State) {
	u := l.receipts.unsigned
	status := Weak
	switch {
	case pinned && ending == record.Failed && !l.receipts.stated:
		status = Missing // the recorder may have died before it could ask
	case pinned:
		status = Fail
	}
	if u.plain > 0 {
		l.Note(Receipts, status, "the host did not sign for %s, the first in hop %d",
			text.Count(u.plain, "answer"), u.first)
	} else if !l.receipts.stated {
		l.Missing(Receipts, "a model's host is pinned, and the run has no receipts")
	}
	if u.inexact > 0 {
		l.Weak(Receipts, "no receipt can be checked for %s with a hidden value or a broken reply",
			text.Count(u.inexact, "answer"))
	}
	if u.judged > 0 {
		l.Weak(Receipts, "no host signed for %s of the judge", text.Count(u.judged, "verdict"))
	}
}
