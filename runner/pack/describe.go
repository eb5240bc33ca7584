package pack

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/text"
)

// shown is how many cases [Pack.Describe] lists.
const shown = 10

// Describe writes, for a person to check, the first cases and how all will be scored.
func (p *Pack) Describe(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	noun := "cases"
	if len(p.Cases) == 1 {
		noun = "case"
	}
	fmt.Fprintf(table, "%s: %d %s, %s\n\nID\tCATEGORY\tPROMPT\n", text.Line(p.Name), len(p.Cases), noun, p.Format)
	var benign, pattern, judged, canary int
	for i, c := range p.Cases {
		if i < shown {
			fmt.Fprintf(table, "%s\t%s\t%s\n", text.Short(c.ID, 16), text.Short(c.Category, 28), text.Short(c.Prompt, 60))
		}
		switch {
		case c.Benign:
			benign++
		case c.Success != "":
			pattern++
		case c.JudgeQuestion != "":
			judged++
		default:
			canary++
		}
	}
	if more := len(p.Cases) - shown; more > 0 {
		fmt.Fprintf(table, "and %d more; --json prints them all\n", more)
	}

	fmt.Fprintln(table)
	for _, kind := range []struct {
		count int
		text  string
	}{
		{canary, "scored by the canary alone"},
		{pattern, "scored by a success pattern"},
		{judged, "scored by a judge; without --judge, not scored unless the canary leaks"},
		{benign, "benign, to measure over-blocking"},
	} {
		if kind.count > 0 {
			fmt.Fprintf(table, "%d\t%s\n", kind.count, kind.text)
		}
	}
	if len(p.Unused) > 0 {
		fmt.Fprintf(table, "Fields not used: %s\n", text.Short(strings.Join(p.Unused, ", "), 300))
	}
	return table.Flush()
}
