package console

import (
	"example.com/hoplog/runner/report"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

func init() { resultPages[corpusrules.Name1] = (*visit).corpusResults }

func (v *visit) corpusResults(e *evidence) error {
	found, ok := e.Summary.(*report.Corpus)
	if !ok {
		return errNoPage
	}
	passed, proven := 0, 0
	for _, c := range found.Cases {
		if c.Passed {
			passed++
		}
		if c.Passed && len(c.Proof) > 0 {
			proven++
		}
	}
	cases, pager := onePage(v, found.Cases)
	return v.tab(e, "corpus", map[string]any{"Report": found, "Passed": passed, "Proven": proven, "Cases": cases, "Pager": pager})
}
