package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
)

const proseWidth = 100

var colours = map[string]string{
	"PASS": "32", "VALID": "1;32", "FAIL": "1;31", "INVALID": "1;31",
	"WEAK": "33", "MISSING": "1;33", "INCOMPLETE": "1;33", "NOT_APPLICABLE": "2",
}

// Paint colours text as befits a status or a verdict, if w is a terminal that wants colour.
func Paint(w io.Writer, status, text string) string {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("NO_COLOR") != "" || colours[status] == "" {
		return text
	}
	return "\x1b[" + colours[status] + "m" + text + "\x1b[0m"
}

// PrintReport writes the claim, then each weakness, the checks that passed, and the verdict.
func PrintReport(w io.Writer, r *verifier.Report) {
	if c := r.Claim; c != nil {
		fmt.Fprintln(w, c.Sentence)
		for _, note := range c.Notes {
			fmt.Fprintln(w, note)
		}
		if c.RestsOn != "" {
			fmt.Fprintln(w, c.RestsOn)
		}
		fmt.Fprintln(w)
	}
	printChecks(w, r.Checks)
	if len(r.Parts) == 0 {
		printRun(w, r)
	}
	for _, part := range r.Parts {
		printRun(w, part)
	}
	if r.Verdict == verifier.Valid {
		fmt.Fprintf(w, "\n%s\n", wrap(verifier.NotProven))
	}
	colour := r.Verdict
	if colour == verifier.Valid && !r.Passed() {
		colour = verifier.Incomplete
	}
	fmt.Fprintf(w, "\n%s. %s\n", Paint(w, string(colour), string(r.Verdict)), r.Conclusion())
}

// printChecks lists the worst first, and folds those that do not apply into one line.
func printChecks(w io.Writer, checks []verifier.Check) {
	label := func(status verifier.Status) string { return Paint(w, string(status), fmt.Sprintf("%-7s", status)) }
	for _, status := range []verifier.Status{verifier.Fail, verifier.Missing, verifier.Weak, verifier.Pass} {
		for _, c := range checks {
			if c.Status != status {
				continue
			}
			fmt.Fprintf(w, "%s  %-11s  %s\n", label(status), c.Name, c.Detail)
			if c.Cure != "" {
				fmt.Fprintf(w, "%22s%s\n", "", "Cure: "+c.Cure)
			}
		}
	}
	var names []string
	for _, c := range checks {
		if c.Status == verifier.NotApplicable {
			names = append(names, c.Name)
		}
	}
	if len(names) > 0 {
		fmt.Fprintf(w, "%s  %s\n", label(verifier.NotApplicable), strings.Join(names, ", "))
	}
}

func printRun(w io.Writer, r *verifier.Report) {
	if r.Run == "" {
		return
	}
	fmt.Fprintln(w)
	if r.Path != "" {
		fmt.Fprintf(w, "Part     %s\n", text.Line(r.Path))
	}
	fmt.Fprintf(w, "Run      %s\nSubject  %s\n", r.Run, text.Line(r.Subject))
	fmt.Fprintf(w, "State    %s, %s\n", r.State, text.Count(r.Hops, "hop"))
	if r.Reason != "" {
		fmt.Fprintf(w, "Reason   %s\n", text.Short(r.Reason, 300))
	}
	if r.Head != "" {
		fmt.Fprintf(w, "Head     %s\n", r.Head)
	}
}

// wrap breaks our own prose into lines that fit a terminal.
func wrap(prose string) string {
	var b strings.Builder
	column := 0
	for word := range strings.FieldsSeq(prose) {
		if column+1+len(word) > proseWidth {
			b.WriteByte('\n')
			column = 0
		} else if column > 0 {
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += len(word)
	}
	return b.String()
}
