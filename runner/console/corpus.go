package console

import (
	"example.com/hoplog/runner/corpus"
	"example.com/hoplog/runner/corpus/rules"
)

func init() { resultPages[rules.Name] = (*visit).corpusResults }

func (v *visit) corpusResults(e *evidence) error {
	report, ok := e.Summary.(*corpus.Report)
	if !ok {
		return errNoPage
	}
	passed, proven := 0, 0
	for _, c := range report.Cases {
		if c.Passed {
			passed++
		}
		if c.Passed && len(c.Proof) > 0 {
			proven++
		}
	}
	cases, pager := onePage(v, report.Cases)
	return v.tab(e, "corpus", map[string]any{"Report": report, "Passed": passed, "Proven": proven, "Cases": cases, "Pager": pager})
}
