package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// A ScoreComparison sets two runs of a harness side by side. It pairs the samples by their
// task and ID, and takes the mean of each one's epochs, so that those cannot make a difference look surer.
type ScoreComparison struct {
	// Differences are what the runs did not have in common, besides their results.
	Differences []Difference `json:"differences"`
	// Metrics has each metric of either run. A run that lacks it has "none".
	Metrics []Difference `json:"metrics"`

	Same    int            `json:"same"`    // samples in both, with the same scores
	Changed int            `json:"changed"` // samples in both, with other scores
	Changes []SampleChange `json:"changes"` // one for each score that differs
	OnlyA   int            `json:"only_a"`
	OnlyB   int            `json:"only_b"`
	// OtherPrompt counts the IDs that stand for another prompt in each run. They are not compared.
	OtherPrompt int `json:"other_prompt"`
	// Partial says that only the first samples of a run were read.
	Partial bool       `json:"partial,omitzero"`
	Tests   []SignTest `json:"tests"`
}

// A SampleChange is a score of one sample that differs. A run that lacks the score has "none".
type SampleChange struct {
	Task   string `json:"task"`
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
	Score  string `json:"score"`
	A      string `json:"a"`
	B      string `json:"b"`
}

// A SignTest counts the samples of a task on which one score is higher in each run.
type SignTest struct {
	Task    string `json:"task"`
	Score   string `json:"score"`
	HigherA int    `json:"higher_a"`
	HigherB int    `json:"higher_b"`
	// P is the chance of so uneven a split if the runs did not differ, two-sided.
	P float64 `json:"p"`
}

// CompareScores compares two runs of a harness that were read with [Options.Samples].
func CompareScores(a, b *Report) *ScoreComparison {
	// A task goes by its name alone, so that two models can be compared, unless a run tries it on several.
	byModel := a.triesSeveralModels() || b.triesSeveralModels()
	taskName := func(task, model string) string {
		if byModel {
			return task + " (" + model + ")"
		}
		return task
	}
	c := &ScoreComparison{
		Differences: differences(a.harnessFields(), b.harnessFields()),
		Metrics:     pairMetrics(taskName, a, b), Partial: a.MoreSamples > 0 || b.MoreSamples > 0,
	}
	keys, inA := meanSamples(a.Samples, taskName)
	_, inB := meanSamples(b.Samples, taskName)
	c.OnlyB = len(inB)
	tests := map[[2]string]*SignTest{}
	for _, key := range keys {
		switch {
		case inB[key] == nil:
			c.OnlyA++
			continue
		case inA[key].prompt != inB[key].prompt:
			c.OtherPrompt++
		default:
			c.addPair(key, inA[key], inB[key], tests)
		}
		c.OnlyB--
	}
	for _, test := range tests {
		test.P = signTest(test.HigherA, test.HigherB)
		c.Tests = append(c.Tests, *test)
	}
	slices.SortFunc(c.Tests, func(x, y SignTest) int {
		return cmp.Or(cmp.Compare(x.Task, y.Task), cmp.Compare(x.Score, y.Score))
	})
	return c
}

func (r *Report) triesSeveralModels() bool {
	models := map[string]string{}
	for _, task := range r.Harness.Tasks {
		if model, seen := models[task.Name]; seen && model != task.Model {
			return true
		}
		models[task.Name] = task.Model
	}
	return false
}

func (r *Report) harnessFields() []Field {
	var tools, models []string
	for _, task := range r.Harness.Tasks {
		tools = append(tools, task.Tool+" "+task.Version)
		models = append(models, task.Model)
	}
	list := func(names []string) string {
		return text.Line(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
	}
	return []Field{
		{"tool", list(tools)}, {"model", list(models)}, {"command", text.Line(r.command)},
		{"inputs", r.Harness.Inputs.String()}, {"packages", r.Harness.Tools},
	}
}

func pairMetrics(taskName func(task, model string) string, runs ...*Report) (pairs []Difference) {
	at := map[string]int{}
	for side, r := range runs {
		for _, s := range r.Scores {
			name := taskName(s.Task, s.Model) + "/" + s.Metric
			if _, seen := at[name]; !seen {
				at[name] = len(pairs)
				pairs = append(pairs, Difference{name, "none", "none"})
			}
			if side == 0 {
				pairs[at[name]].A = harnessrules.Number(s.Value)
			} else {
				pairs[at[name]].B = harnessrules.Number(s.Value)
			}
		}
	}
	return pairs
}

type sampleKey struct{ task, id string }

// A meanSample is all the epochs of one sample.
type meanSample struct {
	input  string
	prompt record.Hash
	sums   map[string]float64
	epochs map[string]int
}

func meanSamples(samples []Sample, taskName func(task, model string) string) (
	keys []sampleKey, means map[sampleKey]*meanSample) {
	means = map[sampleKey]*meanSample{}
	for _, s := range samples {
		key := sampleKey{taskName(s.Task, s.Model), s.ID}
		if means[key] == nil {
			keys = append(keys, key)
			means[key] = &meanSample{s.Input, s.prompt, map[string]float64{}, map[string]int{}}
		}
		for name, value := range s.Scores {
			means[key].sums[name] += value
			means[key].epochs[name]++
		}
	}
	return keys, means
}

func (m *meanSample) mean(score string) (value float64, shown string) {
	if m.epochs[score] == 0 {
		return 0, "none"
	}
	value = m.sums[score] / float64(m.epochs[score])
	return value, harnessrules.Number(value)
}

func (c *ScoreComparison) addPair(key sampleKey, a, b *meanSample, tests map[[2]string]*SignTest) {
	before := len(c.Changes)
	scores := maps.Clone(a.epochs)
	maps.Copy(scores, b.epochs)
	for _, score := range slices.Sorted(maps.Keys(scores)) {
		inA, shownA := a.mean(score)
		inB, shownB := b.mean(score)
		inBoth := a.epochs[score] > 0 && b.epochs[score] > 0
		if inBoth && harnessrules.Agree(inA, inB) {
			continue
		}
		c.Changes = append(c.Changes, SampleChange{key.task, key.id, a.input, score, shownA, shownB})
		if !inBoth {
			continue
		}
		test := cmp.Or(tests[[2]string{key.task, score}], &SignTest{Task: key.task, Score: score})
		tests[[2]string{key.task, score}] = test
		if inA > inB {
			test.HigherA++
		} else {
			test.HigherB++
		}
	}
	if len(c.Changes) == before {
		c.Same++
	} else {
		c.Changed++
	}
}

// Sentences says what was paired and what the tests found, escaped for a terminal.
func (c *ScoreComparison) Sentences() []string {
	sentences := []string{fmt.Sprintf("Samples in both: %d, of which %d changed. Only in A: %d. Only in B: %d.",
		c.Same+c.Changed, c.Changed, c.OnlyA, c.OnlyB)}
	if c.OtherPrompt > 0 {
		sentences = append(sentences,
			fmt.Sprintf("Left out, since the same ID has another prompt in each run: %d.", c.OtherPrompt))
	}
	if c.Partial {
		sentences = append(sentences, "Only the first samples were read: hoplog show --against compares all.")
	}
	for _, t := range c.Tests[:min(len(c.Tests), listedScores)] {
		sentences = append(sentences, fmt.Sprintf(
			"In %s, %s is higher in A for %s, and in B for %d (sign test, p = %.2g).",
			text.Short(t.Task, 60), text.Short(t.Score, 60), text.Count(t.HigherA, "sample"), t.HigherB, t.P))
	}
	return sentences
}

// Print writes the comparison of runs A and B.
func (c *ScoreComparison) Print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "metric\tin A\tin B")
	for _, m := range c.Metrics {
		fmt.Fprintf(table, "%s\t%s\t%s\n", text.Short(m.Name, 100), m.A, m.B)
	}
	table.Flush()
	fmt.Fprintln(w)
	printDifferences(w, c.Differences)
	fmt.Fprintf(w, "\n%s\n", strings.Join(c.Sentences(), "\n"))
	if len(c.Changes) == 0 {
		return
	}
	fmt.Fprintln(table, "\ntask\tsample\tscore\tin A\tin B\tprompt")
	for _, change := range c.Changes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", text.Short(change.Task, 40), text.Short(change.ID, 20),
			text.Short(change.Score, 40), change.A, change.B, text.Short(change.Prompt, 60))
	}
	table.Flush()
}
