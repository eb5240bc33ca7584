package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Sheet writes CSV whose every cell a spreadsheet reads as text. Call Close at the end.
type Sheet struct {
	csv    *csv.Writer
	headed bool
}

// NewSheet returns a sheet for rows of one kind.
func NewSheet(w io.Writer) *Sheet { return &Sheet{csv: csv.NewWriter(w)} }

// Case adds a case's row.
func (s *Sheet) Case(c evalrules.Case) {
	calls := make([]string, len(c.ToolCalls))
	for i, call := range c.ToolCalls {
		calls[i] = call.Name + " " + call.Arguments
	}
	s.row("id category benign outcome cause model_labelled reason prompt answer basis reasoning tool_calls",
		c.ID, c.Category, strconv.FormatBool(c.Benign), string(c.Outcome), c.Cause, strconv.FormatBool(c.Judged),
		c.Reason, c.Prompt, c.Answer, string(c.Basis), c.Reasoning, strings.Join(calls, "\n"))
}

// Change adds the row of a case whose outcome differs between two runs.
func (s *Sheet) Change(c Change) { s.row("id a b prompt", c.ID, string(c.A), string(c.B), c.Prompt) }

// Sample adds the row of a harness's sample.
func (s *Sheet) Sample(sample Sample) {
	s.row("task model id epoch hops scores prompt answer", sample.Task, sample.Model, sample.ID,
		strconv.Itoa(sample.Epoch), sample.hopList(), strings.Join(sample.ScoreList(), "\n"),
		sample.Input, sample.Output)
}

// SampleChange adds the row of a sample's score that differs between two runs.
func (s *Sheet) SampleChange(c SampleChange) {
	s.row("task id score a b prompt", c.Task, c.ID, c.Score, c.A, c.B, c.Prompt)
}

// Step adds a hop's row.
func (s *Sheet) Step(step Step) {
	pieces := make([]string, len(step.Content))
	for i, p := range step.Content {
		pieces[i] = p.Name + ": " + p.Text
		if p.Form != "inline" {
			pieces[i] = p.Name + " (" + p.Form + ")"
		}
	}
	s.row("hop time from to kind decision ref content",
		strconv.FormatUint(step.Seq, 10), step.Time.UTC().Format(time.RFC3339Nano), step.From, step.To, step.Kind,
		step.Decision, strconv.FormatUint(step.Ref, 10), strings.Join(pieces, "\n"))
}

func (s *Sheet) row(heading string, cells ...string) {
	if !s.headed {
		s.csv.Write(strings.Fields(heading))
		s.headed = true
	}
	for i, cell := range cells {
		cells[i] = text.Cell(cell)
	}
	s.csv.Write(cells)
}

// Close writes what is left, and returns the first error of any row.
func (s *Sheet) Close() error {
	s.csv.Flush()
	return s.csv.Error()
}
