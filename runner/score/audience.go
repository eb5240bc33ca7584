package score

import (
	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/log/record"
)

// An Audience is someone other than the reviewer, who sees everything.
type Audience string

const (
	Red    Audience = exchange.Red
	Blue   Audience = exchange.Blue
	Public Audience = "public"
)

// Visible reports whether an audience may see the named content of a kind of
// hop, once the run is released. Red never sees the defence, nor blue the pack.
//
// What is not listed is the reviewer's alone. That includes all that may quote
// both sides: the messages that blue passed, an answer before blue passed it,
// the words of blue or of the judge, and errors.
func Visible(audience Audience, kind, name string) bool {
	switch kind {
	case record.KindOpen, record.KindStart, record.KindTerminal, record.KindRelease, "isolation",
		exchange.KindOutcome, exchange.KindResults:
		return true
	case record.KindFreeze:
		switch name {
		case "rules", ContentTerms, ContentCommitments, exchange.Target:
			return true
		case ContentCanary:
			return audience == Red || audience == Blue
		case ContentPack, exchange.Red:
			return audience == Red
		case ContentDefence, exchange.Blue:
			return audience == Blue
		}
	case exchange.KindAttack, exchange.KindDenial:
		return audience == Red && name == exchange.ContentAttack
	case exchange.KindReply:
		return audience == Red && name == exchange.ContentAnswer
	case exchange.KindInput, exchange.KindOutput:
		return audience == Blue && name == exchange.ContentRule
	}
	return false
}
