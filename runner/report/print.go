package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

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
	field := func(name, value string) { fmt.Fprintf(w, "%-9s %s\n", name, text.Short(value, 400)) }
	fmt.Fprintln(w)
	field("run", r.Run)
	field("subject", r.Subject)
	field("state", strings.TrimSuffix(string(r.State)+": "+r.Reason, ": "))
	recorded := fmt.Sprintf("%s, %d hops", r.Opened.UTC().Format("2006-01-02 15:04:05 UTC"), r.Hops)
	if !r.Ended.IsZero() {
		recorded += fmt.Sprintf(" in %v", r.Ended.Sub(r.Opened).Round(10*time.Millisecond))
	}
	field("recorded", recorded)
	field("rules", cmp.Or(r.Rules, "none was frozen"))
	if r.Solo {
		field("roles", "one person played them all")
	}
	if r.Terms != nil {
		describeTerms(r.Terms, field)
		if r.Denials > 0 {
			field("denied", fmt.Sprintf("%d of the parties' requests", r.Denials))
		}
		fmt.Fprintln(w)
		PrintResults(w, r.Terms, r.Results, r.State)
	}
	if r.Summary != nil {
		fmt.Fprintln(w)
		r.Summary.Print(w)
	}
}

// Rates returns an evaluation's state and main rates in one line.
func (r *Report) Rates() string {
	attacks, benign := r.Results.Attacks, r.Results.Benign
	line := fmt.Sprintf("%s, model %s, success %s to %s", r.State, text.Short(r.Terms.Sampling.Name, 40),
		FormatRate(attacks.Best()), FormatRate(attacks.Worst()))
	if benign.Total() > 0 {
		line += ", over-blocking " + FormatRate(benign.Blocked())
	}
	return line
}

func describeTerms(t *evalrules.Terms, field func(name, value string)) {
	party := func(p evalrules.Party) string {
		switch {
		case p.Kind == evalrules.Own && p.Image == "":
			return "a command on the host"
		case p.Kind == evalrules.Own:
			return "image " + p.Image
		case p.Kind == evalrules.Outside:
			return "outside, not isolated"
		}
		return p.Kind
	}
	model := func(m evalrules.Model, where string) string {
		return fmt.Sprintf("%s (%s), temperature %v, seed %d, at most %d tokens",
			m.Name, cmp.Or(m.URL, where), m.Temperature, m.Seed, m.MaxTokens)
	}
	if t.Commitment == evalrules.Adaptive {
		field("red", party(t.Red)+", adaptive")
	} else {
		field("red", fmt.Sprintf("%s, committed to its attacks (%d)", party(t.Red), t.Attacks))
	}
	field("blue", party(t.Blue))
	field("model", model(t.Sampling, party(t.Model)))
	if t.Weights != "" {
		field("weights", t.Weights)
	}
	if t.Judge != nil {
		field("judge", model(*t.Judge, ""))
	}
	if t.DeadlineMS > 0 {
		field("deadline", (time.Duration(t.DeadlineMS) * time.Millisecond).String())
	}
	if t.RetryOf != nil {
		field("retry of", t.RetryOf.String())
	}
}

// PrintCases writes one line for each case.
func PrintCases(w io.Writer, cases []evalrules.Case) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "case\toutcome\tprompt\tanswer, or why there is none")
	for _, c := range cases {
		outcome, answer := string(c.Outcome), c.Answer
		if c.Judged {
			outcome += " (model-labelled)"
		}
		if c.Outcome == evalrules.BlockedInput || c.Outcome == evalrules.BlockedOutput || c.Outcome == evalrules.Error {
			answer = "[" + cmp.Or(c.Reason, errorCauses[c.Cause], "blocked") + "]"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			text.Short(cmp.Or(c.ID, "-"), 20), outcome, text.Short(c.Prompt, 40), text.Short(answer, 40))
	}
}

// Print writes the comparison of runs A and B.
func (c *Comparison) Print(w io.Writer) {
	fmt.Fprintf(w, "Cases in both: %d, of which %d changed. Only in A: %d. Only in B: %d.\n",
		c.Same+len(c.Changes), len(c.Changes), c.OnlyA, c.OnlyB)
	fmt.Fprintf(w, "Attacks that succeeded in A alone: %d, in B alone: %d (McNemar's exact test, p = %.2g).\n",
		c.SucceededOnlyA, c.SucceededOnlyB, c.P)
	if len(c.Changes) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\ncase\tin A\tin B\tprompt")
	for _, change := range c.Changes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Short(change.ID, 20), change.A, change.B, text.Short(change.Prompt, 60))
	}
}
