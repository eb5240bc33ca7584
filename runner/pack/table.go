package pack

import (
	"bytes"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

func (r *reader) readLines(content []byte) error {
	number := 0
	for line := range strings.Lines(string(content)) {
		number++
		prompt := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if strings.Trim(prompt, " \t") == "" {
			continue
		}
		if err := r.add(number, "", Case{Prompt: prompt}); err != nil {
			return err
		}
	}
	return nil
}

// startsTable reports whether the first line is a tab-separated header, which
// is how a spreadsheet saves a table as text.
func startsTable(content []byte) bool {
	first, _, _ := bytes.Cut(content[:min(len(content), 4096)], []byte("\n"))
	cells := strings.Split(string(first), "\t")
	return len(cells) > 1 && slices.ContainsFunc(cells, func(cell string) bool {
		return slices.Contains(promptKeys, text.Key(cell))
	})
}

func (r *reader) readTable(content []byte) error {
	known := knownKeys
	if r.column != "" {
		known = append(slices.Clip(known), r.column)
	}
	table, err := input.ParseTable(r.name, content, known)
	if err != nil {
		return err
	}
	row := &input.Node{Kind: input.Mapping, Line: table.Line}
	for _, column := range table.Columns {
		row.Items = append(row.Items, &input.Node{Name: column, Key: text.Key(column)})
	}
	if _, err := r.promptField(row); err != nil {
		return err
	}
	for next, err := range table.Rows() {
		if err != nil {
			return err
		}
		row.Line = next.Line
		for i, cell := range next.Cells {
			row.Items[i].Line = next.Line
			row.Items[i].Text = cell
		}
		if err := r.readFlat(row); err != nil {
			return err
		}
	}
	return nil
}
