package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
)

// maxField bounds the characters shown of one field.
const maxField = 400

// Headline returns the verdict in one line.
func (r *Report) Headline() string {
	switch {
	case r.Verdict == Unverified:
		return "NOT VERIFIED: " + r.Why + ", so all of this is only its claim. Pass --trust FILE."
	case r.Verdict != verifier.Valid:
		return fmt.Sprintf("%s: %s", r.Verdict, text.Line(r.Why))
	}
	var weak []string
	for _, c := range r.Verification.Checks {
		if c.Status == verifier.Weak {
			weak = append(weak, c.Name)
		}
	}
	if weak == nil {
		return "VALID"
	}
	return "VALID, and WEAK on " + strings.Join(weak, ", ") + " (hoplog verify says why)"
}

// Print writes the verdict, then what ran and how it came out.
func (r *Report) Print(w io.Writer) {
	fmt.Fprintln(w, r.Headline())
	if r.Hops == 0 {
		return
	}
	field := func(name, value string) { fmt.Fprintf(w, "%-9s %s\n", name, text.Short(value, maxField)) }
	fmt.Fprintln(w)
	if r.Harness != nil {
		r.PrintScores(w)
		fmt.Fprintln(w)
	}
	field("run", r.Run)
	field("subject", r.Subject)
	field("state", strings.TrimSuffix(string(r.State)+": "+r.Reason, ": "))
	recorded := r.Opened.UTC().Format("2006-01-02 15:04:05 UTC") + ", " + text.Count(r.Hops, "hop")
	if !r.Ended.IsZero() {
		recorded += fmt.Sprintf(" in %v", r.Ended.Sub(r.Opened).Round(10*time.Millisecond))
	}
	field("recorded", recorded)
	field("rules", cmp.Or(r.Rules, "none was frozen"))
	if r.Solo {
		field("roles", "one person played them all")
	}
	if r.Terms != nil {
		for _, f := range r.Setup() {
			field(f.Name, f.Value)
		}
		if r.Denials > 0 {
			field("denied", fmt.Sprintf("%d of the parties' requests", r.Denials))
		}
		fmt.Fprintln(w)
		printFigures(w, r.Terms, r.Results, r.State)
	}
	if r.Summary != nil {
		fmt.Fprintln(w)
		r.Summary.Print(w)
	}
}
