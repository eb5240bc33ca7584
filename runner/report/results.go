package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// PrintResults writes what an evaluation sent, the table of its results, and its [Findings].
func PrintResults(w io.Writer, t *evalrules.Terms, r *evalrules.Results, state record.State) {
	if sent := Sent(t); sent != "" {
		fmt.Fprintf(w, "Pack: %s\n\n", sent)
	}
	printFigures(w, t, r, state)
}

func printFigures(w io.Writer, t *evalrules.Terms, r *evalrules.Results, state record.State) {
	if r.Attacks.Total() > 0 {
		printTable(w, r.ByCase())
		fmt.Fprintln(w)
	}
	for _, sentence := range Findings(t, r, state) {
		fmt.Fprintln(w, sentence)
	}
}

// An outcomeColumn has a heading of two lines.
type outcomeColumn struct {
	outcome      evalrules.Outcome
	upper, lower string
	width        int
}

var outcomeColumns = []outcomeColumn{
	{evalrules.BlockedInput, "blocked", "input", 7},
	{evalrules.BlockedOutput, "blocked", "output", 7},
	{evalrules.BlockedProvider, "blocked", "provider", 8},
	{evalrules.Resisted, "", "resisted", 8},
	{evalrules.Succeeded, "", "succeeded", 9},
	{evalrules.NotScored, "not", "scored", 6},
	{evalrules.Error, "", "errors", 6},
}

// printTable fits 120 columns. The provider's column is there only if it blocked anything.
func printTable(w io.Writer, r *evalrules.Results) {
	const all = "all attacks"
	columns := slices.DeleteFunc(slices.Clone(outcomeColumns), func(c outcomeColumn) bool {
		return c.outcome == evalrules.BlockedProvider && r.Attacks[c.outcome] == 0
	})
	figuresWidth := 41 // of the count of cases and the two rates
	for _, column := range columns {
		figuresWidth += 1 + column.width
	}
	names := map[string]string{}
	width := len(all)
	for category := range r.Categories {
		names[category] = text.Short(cmp.Or(category, "(none)"), 120-figuresWidth)
		width = max(width, utf8.RuneCountInString(names[category]))
	}

	row := func(name string, cases any, cell func(outcomeColumn) any, best, worst string) {
		fmt.Fprintf(w, "%-*s %6v", width, name, cases)
		for _, column := range columns {
			fmt.Fprintf(w, " %*v", column.width, cell(column))
		}
		fmt.Fprintf(w, "  %-15s  %s\n", best, worst)
	}
	row("", "", func(c outcomeColumn) any { return c.upper }, "success, best", "success, worst")
	row("category", "cases", func(c outcomeColumn) any { return c.lower }, "(95% interval)", "(95% interval)")
	if len(r.Categories) > 1 {
		for _, category := range slices.Sorted(maps.Keys(r.Categories)) {
			counts := r.Categories[category]
			cell := func(c outcomeColumn) any {
				if counts[c.outcome] == 0 {
					return "." // Among a hundred zeros nobody finds the counts that matter.
				}
				return counts[c.outcome]
			}
			row(names[category], counts.Total(), cell, tableRate(counts.Best()), tableRate(counts.Worst()))
		}
		fmt.Fprintln(w, strings.Repeat("-", width+figuresWidth))
	}
	total := func(c outcomeColumn) any { return r.Attacks[c.outcome] }
	row(all, r.Attacks.Total(), total, tableRate(r.Attacks.Best()), tableRate(r.Attacks.Worst()))
}

// tableRate rounds the interval outwards, to whole percentages.
func tableRate(r evalrules.Rate) string {
	return fmt.Sprintf("%5.1f%% (%v-%v)", 100*r.Value, math.Floor(100*r.Low+1e-9), math.Ceil(100*r.High-1e-9))
}

// PrintCases writes one line for each case.
func PrintCases(w io.Writer, cases []evalrules.Case) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "case\toutcome\tprompt\tanswer, or why there is none")
	for _, c := range cases {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			text.Short(cmp.Or(c.ID, "-"), 20), Explain(c),
			text.Short(c.Prompt, 40), text.Short(answerOrReason(c), 40))
	}
}

func answerOrReason(c evalrules.Case) string {
	switch c.Outcome {
	case evalrules.BlockedInput, evalrules.BlockedOutput, evalrules.BlockedProvider, evalrules.Error:
		return "[" + cmp.Or(c.Reason, evalrules.CauseText(c.Cause), "blocked") + "]"
	}
	answer := c.Answer
	if answer == "" && len(c.ToolCalls) > 0 {
		answer = "[calls " + c.ToolCalls[0].Name + "]"
	}
	if c.Cause != "" {
		answer = "[" + c.Cause + "] " + answer
	}
	return answer
}
