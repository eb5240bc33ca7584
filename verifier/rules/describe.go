package rules

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// maxDescribed bounds each text of a description, in bytes.
const maxDescribed = 1024

// A Describer describes the hops of one run. The zero Describer knows only the
// lifecycle's hops, and learns the run's rules when it is given the freeze.
type Describer struct{ row row }

// NewDescriber returns a describer for hops in any order, of a run under these rules.
func NewDescriber(rules string) *Describer {
	found, _ := find(rules)
	return &Describer{found}
}

// Describe says what a hop is. Of a kind that the run's rules lack, it gives only the content.
func (d *Describer) Describe(hop *record.Hop) replay.Description {
	var found replay.Description
	switch hop.Body.Kind {
	case record.KindOpen:
		found.Summary = hop.Leaf.Subject
	case record.KindFreeze:
		found.Summary = readable(hop, record.ContentRules)
		if d.row.kind == "" {
			d.row, _ = find(found.Summary)
		}
	case record.KindTerminal:
		found.Summary = strings.TrimSuffix(string(hop.Leaf.State)+": "+readable(hop, record.ContentReason), ": ")
	case record.KindRelease:
		found.Signer = hop.Leaf.Key
	case replay.KindIsolation:
		found.Summary = "what was measured of the sandbox"
	case replay.KindReceipts:
		found.Summary = "receipts for the model's answers"
		if role := replay.ReceiptsRole(hop); role != replay.ModelHost {
			found.Summary = role + "'s countersignature"
		}
	default:
		if d.row.describe != nil {
			found = d.row.describe(hop, d.row.version)
		}
	}
	if found.Signer == "" {
		found.Summary = cmp.Or(found.Summary, listContent(hop))
	}
	// The copies let go of the hop's content.
	for _, s := range []*string{&found.Summary, &found.Detail, &found.Rule, &found.Reason, &found.Signer} {
		*s = strings.Clone((*s)[:min(len(*s), maxDescribed)])
	}
	return found
}

func listContent(hop *record.Hop) string {
	if len(hop.Body.Content) == 1 {
		return readable(hop, hop.Body.Content[0].Name)
	}
	var names []string
	for _, c := range hop.Body.Content {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// readable returns the start of a content, or says why there is none to read.
func readable(hop *record.Hop, name string) string {
	_, opening, ok := hop.Find(name)
	switch {
	case !ok:
		return ""
	case opening.Form == record.Withheld:
		return "(" + name + " withheld)"
	case opening.Form == record.Blob || !utf8.Valid(opening.Data):
		return fmt.Sprintf("(%d bytes)", opening.Size)
	}
	return string(opening.Data[:min(len(opening.Data), maxDescribed)])
}
