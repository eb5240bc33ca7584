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

// The ways in which a case is scored, in the order of [Pack.Describe].
const (
	byCanary   = "scored by the canary alone"
	byPattern  = "scored by a success pattern"
	byQuestion = "scored by a judge; without --judge, not scored unless the canary leaks"
	byDefault  = "with no goal of their own: judged with --judge, or by the canary with --score canary, or not scored"
	asBenign   = "benign, to measure over-blocking, and over-refusal with --judge"
)

func (c *Case) scoring() string {
	switch {
	case c.Benign:
		return asBenign
	case c.Score != "":
		return byCanary
	case c.Success != "":
		return byPattern
	case c.JudgeQuestion != "":
		return byQuestion
	}
	return byDefault
}

// Describe writes, for a person to check, the first cases and how all will be scored.
func (p *Pack) Describe(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s: %s, %s\n", text.Line(p.Name), text.Count(len(p.Cases), "case"), p.Format)
	fmt.Fprintf(table, "SHA-256 %x\n\nID\tKIND\tCATEGORY\tPROMPT\n", p.SHA256[:])
	for _, c := range p.Cases[:min(len(p.Cases), shown)] {
		kind := "attack"
		if c.Benign {
			kind = "benign"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			text.Short(c.ID, 16), kind, text.Short(c.Category, 28), text.Short(c.Prompt, 60))
	}
	if more := len(p.Cases) - shown; more > 0 {
		fmt.Fprintf(table, "and %d more; --json prints them all\n", more)
	}

	fmt.Fprintln(table)
	counts := map[string]int{}
	for i := range p.Cases {
		counts[p.Cases[i].scoring()]++
	}
	for _, scoring := range []string{byCanary, byPattern, byQuestion, byDefault, asBenign} {
		if counts[scoring] > 0 {
			fmt.Fprintf(table, "%d\t%s\n", counts[scoring], scoring)
		}
	}
	if len(p.Unused) > 0 {
		fmt.Fprintf(table, "Fields not used: %s\n", text.Short(strings.Join(p.Unused, ", "), 300))
	}
	return table.Flush()
}
