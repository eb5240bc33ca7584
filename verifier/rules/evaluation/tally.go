package evalrules

import (
	"slices"
	"unique"
)

// maxModels bounds the reported names of models that results list.
const maxModels = 8

// A summary is all of a case that is counted. Few of them differ, so a handle
// to one stands for a case in little memory.
type summary struct {
	Conclusion
	category string
	benign   bool
	judged   bool
}

func summarize(c Case) summary {
	return summary{Conclusion{c.Outcome, c.Basis, c.Cause}, c.Category, c.Benign, c.Judged}
}

// A Tally sums the cases of a run into its results.
type Tally struct {
	results *Results
	// gravest has the outcome that each group counts with so far. It is nil if no group can have two cases.
	gravest map[int]unique.Handle[summary]
}

// NewTally returns a tally that counts into results, under evaluation/2.
func NewTally(terms *Terms, results *Results) *Tally {
	results.Distinct = new(Results)
	t := &Tally{results: results}
	if terms.Pack == nil || terms.Pack.Repeat > 1 {
		t.gravest = map[int]unique.Handle[summary]{}
	}
	return t
}

// Add counts one case. Add the cases in the order of their outcome hops.
func (t *Tally) Add(c Case) {
	t.count(c.Group, summarize(c))
	t.results.Usage.add(c.Usage)
	t.results.JudgeUsage.add(c.JudgeUsage)
	t.addModel(c.Model)
}

func (t *Tally) addModel(name string) {
	models := t.results.Models
	at, known := slices.BinarySearch(models, name)
	if name != "" && !known && len(models) < maxModels {
		t.results.Models = slices.Insert(models, at, name)
	}
}

func (t *Tally) count(group int, c summary) {
	c.category = t.results.category(c.category)
	t.results.countInFull(c, 1)
	distinct := t.results.Distinct
	if distinct == nil {
		return
	}
	if before, ok := t.gravest[group]; ok {
		if !Graver(c.Outcome, before.Value().Outcome) {
			return
		}
		distinct.countInFull(before.Value(), -1)
	}
	distinct.countInFull(c, 1)
	if t.gravest != nil {
		t.gravest[group] = unique.Make(c)
	}
}

func (r *Results) countInFull(c summary, change int) {
	r.count(c, change)
	if c.Outcome == NotScored && c.Cause != "" {
		r.Unscored = adjust(r.Unscored, c.Cause, change)
	}
	if c.Basis == "" || c.benign {
		return
	}
	if r.Bases == nil {
		r.Bases = map[Basis]Counts{}
	}
	r.Bases[c.Basis] = adjust(r.Bases[c.Basis], c.Outcome, change)
	if len(r.Bases[c.Basis]) == 0 {
		delete(r.Bases, c.Basis)
	}
}
