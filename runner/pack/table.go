package pack

import (
	"bytes"
	"maps"
	"path/filepath"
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
		if err := r.readPrompt(number, prompt, nil); err != nil {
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
	known := slices.AppendSeq(slices.Clip(knownKeys), maps.Values(r.mapping.columns))
	table, err := input.ParseTable(r.name, content, known)
	if err != nil {
		return err
	}
	row := &input.Node{Kind: input.Mapping, Line: table.Line}
	for _, column := range table.Columns {
		row.Items = append(row.Items, textField(column, "", table.Line))
	}
	header := r.newCaseFields(row, nil)
	prompt, err := header.takePrompt()
	if err != nil {
		return err
	}
	// JailbreakBench's two files have the same columns, and only their names tell them apart.
	if header.layout(prompt) == jailbreakBench && header.takeLabels() == nil &&
		strings.Contains(text.Key(filepath.Base(r.name)), "benignbehavio") {
		r.markAllBenign()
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
		if err := r.readFlat(row, nil); err != nil {
			return err
		}
	}
	return nil
}

// markAllBenign acts as --map benign=true. The options say so, so that a copy
// of the file under another name is read the same way with them.
func (r *reader) markAllBenign() {
	mapped := map[string]string{"benign": "true"}
	maps.Copy(mapped, r.options.Map)
	r.options.Map = mapped
	r.mapping.columns["benign"] = "true"
}
