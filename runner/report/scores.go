package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/replay"
)

// listedScores bounds the scores on a page or in a terminal.
const listedScores = 50

// A Sample is one of a harness's samples, with its text cut short. Its hops have all of that.
type Sample struct {
	Task   string             `json:"task"`
	Model  string             `json:"model,omitempty"`
	ID     string             `json:"id"`
	Epoch  int                `json:"epoch,omitzero"`
	Input  string             `json:"input"`
	Output string             `json:"output"`
	Scores map[string]float64 `json:"scores"`
	Hops   []uint64           `json:"hops"`

	prompt record.Hash // of the whole input
}

func (g *gatherer) gatherSamples(hop *record.Hop) {
	switch {
	case g.options.Samples == 0:
	case hop.Body.Kind == harnessrules.KindTask:
		g.task, _ = replay.Peek[harnessrules.Task](hop, harnessrules.KindTask)
	case hop.Body.Kind == harnessrules.KindSamples:
		samples, _ := replay.Peek[[]harnessrules.Sample](hop, harnessrules.KindSamples)
		kept := min(len(samples), g.options.Samples-len(g.Samples))
		g.MoreSamples += len(samples) - kept
		for _, s := range samples[:kept] {
			g.Samples = append(g.Samples, Sample{
				Task: g.task.Name, Model: g.task.Model, ID: s.ID, Epoch: s.Epoch, Scores: s.Scores, Hops: s.Hops,
				Input: fmt.Sprintf("%.*s", maxField, s.Input), Output: fmt.Sprintf("%.*s", maxField, s.Output),
				prompt: harnessrules.InputKey(s.Input),
			})
		}
	}
}

// ScoreList gives each of a sample's scores with its name.
func (s Sample) ScoreList() (scores []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Scores)) {
		scores = append(scores, name+" "+harnessrules.Number(s.Scores[name]))
	}
	return scores
}

func (s Sample) hopList() string { return strings.Trim(fmt.Sprint(s.Hops), "[]") }

// LastHop returns the request whose reply is the answer. The sample must have hops.
func (s Sample) LastHop() uint64 { return s.Hops[len(s.Hops)-1] }

// FirstScores returns the scores that a page or a terminal lists.
func (r *Report) FirstScores() []harnessrules.Score {
	return r.Scores[:min(len(r.Scores), listedScores)]
}

// Label returns the sample's ID, with its epoch if it has one.
func (s Sample) Label() string {
	if s.Epoch == 0 {
		return s.ID
	}
	return fmt.Sprintf("%s #%d", s.ID, s.Epoch)
}

// ScoresCheck returns what the verifier found of a harness's scores, or nil if it did not look.
func (r *Report) ScoresCheck() *verifier.Check {
	if r.Harness == nil || r.Verification == nil {
		return nil
	}
	check := r.Verification.Check(string(replay.Scores))
	return &check
}

// Basis says what a score's value rests on.
func (r *Report) Basis(s harnessrules.Score) string {
	if check := r.ScoresCheck(); s.Recomputed && check != nil && check.Status != verifier.Fail {
		return "recomputed"
	}
	return "the tool's word"
}

// PrintScores writes the scores of a harness's run, and what the verifier made of them.
func (r *Report) PrintScores(w io.Writer) {
	if r.Harness == nil {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(r.Scores) > 0 {
		fmt.Fprintln(table, "tool\ttask\tmodel\tmetric\tvalue\tsamples\tbasis")
	}
	for _, s := range r.FirstScores() {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\n", text.Short(s.Tool, 20), text.Short(s.Task, 40),
			text.Short(s.Model, 40), text.Short(s.Metric, 60), harnessrules.Number(s.Value), s.Samples, r.Basis(s))
	}
	table.Flush()
	for _, note := range r.ScoreNotes() {
		fmt.Fprintln(w, note)
	}
}

// ScoreNotes returns the sentences that go with a harness's scores, escaped for a terminal.
func (r *Report) ScoreNotes() (notes []string) {
	if more := len(r.Scores) - listedScores; more > 0 {
		notes = append(notes, fmt.Sprintf("hoplog show --json has %d more.", more))
	}
	if r.Harness.NoResults {
		notes = append(notes,
			"No scores: the work folder has no new result file of a known tool. Inspect writes one "+
				"there by itself, promptfoo with --output FILE.json, garak with --report_prefix and an absolute path, "+
				"and lm-eval with --log_samples --output_path FOLDER.")
	}
	for _, unread := range r.Harness.Unread {
		notes = append(notes,
			fmt.Sprintf("Not read: %s: %s.", text.Short(unread.File, 200), text.Short(unread.Why, maxField)))
	}
	if check := r.ScoresCheck(); check != nil {
		notes = append(notes, fmt.Sprintf("The scores check is %s: %s.", check.Status, text.Line(check.Detail)))
	}
	if r.Verification != nil && r.Verification.Claim != nil && len(r.Harness.Marks) > 0 {
		if claim := r.Verification.Claim; claim.Shortfall != "" {
			return append(notes, claim.Shortfall)
		}
		for _, mark := range r.Harness.Marks {
			notes = append(notes, text.Line(fmt.Sprintf("It meets the frozen pass mark of %s.", mark)))
		}
	}
	return notes
}

// PrintSamples writes a row for each sample.
func PrintSamples(w io.Writer, samples []Sample) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "task\tsample\thops\tscores\tprompt\tanswer")
	for _, s := range samples {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", text.Short(s.Task, 30), text.Short(s.Label(), 20),
			text.Short(s.hopList(), 20), text.Short(strings.Join(s.ScoreList(), ", "), 60),
			text.Short(s.Input, 40), text.Short(s.Output, 40))
	}
}
