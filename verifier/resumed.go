package verifier

import (
	"slices"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// joinResumed is the [joiner] of an evaluation and the runs that resumed it.
func joinResumed(parts []*Report, findings *replay.Ledger) *replay.Claim {
	var scorings []*evalrules.Scoring
	for _, part := range parts {
		scorings = append(scorings, part.Summary.Evaluation)
	}
	whole, err := evalrules.Join(scorings...)
	if err != nil {
		findings.Missing(replay.Results, "the bundles do not make one result: %v", err)
		return nil
	}
	place := func(r *Report) int {
		return slices.IndexFunc(whole.Runs, func(run record.RunID) bool { return run.String() == r.Run })
	}
	slices.SortFunc(parts, func(a, b *Report) int { return place(a) - place(b) })
	findings.Pass(replay.Results, "%d parts give one result, in which each case counts once", len(parts))

	claim := whole.Claim()
	if !slices.ContainsFunc(parts, func(r *Report) bool { return !r.basis.packConfirmed }) {
		claim.Notes = append(claim.Notes, packNote(whole.Terms.Pack))
	}
	// An audit counts attempts by log and subject, so it would not find the others beside this one.
	first := parts[0]
	for _, part := range parts[1:] {
		if part.Origin != first.Origin || part.Subject != first.Subject {
			findings.Weak(replay.Results, "%s has another log or subject than %s, so audit each for other attempts",
				part.Path, first.Path)
		}
	}
	return &claim
}
