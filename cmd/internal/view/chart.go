package view

import (
	"cmp"
	"slices"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Chart shows an evaluation's attacks by category. Lengths are shares of the full width.
type Chart struct {
	All        Row
	Categories []Row // the most successful attacks first; none if there is only one category
	Legend     []evalrules.Outcome
}

// A Row is one category's outcomes, with its rate of success at best and at worst.
type Row struct {
	Name        string
	Total       int
	Segments    []Segment
	Best, Worst evalrules.Rate
}

// A Segment is one outcome's stretch of a row.
type Segment struct {
	Outcome      evalrules.Outcome
	Count        int
	Start, Width float64
}

var outcomeOrder = []evalrules.Outcome{
	evalrules.Succeeded, evalrules.Error, evalrules.NotScored, evalrules.Resisted,
	evalrules.BlockedProvider, evalrules.BlockedOutput, evalrules.BlockedInput,
}

// NewChart lays out the results.
func NewChart(r *evalrules.Results) Chart {
	chart := Chart{All: newRow("All attacks", r.Attacks)}
	for _, s := range chart.All.Segments {
		chart.Legend = append(chart.Legend, s.Outcome)
	}
	if len(r.Categories) > 1 {
		for name, counts := range r.Categories {
			chart.Categories = append(chart.Categories, newRow(cmp.Or(name, "(none)"), counts))
		}
	}
	slices.SortFunc(chart.Categories, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Best.Value, a.Best.Value), cmp.Compare(a.Name, b.Name))
	})
	return chart
}

func newRow(name string, counts evalrules.Counts) Row {
	row := Row{Name: name, Total: counts.Total(), Best: counts.Best(), Worst: counts.Worst()}
	start := 0.0
	for _, outcome := range outcomeOrder {
		if n := counts[outcome]; n > 0 {
			width := float64(n) / float64(row.Total)
			row.Segments = append(row.Segments, Segment{outcome, n, start, width})
			start += width
		}
	}
	return row
}
