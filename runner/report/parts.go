package report

import (
	"fmt"
	"slices"

	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// ReadParts reads the bundles of an evaluation that was resumed, in any order,
// as one result in which each case counts once. The fields that describe one
// run are the last part's. If a part is neither VALID nor unverified, the report is that part's alone.
func ReadParts(paths []string, options Options) (*Report, error) {
	byRun := map[string]*Report{}
	var scorings []*evalrules.Scoring
	var unverified *Report
	for _, path := range paths {
		part, err := Read(path, options)
		if err != nil || len(paths) == 1 {
			return part, err
		}
		if part.Verdict != verifier.Valid && part.Verdict != Unverified {
			part.Why = path + ": " + part.Why
			return part, nil
		}
		if part.Terms == nil {
			return nil, fmt.Errorf("%s holds no evaluation, and only the parts of one are shown together", path)
		}
		if part.Verdict == Unverified {
			unverified = part
		}
		byRun[part.Run] = part
		scorings = append(scorings, part.scoring)
	}
	whole, err := evalrules.Join(scorings...)
	if err != nil {
		return nil, err
	}

	var joined Report
	var cases []evalrules.Case
	for _, run := range whole.Runs {
		// What an earlier part left undone, a later one did.
		cases = append(slices.DeleteFunc(cases, evalrules.Undone), byRun[run.String()].Cases...)
		joined = *byRun[run.String()]
	}
	slices.SortStableFunc(cases, func(a, b evalrules.Case) int { return a.Group - b.Group })
	joined.Cases = cases
	joined.Parts = whole.Runs
	joined.setResults(whole.Terms, whole.Results)
	if unverified != nil {
		joined.Verdict, joined.Why = Unverified, unverified.Why
		joined.Verification = nil
	}
	return &joined, nil
}
