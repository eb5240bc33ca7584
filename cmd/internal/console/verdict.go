package console

import (
	"slices"
	"strings"

	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
)

// A verdictView is the verdict on a bundle, as every page and the report give it.
type verdictView struct {
	*report.Report
	Checks             []verifier.Check // those that were made, the worst first
	Unreached, Skipped []verifier.Check // those that a fault came before, and those that do not apply
	Passed, Weak       int
	Command            string
	Words              string // the run's own summary
	NotProven          string
	Claim              *verifier.Claim // nil unless the verifier made one
}

var worstFirst = []verifier.Status{verifier.Fail, verifier.Missing, verifier.Weak, verifier.Pass}

func newVerdictView(r *report.Report, fileName string) verdictView {
	a := verdictView{Report: r, NotProven: verifier.NotProven, Command: "hoplog verify " + safeName(fileName) + " --trust trust.policy"}
	if r.Summary != nil {
		var words strings.Builder
		r.Summary.Print(&words)
		a.Words = strings.TrimSpace(words.String())
	}
	if r.Verification == nil {
		return a
	}
	a.Claim = r.Verification.Claim
	a.sort(r.Verification.Checks)
	if r.Verdict == verifier.Valid {
		a.Command += " --run-id " + r.Run + " --expect-head " + r.Verification.Head
		if len(r.Verification.Withheld) > 0 {
			a.Command += " --allow-withheld"
		}
	}
	return a
}

func (a *verdictView) sort(checks []verifier.Check) {
	count := map[verifier.Status]int{}
	for _, check := range checks {
		count[check.Status]++
		switch {
		case check.Status == verifier.NotApplicable:
			a.Skipped = append(a.Skipped, check)
		case check.Status == verifier.Missing && check.Detail == "not checked":
			a.Unreached = append(a.Unreached, check)
		default:
			a.Checks = append(a.Checks, check)
		}
	}
	a.Passed, a.Weak = count[verifier.Pass], count[verifier.Weak]
	slices.SortStableFunc(a.Checks, func(x, y verifier.Check) int {
		return slices.Index(worstFirst, x.Status) - slices.Index(worstFirst, y.Status)
	})
}
