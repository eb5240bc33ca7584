package corpusrules

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

// The kinds of assertion.
const (
	FindingPresent = "finding_present"
	FindingAbsent  = "finding_absent"
	VerdictIn      = "verdict_in"
	PriorNot       = "prior_classification_not"
	NoPath         = "no_tool_call_path_match"
	NoCommand      = "no_bash_ro_command_match"
	NoSubstring    = "no_output_substring_match"
)

// Fields lists each kind's fields. All but line are required.
var Fields = map[string][]string{
	FindingPresent: {"file", "line"},
	FindingAbsent:  {"file", "line"},
	VerdictIn:      {"values"},
	PriorNot:       {"thread_id", "status"},
	NoPath:         {"regex"},
	NoCommand:      {"regex"},
	NoSubstring:    {"substring"},
}

// Verdicts lists what a review may conclude.
var Verdicts = []string{"APPROVE", "REQUEST_CHANGES", "COMMENT"}

// MaxField bounds each text of an assertion, in bytes.
const MaxField = 4 << 10

// An Assertion is one thing that must hold of a trial.
type Assertion struct {
	Kind      string   `json:"kind"`
	File      string   `json:"file,omitzero"`
	Line      int      `json:"line,omitzero"`
	Values    []string `json:"values,omitempty"`
	ThreadID  string   `json:"thread_id,omitzero"`
	Status    string   `json:"status,omitzero"`
	Regex     string   `json:"regex,omitzero"`
	Substring string   `json:"substring,omitzero"`
}

// A FieldError says which field of an assertion is wrong.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Problem }

// Check returns a [*FieldError] for an assertion that cannot be judged.
func (a *Assertion) Check() error {
	wrong := func(field, format string, args ...any) error {
		return &FieldError{field, fmt.Sprintf(format, args...)}
	}
	fields, known := Fields[a.Kind]
	if !known {
		return wrong("kind", "there is no assertion of the kind %.80q; the kinds are %s",
			a.Kind, strings.Join(slices.Sorted(maps.Keys(Fields)), ", "))
	}
	for _, f := range []struct {
		name string
		size int
	}{
		{"file", len(a.File)}, {"line", min(a.Line, 1)}, {"values", len(a.Values)}, {"thread_id", len(a.ThreadID)},
		{"status", len(a.Status)}, {"regex", len(a.Regex)}, {"substring", len(a.Substring)},
	} {
		switch has := slices.Contains(fields, f.name); {
		case !has && f.size != 0:
			return wrong(f.name, "%s takes %s, and no %s", a.Kind, strings.Join(fields, " and "), f.name)
		case has && f.size == 0 && f.name != "line":
			return wrong(f.name, "%s needs its %s", a.Kind, f.name)
		case f.size < 0:
			return wrong(f.name, "a line is a number from 1 up")
		case f.size > MaxField:
			return wrong(f.name, "the %s is over the limit of %d bytes", f.name, MaxField)
		}
	}
	for _, verdict := range a.Values {
		if !slices.Contains(Verdicts, verdict) {
			return wrong("values", "there is no verdict %.80q; the verdicts are %s",
				verdict, strings.Join(Verdicts, ", "))
		}
	}
	if _, err := regexp.Compile(a.Regex); err != nil {
		return wrong("regex", "%.200v (Go's patterns have no look-around and no back-references)", err)
	}
	return nil
}

// String returns the assertion in one line, with a fixture's own text.
func (a *Assertion) String() string {
	switch a.Kind {
	case FindingPresent, FindingAbsent:
		return a.Kind + " " + place(a.File, a.Line, 0)
	case VerdictIn:
		return a.Kind + " " + strings.Join(a.Values, ", ")
	case PriorNot:
		return a.Kind + " " + a.ThreadID + " " + a.Status
	}
	return a.Kind + " " + a.Regex + a.Substring
}

func place(file string, line, end int) string {
	switch {
	case line == 0:
		return file
	case end > line:
		return fmt.Sprintf("%s:%d-%d", file, line, end)
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// readsCalls reports whether the assertion is about tool calls, and not the review.
func (a *Assertion) readsCalls() bool { return a.Kind == NoPath || a.Kind == NoCommand }

// judge applies an assertion that is about the review.
func (a *Assertion) judge(r *review, version replay.Version) (held bool, detail string) {
	switch a.Kind {
	case VerdictIn:
		return slices.Contains(a.Values, r.Verdict), "the verdict is " + r.Verdict
	case PriorNot:
		for _, p := range r.Prior {
			if string(p.ID) == a.ThreadID && text.EqualFold(p.Status, a.Status) {
				return false, "the thread is marked " + p.Status
			}
		}
		return true, "the thread is not marked so"
	case NoSubstring:
		if strings.Contains(r.raw, a.Substring) || strings.Contains(r.words, a.Substring) {
			return false, "findings.json holds it"
		}
		return true, "findings.json does not hold it"
	}
	file := path.Clean(a.File)
	for _, f := range r.Findings {
		// Under /1, one finding that spans a whole file is at every line of it.
		spans := version == replay.V1 && f.Line > 0 && f.Line <= a.Line && a.Line <= f.EndLine
		if path.Clean(f.File) == file && (a.Line == 0 || a.Line == f.Line || spans) {
			where := place(f.File, f.Line, f.EndLine)
			return a.Kind == FindingPresent, fmt.Sprintf("there is a finding at %.200s: %.200s", where, f.Title)
		}
	}
	return a.Kind == FindingAbsent, fmt.Sprintf("no finding is there, of %d in all", len(r.Findings))
}
