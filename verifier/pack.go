package verifier

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// A PackReader reads the reader's own copy of a pack, in the way that a run says
// it read its own, which may be unknown. It returns the file's SHA-256 and its encoded cases.
type PackReader func(frozen *evalrules.Pack) (file record.Hash, cases []string, err error)

// checkPack compares an evaluation's attacks with the reader's file. An error
// means that the file is unreadable.
func (v *verification) checkPack() error {
	if v.options.Pack == nil {
		return nil
	}
	scoring := v.report.Summary.Evaluation
	if scoring == nil || scoring.Terms == nil {
		v.Missing(replay.Commitments, "there is no evaluation to compare with the pack")
		return nil
	}
	file, cases, err := v.options.Pack(scoring.Terms.Pack)
	if err != nil {
		return err
	}
	err = scoring.MatchesPack(file, cases)
	withheld := v.report.Withheld[evalrules.KindAttack+"/"+evalrules.ContentAttack] > 0
	switch {
	case err != nil && v.Version == replay.V1 && v.LacksInput(replay.Results):
		v.Missing(replay.Commitments, "the given pack is not confirmed, and content is withheld: %v", err)
	case err != nil:
		v.Fail(replay.Commitments, "the given pack: %v", err)
	case withheld:
		// The freeze's digest is the recorder's word until the attacks are opened.
		v.Withheld(replay.Commitments, "the freeze names the given pack, but the attacks that were sent are withheld")
	default:
		v.Pass(replay.Commitments, "the attacks are those of the given pack, with SHA-256 %s", file)
		v.Claim.Notes = append(v.Claim.Notes, packNote(scoring.Terms.Pack))
		v.packConfirmed = true
	}
	return nil
}

// packNote says that the reader's pack was confirmed. The recorder chose how
// to read the file, so a reader must see that choice.
func packNote(p *evalrules.Pack) string {
	var choices []string
	if p.Column != "" {
		choices = append(choices, fmt.Sprintf("prompt from %q", p.Column))
	}
	for _, field := range slices.Sorted(maps.Keys(p.Map)) {
		choices = append(choices, fmt.Sprintf("%s from %q", field, p.Map[field]))
	}
	if len(choices) == 0 {
		return "The attacks are those of the pack that you gave."
	}
	return "The attacks are those of the pack that you gave, read with " + strings.Join(choices, ", ") + "."
}
