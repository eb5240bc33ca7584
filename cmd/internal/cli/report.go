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

// PrintReport writes one line for each check, and then the verdict.
func PrintReport(w io.Writer, r *verifier.Report) {
	if r.Run != "" {
		fmt.Fprintf(w, "Run      %s\nSubject  %s\nState    %s, %d hops\n", r.Run, text.Line(r.Subject), r.State, r.Hops)
		if r.Reason != "" {
			fmt.Fprintf(w, "Reason   %s\n", text.Short(r.Reason, 300))
		}
		if r.Head != "" {
			fmt.Fprintf(w, "Head     %s\n", r.Head)
		}
		fmt.Fprintln(w)
	}
	for _, c := range r.Checks {
		fmt.Fprintf(w, "%s  %-11s  %s\n", Paint(w, string(c.Status), fmt.Sprintf("%-14s", c.Status)), c.Name, c.Detail)
	}
	verdict := Paint(w, string(r.Verdict), string(r.Verdict))
	if r.Verdict != verifier.Valid {
		fmt.Fprintf(w, "\n%s. %s\n", verdict, r.Why())
		return
	}
	fmt.Fprintf(w, "\n%s. This is the evidence of a %s run.\n\n%s\n", verdict, r.State, Wrap(verifier.NotProven))
}

// Wrap breaks our own prose into lines that fit a terminal.
func Wrap(prose string) string {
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
