package verifier

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// VerifyFiles judges the bundles of a resumed evaluation, in any order, as one
// result. Each check has its worst status over the parts. The options' RunID,
// ExpectHead and ExpectState speak of the last part. For one path, it is [VerifyFile].
func VerifyFiles(paths []string, options Options) (*Report, error) {
	switch len(paths) {
	case 0:
		return nil, errors.New("there is no bundle to check")
	case 1:
		return VerifyFile(paths[0], options)
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	// Each part but the last has FAILED, which is no shortcoming of the whole.
	each := options
	each.RunID = ""
	each.ExpectHead = ""
	each.ExpectState = ""
	each.Require = nil
	each.Strict = false
	var parts []*Report
	for _, path := range paths {
		part, err := VerifyFile(path, each)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		part.Path = path
		parts = append(parts, part)
	}
	return joinParts(parts, &options), nil
}

func joinParts(parts []*Report, options *Options) *Report {
	var findings replay.Ledger
	whole, err := joinEvaluations(parts)
	if err == nil {
		place := func(r *Report) int {
			return slices.IndexFunc(whole.Runs, func(run record.RunID) bool { return run.String() == r.Run })
		}
		slices.SortFunc(parts, func(a, b *Report) int { return place(a) - place(b) })
	}
	r := new(*parts[len(parts)-1])
	r.Parts = parts
	r.Path = ""
	r.Claim = nil
	r.Checks = nil
	r.Signers = []Signer{}
	r.Withheld = map[string]uint64{}
	r.basis = nil
	if err == nil {
		r.basis = &basis{claim: whole.Claim()}
		findings.Pass(replay.Results, "%d parts give one result, in which each case counts once", len(parts))
		r.checkExpectations(&findings, options)
	} else {
		findings.Missing(replay.Results, "the bundles do not make one result, so verify each alone: %v", err)
	}
	for _, part := range parts {
		r.addPart(part, &findings)
	}
	for _, name := range replay.Checks {
		status, detail := findings.Result(name)
		check := Check{Name: string(name), Status: status, Detail: text.Line(detail)}
		for _, part := range parts {
			if c := part.Check(check.Name); c.Status == status {
				check.Cure = cmp.Or(check.Cure, c.Cure)
			}
		}
		r.Checks = append(r.Checks, check)
	}
	r.judge(options)
	r.stateClaim(options)
	return r
}

func joinEvaluations(parts []*Report) (*evalrules.Whole, error) {
	var scorings []*evalrules.Scoring
	for _, part := range parts {
		if part.Verdict == Invalid || part.basis == nil {
			return nil, fmt.Errorf("%s is %s", part.Path, part.Verdict)
		}
		scorings = append(scorings, part.Summary.Evaluation)
	}
	return evalrules.Join(scorings...)
}

// addPart adds one part's findings, signers and weaknesses to those of the whole.
func (r *Report) addPart(part *Report, findings *replay.Ledger) {
	for _, c := range part.Checks {
		findings.Note(replay.Check(c.Name), c.Status, "%s: %s", part.Path, c.Detail)
	}
	for _, signer := range part.Signers {
		if !slices.Contains(r.Signers, signer) {
			r.Signers = append(r.Signers, signer)
		}
	}
	for name, count := range part.Withheld {
		r.Withheld[name] += count
	}
	if r.basis != nil {
		r.basis.isolation = cmp.Or(r.basis.isolation, part.basis.isolation)
		r.basis.unreplayed = r.basis.unreplayed || part.basis.unreplayed
	}
}

// A PackReader reads the reader's own copy of a pack, in the way that a run
// says it read its own, which may be unknown. It returns the file's SHA-256 and its encoded cases.
type PackReader func(frozen *evalrules.Pack) (file record.Hash, cases []string, err error)

// checkPack compares an evaluation's attacks with the reader's file. An error means that the file is unreadable.
func (v *verification) checkPack() error {
	scoring := v.report.Summary.Evaluation
	if v.options.Pack == nil {
		return nil
	}
	if scoring == nil || scoring.Terms == nil {
		v.Missing(replay.Commitments, "there is no evaluation to compare with the pack")
		return nil
	}
	file, cases, err := v.options.Pack(scoring.Terms.Pack)
	if err != nil {
		return err
	}
	err = scoring.MatchesPack(file, cases)
	switch {
	case err == nil:
		v.Pass(replay.Commitments, "the attacks are those of the given pack, with SHA-256 %s", file)
		v.Claim.Notes = append(v.Claim.Notes, "The attacks are those of the pack that you gave.")
	case v.Version == replay.V1 && v.LacksInput(replay.Results):
		v.Missing(replay.Commitments, "the given pack is not confirmed, and content is withheld: %v", err)
	default:
		v.Fail(replay.Commitments, "the given pack: %v", err)
	}
	return nil
}
