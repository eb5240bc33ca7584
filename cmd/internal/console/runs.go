package console

import (
	"strings"

	"example.com/hoplog/log/record"
)

func (req *request) listRuns() error {
	form := req.r.URL.Query()
	query := Query{
		Words: form.Get("q"), Subject: form.Get("subject"), Kind: form.Get("kind"),
		State: record.State(strings.ToUpper(form.Get("state"))), Skip: req.skipped(), Limit: pageSize,
	}
	found, err := req.runs.Search(query)
	if err != nil {
		return err
	}
	count := found.States
	return req.page("runs", "Runs", map[string]any{
		"Query": query, "Found": found, "Pager": req.pager(found.Matched),
		"States":   []record.State{record.Created, record.Frozen, record.Running, record.Sealed, record.Released, record.Failed},
		"UnderWay": count[record.Created] + count[record.Frozen] + count[record.Running] - found.Interrupted,
		"Failed":   count[record.Failed],
	})
}
