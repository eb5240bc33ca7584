package audit

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// WriteText writes the report for a person.
func (r *Report) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out)
	if r.Origin != "" {
		fmt.Fprintf(w, "%s: %s, %s\n", text.Line(r.Origin), text.Count(r.Size, "entry"), r.dated())
	}
	if !r.Refused {
		fmt.Fprintf(w, "In all it holds %s by %s, under %s.\n", text.Count(r.Totals.Runs, "run"),
			text.Count(r.Totals.Recorders, "recorder"), text.Count(r.Totals.Subjects, "subject"))
	}
	if r.Resumed > 0 {
		fmt.Fprintf(w, "An earlier audit read the first %d; --full reads them again.\n", r.Resumed)
	}
	writeTable(w, r.Runs, text.Line)
	for _, set := range r.LookAlikes {
		fmt.Fprintf(w, "\nThese subjects look alike: %+q\n", set)
	}
	if len(r.NearMatches) > 0 {
		fmt.Fprintln(w, "The runs under the others are near matches, and may be attempts at the same test:")
		writeTable(w, r.NearMatches, strconv.QuoteToASCII)
	}
	if r.Attempt != nil {
		r.writeAttempt(w)
	}
	r.writePlans(w)
	if len(r.Faults) > 0 {
		fmt.Fprintln(w)
	}
	writeFaults(w, "FAULT", r.Faults)
	if len(r.OtherFaults) > 0 {
		fmt.Fprintln(w, "\nThese faults are in other recorders' runs or other plans, and the verdict does not rest on them:")
	}
	writeFaults(w, otherFault, r.OtherFaults)
	fmt.Fprintf(w, "\n%s: %s\n", r.Verdict, r.summary())
	return w.Flush()
}

const otherFault = "OTHER FAULT"

func (r *Report) writeAttempt(w io.Writer) {
	a := r.Attempt
	fmt.Fprintf(w, "\nThe bundle's checkpoint is in this tree. Its run %s is %s here.\n", a.Run.ID, a.Run.State)
	fmt.Fprintf(w, "Under the subject \"%s\" it is attempt %d of %d, %s.\n",
		text.Line(a.Run.Subject), a.Number, a.Of, r.dated())
	if a.NeverFroze > 0 {
		fmt.Fprintf(w, "Of those, %d never froze, so the log holds no test of theirs.\n", a.NeverFroze)
	}
	fmt.Fprintf(w, "Its recorder made %d of those, and %s under other subjects.\n",
		a.ByRecorder, text.Count(len(a.Elsewhere), "run"))
	writeTable(w, a.Elsewhere, text.Line)
}

// WriteChanges writes a line for each run and fault, as a monitor shows the
// result of [Report.Since].
func (r *Report) WriteChanges(out io.Writer) error {
	w := bufio.NewWriter(out)
	writeRows(w, r.Runs, text.Line)
	writeRows(w, r.NearMatches, func(subject string) string { return fmt.Sprintf("%+q, a near match", subject) })
	writeFaults(w, "FAULT", r.Faults)
	writeFaults(w, otherFault, r.OtherFaults)
	if r.Refused {
		fmt.Fprintf(w, "%s: %s\n", r.Verdict, r.summary())
	}
	return w.Flush()
}

func (r *Report) dated() string {
	if r.CosignedAt.IsZero() {
		return "undated, since no quorum of witnesses cosigned it"
	}
	message := fmt.Sprintf("as cosigned on %s UTC by %s",
		r.CosignedAt.Format(time.DateTime), strings.Join(r.Witnesses, ", "))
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
	message := text.Count(len(r.Runs), "run")
	if r.Subject != "" {
		message = fmt.Sprintf("%s under the subject \"%s\"", text.Count(len(r.Runs), "attempt"), text.Line(r.Subject))
	}
	if len(parts) > 0 {
		message += " (" + strings.Join(parts, ", ") + ")"
	}
	if len(r.NearMatches) > 0 {
		message += ", " + text.Count(len(r.NearMatches), "near match")
	}
	message += ", " + text.Count(len(r.Faults), "fault")
	if len(r.OtherFaults) > 0 {
		message += fmt.Sprintf(", and %d in other recorders' runs", len(r.OtherFaults))
	}
	return message
}

// The subject comes last, where it cannot pass for another column.
const rowFormat = "%-32s  %-*s  %7v  %-*s  %s\n"

func writeTable(w io.Writer, runs []Run, spell func(subject string) string) {
	if len(runs) == 0 {
		return
	}
	stateWidth, recorderWidth := columnWidths(runs)
	fmt.Fprintf(w, "\n"+rowFormat, "RUN", stateWidth, "STATE", "HOPS", recorderWidth, "RECORDER", "SUBJECT")
	writeRows(w, runs, spell)
}

func writeRows(w io.Writer, runs []Run, spell func(subject string) string) {
	stateWidth, recorderWidth := columnWidths(runs)
	for _, run := range runs {
		fmt.Fprintf(w, rowFormat,
			run.ID, stateWidth, describeState(run), run.Hops, recorderWidth, recorderName(run), spell(run.Subject))
	}
}

func columnWidths(runs []Run) (state, recorder int) {
	state = len(Unfinished)
	for _, run := range runs {
		state = max(state, len(describeState(run)))
		recorder = max(recorder, len(recorderName(run)))
	}
	return state, recorder
}

func describeState(run Run) string {
	if run.NeverFroze {
		return string(run.State) + ", never froze"
	}
	return string(run.State)
}

// recorderName returns the name and the hash that start the recorder's key.
func recorderName(run Run) string { return run.Recorder[:len(record.KeyName(run.Recorder))+9] }

func writeFaults(w io.Writer, heading string, faults []Fault) {
	for _, f := range faults {
		fmt.Fprintf(w, "%s %s", heading, f.Kind)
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
