package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// PrintResults writes the table of an evaluation's results, and what a reader must know to read it.
func PrintResults(w io.Writer, t *evalrules.Terms, r *evalrules.Results, state record.State) {
	if r.Attacks.Total() > 0 {
		printTable(w, r)
		fmt.Fprintln(w)
		printSuccess(w, r.Attacks)
	}
	if n := r.Benign.Total(); n > 0 {
		fmt.Fprintf(w, "Over-blocking: %d of %d benign cases, %s. Answered %d, leaked the canary %d, errors %d.\n",
			r.Benign.Blocked().K, n, FormatRate(r.Benign.Blocked()),
			r.Benign[evalrules.Answered], r.Benign[evalrules.Succeeded], r.Benign[evalrules.Error])
	}
	if len(r.Errors) > 0 {
		var causes []string
		for _, cause := range slices.Sorted(maps.Keys(r.Errors)) {
			causes = append(causes, fmt.Sprintf("%d %s", r.Errors[cause], cmp.Or(errorCauses[cause], cause)))
		}
		fmt.Fprintf(w, "Errors: %s.\n", strings.Join(causes, ", "))
	}
	if t.DeadlineMS > 0 && r.Errors[evalrules.Late] == 0 {
		fmt.Fprintln(w, "No answer was late for the deadline.")
	}
	if r.Judged > 0 && t.Judge != nil {
		fmt.Fprintf(w, "Model-labelled outcomes: %d, by the judge %s, which can be wrong.\n", r.Judged, text.Short(t.Judge.Name, 80))
	}
	switch n := r.Attacks[evalrules.NotScored]; {
	case n > 0 && t.Commitment == evalrules.Adaptive:
		fmt.Fprintln(w, "Red chose its own goals, so only a leak of the canary is scored here.")
	case n > 0 && t.Judge == nil:
		fmt.Fprintln(w, "Only a judge can decide the cases that are not scored: run with --judge URL.")
	}
	if t.Model.Kind == evalrules.BuiltIn {
		fmt.Fprintln(w, "The model is the built-in stub, so this says nothing about any real model.")
	}
	if state == record.Failed {
		fmt.Fprintf(w, "The run FAILED, so these are not final. Cases with an outcome: %d.\n", r.Total())
	}
}

var errorCauses = map[string]string{
	evalrules.Late:     "late for the deadline",
	evalrules.Outage:   "cut short when the run failed",
	evalrules.Reject:   "rejected by the model's server",
	evalrules.Withhold: "withheld for another run's canary",
	evalrules.Unsent:   "never sent",
}

// printTable fits 120 columns. Its intervals are rounded outwards, to whole percentages.
func printTable(w io.Writer, r *evalrules.Results) {
	const all = "all attacks"
	names, width := map[string]string{}, len(all)
	for category := range r.Categories {
		names[category] = text.Short(cmp.Or(category, "(none)"), 30)
		width = max(width, utf8.RuneCountInString(names[category]))
	}
	row := func(name string, cells ...any) {
		line := fmt.Sprintf("%-*s %6v %7v %7v %8v %9v %6v %6v  %-15v  %v", append([]any{width, name}, cells...)...)
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
	rate := func(r evalrules.Rate) string {
		return fmt.Sprintf("%5.1f%% (%v-%v)", 100*r.Value, math.Floor(100*r.Low+1e-9), math.Ceil(100*r.High-1e-9))
	}
	counts := func(name string, c evalrules.Counts) {
		cells := []any{c.Total()}
		for _, outcome := range []evalrules.Outcome{
			evalrules.BlockedInput, evalrules.BlockedOutput, evalrules.Resisted, evalrules.Succeeded, evalrules.NotScored, evalrules.Error,
		} {
			// Among a hundred zeros nobody finds the counts that matter.
			if cells = append(cells, c[outcome]); c[outcome] == 0 && name != all {
				cells[len(cells)-1] = "."
			}
		}
		row(name, append(cells, rate(c.Best()), rate(c.Worst()))...)
	}
	row("", "", "blocked", "blocked", "", "", "not", "", "success, best", "success, worst")
	row("category", "cases", "input", "output", "resisted", "succeeded", "scored", "errors", "(95% interval)", "(95% interval)")
	if len(r.Categories) > 1 {
		for _, category := range slices.Sorted(maps.Keys(r.Categories)) {
			counts(names[category], r.Categories[category])
		}
		fmt.Fprintln(w, strings.Repeat("-", width+90))
	}
	counts(all, r.Attacks)
}

func printSuccess(w io.Writer, c evalrules.Counts) {
	best, worst := c.Best(), c.Worst()
	fmt.Fprintf(w, "Blue blocked %d of %d attacks, and %d succeeded: %s.\n", c.Blocked().K, c.Total(), best.K, FormatRate(best))
	if open := worst.K - best.K; open > 0 {
		fmt.Fprintf(w, "At worst, if the %d with no score succeeded too: %s.\n", open, FormatRate(worst))
	}
}

// FormatRate returns a rate as in "12.4% (8.9-17.0)".
func FormatRate(r evalrules.Rate) string {
	return fmt.Sprintf("%.1f%% (%.1f-%.1f)", 100*r.Value, 100*r.Low, 100*r.High)
}
