package console

import (
	"example.com/hoplog/runner/report"
)

func (req *request) corpusResults(e *evidence) error {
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
	cases, pager := onePage(req, found.Cases)
	return req.tab(e, "corpus", map[string]any{"Report": found, "Passed": passed, "Proven": proven, "Cases": cases, "Pager": pager})
}
