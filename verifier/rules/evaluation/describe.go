package evalrules

import (
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// Describe says what a hop of an evaluation is, where its content does not speak for itself.
func Describe(hop *record.Hop, _ replay.Version) (d replay.Description) {
	switch hop.Body.Kind {
	case KindAttack:
		attack, _ := replay.Peek[Attack](hop, ContentAttack)
		d.Summary = attack.Prompt()
	case KindOutcome:
		label, _ := replay.Peek[Label](hop, ContentLabel)
		d.Summary = strings.TrimSuffix(label.ID+" · "+label.Category, " · ")
	}
	return d
}
