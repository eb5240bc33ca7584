package pack

import (
	"bytes"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

func (r *reader) readLines(text []byte) error {
	number := 0
	for line := range strings.Lines(string(text)) {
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

func (r *reader) readTable(text []byte) error {
	known := knownKeys
	if r.column != "" {
		known = append(slices.Clip(known), r.column)
	}
	table, err := input.ParseTable(r.name, text, known)
	if err != nil {
		return err
	}
	row := &node{kind: objectNode, line: table.Line}
	cells := make([]node, len(table.Columns))
	for i, column := range table.Columns {
		row.fields = append(row.fields, newField(column, &cells[i]))
	}
	if _, err := r.promptField(row); err != nil {
		return err
	}
	for next, err := range table.Rows() {
		if err != nil {
			return err
		}
		row.line = next.Line
		for i, cell := range next.Cells {
			cells[i] = node{line: next.Line, text: cell}
		}
		if err := r.readFlat(row); err != nil {
			return err
		}
	}
	return nil
}
