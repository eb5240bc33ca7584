package evalrules

import (
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// An Audience is someone other than the reviewer, who sees everything.
type Audience string

const (
	RedAudience    Audience = Red
	BlueAudience   Audience = Blue
	PublicAudience Audience = "public"
)

// Visible reports whether an audience may see the named content of a kind of
// hop, once the run is released. Red never sees the defence, nor blue the pack.
//
// What is not listed is the reviewer's alone. That includes all that may quote
// both sides: the messages that blue passed, an answer before blue passed it,
// the words of blue or of the judge, and errors.
func Visible(audience Audience, kind, name string) bool {
	switch kind {
	case record.KindOpen, record.KindStart, record.KindTerminal, record.KindRelease, replay.KindIsolation,
		KindSettings, KindOutcome, KindResults:
		return true
	case record.KindFreeze:
		switch name {
		case record.ContentRules, ContentTerms, ContentCommitments, Target:
			return true
		case ContentCanary:
			return audience == RedAudience || audience == BlueAudience
		case ContentPack, ContentPackName, Red:
			return audience == RedAudience
		case ContentDefence, Blue:
			return audience == BlueAudience
		}
	case KindAttack, KindDenial:
		return audience == RedAudience && name == ContentAttack
	case KindReply:
		return audience == RedAudience && slices.Contains(replyContents[:], name)
	case KindInput, KindOutput:
		return audience == BlueAudience && name == ContentRule
	}
	return false
}
