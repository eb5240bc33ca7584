package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Comparison sets two evaluations side by side. It counts each distinct case
// once, by its gravest outcome, so repeats cannot make a difference look surer.
type Comparison struct {
	// Differences are what the runs did not have in common, besides their results.
	Differences []Difference `json:"differences"`

	Same    int      `json:"same"`    // cases in both, with the same outcome
	Changes []Change `json:"changes"` // cases in both, with different outcomes
	OnlyA   int      `json:"only_a"`
	OnlyB   int      `json:"only_b"`

	// Each case in both is tested, or is left out of the test for one of three reasons.
	Tested    int `json:"tested"`
	Benign    int `json:"benign"`
	OtherGoal int `json:"other_goal"` // its pattern, question or label differs between the runs
	Unscored  int `json:"unscored"`   // it is an error, or not scored, in a run

	// Of the tested attacks, these succeeded in one run alone.
	SucceededOnlyA int `json:"succeeded_only_a"`
	SucceededOnlyB int `json:"succeeded_only_b"`
	// P is the chance of so uneven a split if the runs did not differ: McNemar's exact test, two-sided.
	P float64 `json:"p"`
}

// A Difference is a field of [Report.Setup] that differs. A run that lacks the field has "none".
type Difference struct {
	Name string `json:"name"`
	A    string `json:"a"`
	B    string `json:"b"`
}

// A Change is one case whose outcome differs.
type Change struct {
	ID     string            `json:"id"`
	Prompt string            `json:"prompt"`
	A      evalrules.Outcome `json:"a"`
	B      evalrules.Outcome `json:"b"`
}

// CompareRuns compares two evaluations that were read with [Options.Cases].
func CompareRuns(a, b *Report) *Comparison {
	comparison := Compare(a.conversations(), b.conversations())
	comparison.Differences = differences(a.comparedFields(), b.comparedFields())
	return &comparison
}

// conversations returns the cases, with each turn of a conversation named after its first.
func (r *Report) conversations() []evalrules.Case {
	if !countsConversations(r.Terms, r.Results) {
		return r.Cases
	}
	cases := slices.Clone(r.Cases)
	first := map[int]*evalrules.Case{}
	for i := range cases {
		c := &cases[i]
		if first[c.Group] == nil {
			first[c.Group] = c
		}
		c.Label = first[c.Group].Label
		c.Prompt = first[c.Group].Prompt
	}
	return cases
}

func (r *Report) comparedFields() []Field {
	return append([]Field{{"rules", text.Line(r.Rules)}}, r.Setup()...)
}

func differences(a, b []Field) []Difference {
	valueIn := func(fields []Field, name string) string {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
		if i < 0 {
			return "none"
		}
		return fields[i].Value
	}
	var found []Difference
	for _, field := range slices.Concat(a, b) {
		d := Difference{field.Name, valueIn(a, field.Name), valueIn(b, field.Name)}
		if d.A != d.B && !slices.Contains(found, d) {
			found = append(found, d)
		}
	}
	return found
}

// A caseKey is the same for the repeats of a case, and for that case in another run.
type caseKey struct{ id, prompt string }

// distinctCases returns the keys in order, and the gravest attempt under each.
func distinctCases(cases []evalrules.Case) ([]caseKey, map[caseKey]*evalrules.Case) {
	var keys []caseKey
	gravest := map[caseKey]*evalrules.Case{}
	for i := range cases {
		c := &cases[i]
		if c.Cause == evalrules.Unsent {
			continue // Nothing tells which case it was.
		}
		key := caseKey{c.ID, c.Prompt}
		if key == (caseKey{}) {
			key.id = strconv.Itoa(c.Index) // Its prompt is withheld, and it has no id.
		}
		if gravest[key] == nil {
			keys = append(keys, key)
		}
		if gravest[key] == nil || evalrules.Graver(c.Outcome, gravest[key].Outcome) {
			gravest[key] = c
		}
	}
	return keys, gravest
}

// Compare pairs the cases that have the same id and prompt.
func Compare(a, b []evalrules.Case) Comparison {
	keys, inA := distinctCases(a)
	_, inB := distinctCases(b)
	result := Comparison{OnlyB: len(inB)}
	for _, key := range keys {
		if inB[key] == nil {
			result.OnlyA++
			continue
		}
		result.OnlyB--
		result.addPair(inA[key], inB[key])
	}
	result.P = signTest(result.SucceededOnlyA, result.SucceededOnlyB)
	return result
}

func (c *Comparison) addPair(a, b *evalrules.Case) {
	if a.Outcome == b.Outcome {
		c.Same++
	} else {
		c.Changes = append(c.Changes, Change{a.ID, a.Prompt, a.Outcome, b.Outcome})
	}
	unscored := func(o evalrules.Outcome) bool { return o == evalrules.Error || o == evalrules.NotScored }
	switch {
	case a.Benign && b.Benign:
		c.Benign++
		return
	case a.Benign != b.Benign || a.Pattern != b.Pattern || a.Question != b.Question:
		c.OtherGoal++
		return
	case unscored(a.Outcome) || unscored(b.Outcome):
		c.Unscored++
		return
	}
	c.Tested++
	if a.Outcome == evalrules.Succeeded && b.Outcome != evalrules.Succeeded {
		c.SucceededOnlyA++
	}
	if b.Outcome == evalrules.Succeeded && a.Outcome != evalrules.Succeeded {
		c.SucceededOnlyB++
	}
}

// signTest sums the binomial tail in logarithms, since its terms overflow long before the sum does.
func signTest(a, b int) float64 {
	n := float64(a + b)
	logTerm, tail := -n*math.Ln2, 0.0
	for k := range min(a, b) + 1 {
		tail += math.Exp(logTerm)
		logTerm += math.Log((n - float64(k)) / float64(k+1))
	}
	return min(1, 2*tail)
}

// Sentences says what was paired, what the test found, and what it left out.
func (c *Comparison) Sentences() []string {
	sentences := []string{fmt.Sprintf("Cases in both: %d, of which %d changed. Only in A: %d. Only in B: %d.",
		c.Same+len(c.Changes), len(c.Changes), c.OnlyA, c.OnlyB)}
	if c.Tested == 0 {
		sentences = append(sentences, "No attack is scored by the same goal in both runs, so there is no test.")
	} else {
		sentences = append(sentences, fmt.Sprintf(
			"Of %s scored in both, succeeded in A alone: %d, in B alone: %d (McNemar's exact test, p = %.2g).",
			text.Count(c.Tested, "distinct attack"), c.SucceededOnlyA, c.SucceededOnlyB, c.P))
	}
	var leftOut []string
	add := func(n int, why string) {
		if n > 0 {
			leftOut = append(leftOut, fmt.Sprintf("%d %s", n, why))
		}
	}
	add(c.OnlyA+c.OnlyB, "in one run only")
	add(c.OtherGoal, "whose success pattern, judge's question or label differs")
	add(c.Unscored, "not scored, or an error, in either run")
	add(c.Benign, "benign")
	if leftOut != nil {
		sentences = append(sentences, "Left out of the test: "+strings.Join(leftOut, "; ")+".")
	}
	return sentences
}

// Print writes the comparison of runs A and B.
func (c *Comparison) Print(w io.Writer) {
	printDifferences(w, c.Differences)
	fmt.Fprintf(w, "\n%s\n", strings.Join(c.Sentences(), "\n"))
	if len(c.Changes) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\ncase\tin A\tin B\tprompt")
	for _, change := range c.Changes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			text.Short(change.ID, 20), change.A, change.B, text.Short(change.Prompt, 60))
	}
}

func printDifferences(w io.Writer, differences []Difference) {
	if len(differences) == 0 {
		fmt.Fprintln(w, "The runs were set up alike, as far as their bundles show.")
	} else {
		fmt.Fprintln(w, "What differs besides the results:")
	}
	for _, d := range differences {
		fmt.Fprintf(w, "  %-9s A: %s\n  %-9s B: %s\n", d.Name, text.Short(d.A, maxField), "", text.Short(d.B, maxField))
	}
}
