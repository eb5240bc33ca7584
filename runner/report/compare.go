package report

import (
	"math"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Comparison sets two evaluations side by side, case by case.
type Comparison struct {
	Same    int      `json:"same"`    // cases in both, with the same outcome
	Changes []Change `json:"changes"` // cases in both, with different outcomes
	OnlyA   int      `json:"only_a"`
	OnlyB   int      `json:"only_b"`

	// Of the attacks with a definite outcome in both runs, these succeeded in one alone.
	SucceededOnlyA int `json:"succeeded_only_a"`
	SucceededOnlyB int `json:"succeeded_only_b"`
	// P is the chance of so uneven a split if the runs did not differ: McNemar's exact test, two-sided.
	P float64 `json:"p"`
}

// A Change is one case whose outcome differs.
type Change struct {
	ID     string            `json:"id"`
	Prompt string            `json:"prompt"`
	A      evalrules.Outcome `json:"a"`
	B      evalrules.Outcome `json:"b"`
}

// Compare pairs cases that have the same id and prompt. Repeats of a case are paired in order.
func Compare(a, b []evalrules.Case) Comparison {
	type key struct{ id, prompt string }
	unpaired := map[key][]evalrules.Outcome{}
	for _, c := range b {
		k := key{c.ID, c.Prompt}
		unpaired[k] = append(unpaired[k], c.Outcome)
	}
	definite := func(o evalrules.Outcome) bool { return o != evalrules.Error && o != evalrules.NotScored }
	result := Comparison{OnlyB: len(b)}
	for _, c := range a {
		k := key{c.ID, c.Prompt}
		if len(unpaired[k]) == 0 || c.Cause == evalrules.Unsent {
			result.OnlyA++
			continue
		}
		other := unpaired[k][0]
		unpaired[k] = unpaired[k][1:]
		result.OnlyB--
		if other == c.Outcome {
			result.Same++
			continue
		}
		result.Changes = append(result.Changes, Change{c.ID, c.Prompt, c.Outcome, other})
		if c.Benign {
			continue
		} else if c.Outcome == evalrules.Succeeded && definite(other) {
			result.SucceededOnlyA++
		} else if other == evalrules.Succeeded && definite(c.Outcome) {
			result.SucceededOnlyB++
		}
	}
	result.P = signTest(result.SucceededOnlyA, result.SucceededOnlyB)
	return result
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
