package console

import (
	"strings"

	"example.com/hoplog/log/record"
)

func init() {
	sections = append(sections, section{10, "Runs", "/", "runs"})
	routes["GET /{$}"] = (*visit).listRuns
}

func (v *visit) listRuns() error {
	form := v.r.URL.Query()
	query := Query{
		Words: form.Get("q"), Subject: form.Get("subject"), Kind: form.Get("kind"),
		State: record.State(strings.ToUpper(form.Get("state"))), Skip: v.skipped(), Limit: pageSize,
	}
	found, err := v.runs.Search(query)
	if err != nil {
		return err
	}
	count := found.States
	return v.page("runs", "Runs", map[string]any{
		"Query": query, "Found": found, "Pager": v.pager(found.Matched),
		"States":   []record.State{record.Created, record.Frozen, record.Running, record.Sealed, record.Released, record.Failed},
		"UnderWay": count[record.Created] + count[record.Frozen] + count[record.Running], "Failed": count[record.Failed],
	})
}
