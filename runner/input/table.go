package input

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

const (
	// MaxColumns bounds the width of a table, at the most that Excel has.
	MaxColumns = 16384
	// The header is sought in this many rows, within this many bytes.
	headerRows  = 20
	headerBytes = 256 << 10

	// noSeparator reads each line as one cell. Spreadsheets do not quote a comma
	// when their own separator is another, and one column does not show which it is.
	noSeparator = '\U0010FFFF'
)

// A Table is a file of separated values, such as CSV.
type Table struct {
	Columns []string // as the header spells them
	Line    int      // of the header

	name      string
	text      []byte
	separator rune
	spaced    bool // the header has a space after each separator, so that space is no part of a cell
}

// A Row has one cell for each column of its table, with every character kept.
type Row struct {
	Line  int
	Cells []string
}

// ParseTable finds the header and the separator (comma, semicolon, tab or bar)
// of a table. The header is the early row that holds the most of the known
// column names, compared by [text.Key]; rows above it are titles. If no row holds
// one, it is the first of the widest, so that the caller can say what is there.
func ParseTable(name string, content []byte, known []string) (*Table, error) {
	isKnown := map[string]bool{}
	for _, column := range known {
		isKnown[text.Key(column)] = true
	}
	var best *Table
	var bestScore []int
	for _, separator := range []rune{noSeparator, ',', ';', '\t', '|'} {
		head := Table{name: name, text: content[:min(len(content), headerBytes)], separator: separator}
		rows := 0
		for row, err := range head.records() {
			rows++
			if err != nil || rows > headerRows {
				break
			}
			if score := headerScore(row, isKnown); best == nil || slices.Compare(score, bestScore) > 0 {
				best = &Table{Columns: row.Cells, Line: row.Line, name: name, text: content, separator: separator}
				bestScore = score
			}
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%s: there is no header row; the first row must name the columns", name)
	}
	for i, column := range best.Columns {
		if isKnown[text.Key(column)] && best.Index(column) != i {
			return nil, text.Errorf(name, best.Line, "two columns are named %q; rename or remove one", column)
		}
	}
	unspaced := func(column string) bool { return !strings.HasPrefix(column, " ") }
	best.spaced = len(best.Columns) > 1 && best.separator != '\t' && !slices.ContainsFunc(best.Columns[1:], unspaced)
	return best, nil
}

// headerScore orders rows by how much each looks like the header.
func headerScore(row Row, isKnown map[string]bool) []int {
	matches, filled := map[string]bool{}, 0
	for _, cell := range row.Cells {
		if key := text.Key(cell); isKnown[key] {
			matches[key] = true
		}
		if !blank(cell) {
			filled++
		}
	}
	return []int{len(matches), filled, -row.Line, len(row.Cells)}
}

// Index returns the position of the named column, compared by [text.Key], or -1.
func (t *Table) Index(column string) int {
	key := text.Key(column)
	return slices.IndexFunc(t.Columns, func(c string) bool { return text.Key(c) == key })
}

// Rows yields the rows below the header, but for empty ones and repeats of the
// header. It stops after an error.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		width := len(t.Columns)
		for row, err := range t.records() {
			if err == nil && (row.Line <= t.Line || width > 1 && slices.Equal(row.Cells, t.Columns)) {
				continue
			}
			if err == nil && len(row.Cells) > width && !blank(row.Cells[width:]...) {
				err = text.Errorf(t.name, row.Line, "this row has %d cells and the header has %d; "+
					"put double quotes around a cell that contains %q", len(row.Cells), width, t.separator)
			}
			if err != nil {
				yield(Row{}, err)
				return
			}
			row.Cells = append(row.Cells, make([]string, max(width-len(row.Cells), 0))...)[:width]
			if !yield(row, nil) {
				return
			}
		}
	}
}

func blank(cells ...string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// records yields every row that is not empty, at its own width.
func (t *Table) records() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		reader := csv.NewReader(bytes.NewReader(t.text))
		reader.Comma = t.separator
		reader.FieldsPerRecord = -1
		reader.LazyQuotes = true
		reader.TrimLeadingSpace = t.spaced
		rest, restLine := t.text, 1
		for {
			cells, err := reader.Read()
			if err == io.EOF {
				return
			}
			if err != nil {
				yield(Row{}, fmt.Errorf("%s: %w", t.name, err))
				return
			}
			first, _ := reader.FieldPos(0)
			if len(cells) > MaxColumns {
				yield(Row{}, text.Errorf(t.name, first, "this row is over the limit of %d columns", MaxColumns))
				return
			}
			for i := range cells {
				line, column := reader.FieldPos(i)
				for ; restLine < line; restLine++ {
					_, rest, _ = bytes.Cut(rest, []byte("\n"))
				}
				cell, ok := exact(cells[i], rest[min(column-1, len(rest)):])
				if !ok {
					yield(Row{}, text.Errorf(t.name, line, "the quotes of cell %d do not pair up; "+
						`put the whole cell in double quotes, and write each quote inside it as ""`, i+1))
					return
				}
				cells[i] = cell
			}
			if !blank(cells...) && !yield(Row{first, cells}, nil) {
				return
			}
		}
	}
}

// exact compares a quoted cell with its source. encoding/csv drops a carriage
// return before a line feed, and once it lets a quote stand in a bare cell it
// also lets an unclosed quote swallow the rows that follow.
func exact(cell string, source []byte) (string, bool) {
	source, quoted := bytes.CutPrefix(source, []byte(`"`))
	if !quoted {
		return cell, true
	}
	end := 0
	for {
		quote := bytes.IndexByte(source[end:], '"')
		if quote < 0 {
			return "", false
		}
		end += quote
		if !bytes.HasPrefix(source[end:], []byte(`""`)) {
			break
		}
		end += 2
	}
	whole := strings.ReplaceAll(string(source[:end]), `""`, `"`)
	return whole, strings.ReplaceAll(whole, "\r\n", "\n") == cell
}
