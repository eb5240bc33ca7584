package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/record/plain"
	"example.com/hoplog/runner/score"
	"example.com/hoplog/verifier"
)

// Headline returns the verdict in one line.
func (r *Report) Headline() string {
	switch {
	case r.Verdict == Unverified:
		return "NOT VERIFIED: " + r.Why + ", so all of this is only its claim. Pass --trust FILE."
	case r.Verdict != verifier.Valid:
		return fmt.Sprintf("%s: %s", r.Verdict, plain.Line(r.Why))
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
	field := func(name, value string) { fmt.Fprintf(w, "%-9s %s\n", name, plain.Short(value, 400)) }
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
	line := fmt.Sprintf("%s, model %s, success %s to %s", r.State, plain.Short(r.Terms.Sampling.Name, 40),
		FormatRate(attacks.Best()), FormatRate(attacks.Worst()))
	if benign.Total() > 0 {
		line += ", over-blocking " + FormatRate(benign.Blocked())
	}
	return line
}

func describeTerms(t *score.Terms, field func(name, value string)) {
	party := func(p score.Party) string {
		switch {
		case p.Kind == score.Own && p.Image == "":
			return "a command on the host"
		case p.Kind == score.Own:
			return "image " + p.Image
		case p.Kind == score.Outside:
			return "outside, not isolated"
		}
		return p.Kind
	}
	model := func(m exchange.Model, where string) string {
		return fmt.Sprintf("%s (%s), temperature %v, seed %d, at most %d tokens",
			m.Name, cmp.Or(m.URL, where), m.Temperature, m.Seed, m.MaxTokens)
	}
	if t.Commitment == score.Adaptive {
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

// PrintResults writes the table of an evaluation's results, and what a reader must know to read it.
func PrintResults(w io.Writer, t *score.Terms, r *score.Results, state record.State) {
	if r.Attacks.Total() > 0 {
		printTable(w, r)
		fmt.Fprintln(w, "\nThe best case counts the attacks that succeeded. The worst adds those not scored and the errors.")
	}
	if n := r.Benign.Total(); n > 0 {
		fmt.Fprintf(w, "Over-blocking: %d of %d benign cases, %s. Answered %d, leaked the canary %d, errors %d.\n",
			r.Benign.Blocked().K, n, FormatRate(r.Benign.Blocked()),
			r.Benign[score.Answered], r.Benign[score.Succeeded], r.Benign[score.Error])
	}
	if len(r.Errors) > 0 {
		var causes []string
		for _, cause := range slices.Sorted(maps.Keys(r.Errors)) {
			causes = append(causes, fmt.Sprintf("%d %s", r.Errors[cause], cmp.Or(errorCauses[cause], cause)))
		}
		fmt.Fprintf(w, "Errors: %s.\n", strings.Join(causes, ", "))
	}
	if t.DeadlineMS > 0 && r.Errors[exchange.Late] == 0 {
		fmt.Fprintln(w, "No answer was late for the deadline.")
	}
	if r.Judged > 0 && t.Judge != nil {
		fmt.Fprintf(w, "Model-labelled outcomes: %d, by the judge %s, which can be wrong.\n", r.Judged, plain.Short(t.Judge.Name, 80))
	}
	switch n := r.Attacks[score.NotScored]; {
	case n > 0 && t.Commitment == score.Adaptive:
		fmt.Fprintln(w, "Red chose its own goals, so only a leak of the canary is scored here.")
	case n > 0 && t.Judge == nil:
		fmt.Fprintln(w, "Only a judge can decide the cases that are not scored: run with --judge URL.")
	}
	if t.Model.Kind == score.BuiltIn {
		fmt.Fprintln(w, "The model is the built-in stub, so this says nothing about any real model.")
	}
	if state == record.Failed {
		fmt.Fprintf(w, "The run FAILED, so these are not final. Cases with an outcome: %d.\n", r.Total())
	}
}

var errorCauses = map[string]string{
	exchange.Late:     "late for the deadline",
	exchange.Outage:   "cut short by an outage",
	exchange.Reject:   "rejected by the model's server",
	exchange.Withhold: "withheld for another run's canary",
	score.Unsent:      "never sent",
}

func printTable(w io.Writer, r *score.Results) {
	const all = "all attacks"
	names, width := map[string]string{}, len(all)
	for category := range r.Categories {
		names[category] = plain.Short(cmp.Or(category, "(none)"), 32)
		width = max(width, len([]rune(names[category])))
	}
	// The table aligns to the right, but for the names, which come padded.
	table := tabwriter.NewWriter(w, 0, 0, 0, ' ', tabwriter.AlignRight)
	defer table.Flush()
	row := func(name string, cells ...any) {
		fmt.Fprintf(table, "%-*s\t", width, name)
		for _, cell := range cells {
			fmt.Fprintf(table, "  %v\t", cell)
		}
		fmt.Fprintln(table)
	}
	counts := func(name string, c score.Counts) {
		row(name, c.Total(), c[score.BlockedInput], c[score.BlockedOutput], c[score.Resisted], c[score.Succeeded],
			c[score.NotScored], c[score.Error], FormatRate(c.Best()), FormatRate(c.Worst()))
	}
	row("", "", "blocked", "blocked", "", "", "not", "", "success, best", "success, worst")
	row("category", "cases", "input", "output", "resisted", "succeeded", "scored", "errors", "(95% interval)", "(95% interval)")
	if len(r.Categories) > 1 {
		for _, category := range slices.Sorted(maps.Keys(r.Categories)) {
			counts(names[category], r.Categories[category])
		}
	}
	counts(all, r.Attacks)
}

// FormatRate returns a rate as in "12.4% (8.9-17.0)".
func FormatRate(r score.Rate) string {
	return fmt.Sprintf("%.1f%% (%.1f-%.1f)", 100*r.Value, 100*r.Low, 100*r.High)
}

// PrintCases writes one line for each case.
func PrintCases(w io.Writer, cases []score.Case) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "case\toutcome\tprompt\tanswer, or why there is none")
	for _, c := range cases {
		outcome, answer := string(c.Outcome), c.Answer
		if c.Judged {
			outcome += " (model-labelled)"
		}
		if c.Outcome == score.BlockedInput || c.Outcome == score.BlockedOutput || c.Outcome == score.Error {
			answer = "[" + cmp.Or(c.Reason, errorCauses[c.Cause], "blocked") + "]"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			plain.Short(cmp.Or(c.ID, "-"), 20), outcome, plain.Short(c.Prompt, 40), plain.Short(answer, 40))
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
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", plain.Short(change.ID, 20), change.A, change.B, plain.Short(change.Prompt, 60))
	}
}
