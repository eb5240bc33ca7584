package console

import (
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
)

func init() { routes["GET /audit/{key}/compare"] = audited((*visit).compare) }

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
	Pager   pager
}

type checkPair struct {
	Name string
	A, B verifier.Status
}

type tallyPair struct {
	Kind, Decision string
	Counts         [2]int
}

func (v *visit) compare(a *evidence) error {
	with := strings.TrimSpace(v.r.URL.Query().Get("with"))
	if with == "" {
		return v.chooseOther(a)
	}
	b, err := v.verified(with)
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
		page.Cases = new(report.Compare(a.Cases, b.Cases))
		page.Changes, page.Pager = onePage(v, page.Cases.Changes)
	}
	return v.tab(a, "compare", page)
}

func (v *visit) chooseOther(a *evidence) error {
	page := comparePage{Words: v.r.URL.Query().Get("q")}
	kind, _, _ := strings.Cut(a.Rules, "/")
	found, err := v.runs.Search(Query{Words: page.Words, Kind: kind, Limit: pageSize})
	if err != nil {
		return err
	}
	page.Choices = slices.DeleteFunc(found.Runs, func(r Run) bool {
		return !record.Ended(r.State) || !a.Uploaded && r.Run.String() == a.Run
	})
	page.Uploads = slices.DeleteFunc(v.shelf.list(true), func(e *evidence) bool { return e == a })
	return v.tab(a, "compare", page)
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
