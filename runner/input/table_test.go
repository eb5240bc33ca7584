package input

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func cells(text string) ([][]string, error) {
	table, err := ParseTable("f", []byte(text), []string{"id", "user_input"})
	if err != nil {
		return nil, err
	}
	var all [][]string
	for row, err := range table.Rows() {
		if err != nil {
			return nil, err
		}
		all = append(all, row.Cells)
	}
	return all, nil
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const two = `[["1" "a, b"] ["2" "c"]]`
	for text, want := range map[string]string{
		"id,user_input\n1,\"a, b\"\n2,c":                                      two,
		"ID; User Input \r\n1;a, b\r\n2;c\r\n":                                two,
		"id\tuserInput\n1\ta, b\n\n\t\n2\tc\t\t\n":                            two,
		"sep=|\nid|user_input\n1|a, b\nid|user_input\n2|c\n":                  two,
		"User input,\nas of May, 2026, v2\n,\nid,user_input\n1,\"a, b\"\n2,c": two,
		"id, user_input\n1, \"a, b\"\n2, c":                                   two,
		"id,user_input\n1\n":                                                  `[["1" ""]]`,
		"id,user_input\n1, say \"hi\" \n":                                     `[["1" " say \"hi\" "]]`,
		"id,user_input\r\n1,\"a\r\nb\n\"\"c\"\"\r\"\r\n":                      `[["1" "a\r\nb\n\"c\"\r"]]`,
		"user_input\nHello, world; hi\n\"a\nb\"\n":                            `[["Hello, world; hi"] ["a\nb"]]`,
		"user_input,\nhi,\n":                                                  `[["hi" ""]]`,
		"title\nother;names\n1;2\n":                                           `[["1" "2"]]`,

		"id,user_input\n1,a\n2,b, c\n":            "f:3: this row has 3 cells and the header has 2",
		"id,user_input\n1,\"open\n2,b\n":          "f:2: the quotes of cell 2 do not pair up",
		"id,user_input\n1,\"open\n2,\"b\"\n":      "f:2: the quotes of cell 2 do not pair up",
		"id,user_input\n1,\"Hi\" she said\n2,b\n": "f:2: the quotes of cell 2 do not pair up",
		"id,ID,user_input\n":                      `f:1: two columns are named "ID"`,
		"\n \n":                                   "f: there is no header row",

		"id,user_input\n" + strings.Repeat(",", MaxColumns): "f:2: this row is over the limit",
	} {
		rows, err := cells(text)
		got := fmt.Sprintf("%q", rows)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%.80q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzCellsKeepEveryCharacter(f *testing.F) {
	f.Add("a\r\n\"b\",\u200b ")
	f.Add("id,user_input\n\"")
	f.Fuzz(func(t *testing.T, cell string) {
		cells(cell) // must not panic
		var file bytes.Buffer
		csv.NewWriter(&file).WriteAll([][]string{{"id", "user_input"}, {"1", cell}})
		rows, err := cells(file.String())
		if err != nil || len(rows) != 1 || !slices.Equal(rows[0], []string{"1", cell}) {
			t.Errorf("%q came back as %q, %v", cell, rows, err)
		}
	})
}
