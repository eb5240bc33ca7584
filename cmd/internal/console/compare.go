package console

import (
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
)

type comparePage struct {
	Words   string
	Choices []Run
	Uploads []*evidence

	Sides  []*evidence // none until the other is chosen
	Checks []checkPair // those that differ
	Hops   []tallyPair
	// These are set if both are evaluations.
	Cases   *report.Comparison
	Changes []report.Change
	// These are set if both are runs of a harness.
	Scores        *report.ScoreComparison
	SampleChanges []report.SampleChange

	Pager pager
}

type checkPair struct {
	Name string
	A, B verifier.Status
}

type tallyPair struct {
	Kind, Decision string
	Counts         [2]int
}

func (req *request) compare(a *evidence) error {
	with := strings.TrimSpace(req.r.URL.Query().Get("with"))
	if with == "" {
		return req.chooseOther(a)
	}
	b, err := req.verified(with)
	if err != nil {
		return err
	}
	page := comparePage{Sides: []*evidence{a, b}, Hops: pairTallies(a, b)}
	if a.Verification != nil && b.Verification != nil {
		for _, check := range a.Verification.Checks {
			if other := b.Verification.Check(check.Name); other.Status != check.Status {
				page.Checks = append(page.Checks, checkPair{check.Name, check.Status, other.Status})
			}
		}
	}
	if a.Terms != nil && b.Terms != nil {
		page.Cases = report.CompareRuns(a.Report, b.Report)
		page.Changes, page.Pager = onePage(req, page.Cases.Changes)
	}
	if a.Harness != nil && b.Harness != nil {
		page.Scores = report.CompareScores(a.Report, b.Report)
		page.SampleChanges, page.Pager = onePage(req, page.Scores.Changes)
	}
	return req.tab(a, "compare", page)
}

func (req *request) chooseOther(a *evidence) error {
	page := comparePage{Words: req.r.URL.Query().Get("q")}
	found, err := req.runs.Search(Query{Words: page.Words, Kind: rules.Kind(a.Rules), Limit: pageSize})
	if err != nil {
		return err
	}
	page.Choices = slices.DeleteFunc(found.Runs, func(r Run) bool {
		return !record.Ended(r.State) || !a.Uploaded && r.Run.String() == a.Run
	})
	page.Uploads = slices.DeleteFunc(req.cache.list(true), func(e *evidence) bool { return e == a })
	return req.tab(a, "compare", page)
}

func pairTallies(sides ...*evidence) []tallyPair {
	pairs := map[string]tallyPair{}
	for i, side := range sides {
		for _, t := range side.Index.Tallies {
			pair := pairs[t.Kind+" "+t.Decision]
			pair.Kind, pair.Decision, pair.Counts[i] = t.Kind, t.Decision, t.Count
			pairs[t.Kind+" "+t.Decision] = pair
		}
	}
	var sorted []tallyPair
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		sorted = append(sorted, pairs[key])
	}
	return sorted
}
