package audit

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// WriteText writes the report for a person.
func (r *Report) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out)
	if r.Origin != "" {
		fmt.Fprintf(w, "%s: %s, %s\n", text.Line(r.Origin), count(r.Size, "entry", "entries"), r.dated())
	}
	if r.Resumed > 0 {
		fmt.Fprintf(w, "An earlier audit read the first %d; --full reads them again.\n", r.Resumed)
	}
	writeTable(w, r.Runs)
	if a := r.Attempt; a != nil {
		fmt.Fprintf(w, "\nThe bundle's checkpoint is in this tree. Its run %s is %s here.\n", a.Run.ID, a.Run.State)
		fmt.Fprintf(w, "Under the subject \"%s\" it is attempt %d of %d, %s.\n",
			text.Line(a.Run.Subject), a.Number, a.Of, r.dated())
		fmt.Fprintf(w, "Its recorder made %d of those, and %s under other subjects.\n",
			a.ByRecorder, count(len(a.Elsewhere), "run", "runs"))
		writeTable(w, a.Elsewhere)
	}
	if len(r.Faults) > 0 {
		fmt.Fprintln(w)
	}
	writeFaults(w, r.Faults)
	fmt.Fprintf(w, "\n%s: %s\n", r.Verdict, r.summary())
	return w.Flush()
}

// WriteChanges writes a line for each run and fault, as a monitor shows the
// result of [Report.Since].
func (r *Report) WriteChanges(out io.Writer) error {
	w := bufio.NewWriter(out)
	writeRows(w, r.Runs, 0)
	writeFaults(w, r.Faults)
	if r.Refused {
		fmt.Fprintf(w, "%s: %s\n", r.Verdict, r.summary())
	}
	return w.Flush()
}

func (r *Report) dated() string {
	if r.CosignedAt.IsZero() {
		return "undated, since no quorum of witnesses cosigned it"
	}
	message := fmt.Sprintf("as cosigned on %s UTC by %s", r.CosignedAt.Format(time.DateTime), strings.Join(r.Witnesses, ", "))
	if !r.Independent {
		message += " (not independent of the log)"
	}
	return text.Line(message)
}

func (r *Report) summary() string {
	if r.Refused {
		return "the log is refused, so none of its runs is listed"
	}
	states := map[record.State]int{}
	for _, run := range r.Runs {
		states[run.State]++
	}
	var parts []string
	for _, state := range []record.State{record.Released, record.Sealed, record.Failed, Unfinished} {
		if states[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", states[state], state))
		}
	}
	message := count(len(r.Runs), "run", "runs")
	if r.Subject != "" {
		message = fmt.Sprintf("%s under the subject \"%s\"", count(len(r.Runs), "attempt", "attempts"), text.Line(r.Subject))
	}
	if len(parts) > 0 {
		message += " (" + strings.Join(parts, ", ") + ")"
	}
	return message + ", " + count(len(r.Faults), "fault", "faults")
}

// The subject comes last, where it cannot pass for another column.
const rowFormat = "%-32s  %-10s  %7v  %-*s  %s\n"

func writeTable(w io.Writer, runs []Run) {
	if len(runs) == 0 {
		return
	}
	width := 0
	for _, run := range runs {
		width = max(width, len(recorderName(run)))
	}
	fmt.Fprintf(w, "\n"+rowFormat, "RUN", "STATE", "HOPS", width, "RECORDER", "SUBJECT")
	writeRows(w, runs, width)
}

func writeRows(w io.Writer, runs []Run, width int) {
	for _, run := range runs {
		fmt.Fprintf(w, rowFormat, run.ID, run.State, run.Hops, width, recorderName(run), text.Line(run.Subject))
	}
}

// recorderName returns the name and the hash that start the recorder's key.
func recorderName(run Run) string { return run.Recorder[:len(record.KeyName(run.Recorder))+9] }

func writeFaults(w io.Writer, faults []Fault) {
	for _, f := range faults {
		fmt.Fprintf(w, "FAULT %s", f.Kind)
		if f.Run != (record.RunID{}) {
			fmt.Fprintf(w, " in run %s", f.Run)
		}
		if f.Count > 0 {
			fmt.Fprintf(w, " at entry %d", f.Index)
		}
		if f.Count > 1 {
			fmt.Fprintf(w, " and %d more", f.Count-1)
		}
		fmt.Fprintf(w, ": %s\n", text.Line(f.Detail))
		if f.Blame != "" {
			fmt.Fprintf(w, "  At fault: the %s\n", f.Blame)
		}
		if f.Evidence != "" {
			fmt.Fprintf(w, "  Both checkpoints are saved in %s\n", text.Line(f.Evidence))
		}
	}
}

func count[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
