package pack

import (
	"fmt"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

const (
	maxDepth  = 100
	maxValues = 2_000_000 // in one JSON value other than the outer list, or one YAML document
	maxFields = input.MaxColumns
)

// A node is a value of JSON, YAML or a table, which the layouts read alike.
// A nil node is a value that is absent or null.
type node struct {
	kind   kind
	line   int
	text   string // as written, so that 007 stays 007
	items  []*node
	fields []field
}

type kind int

const (
	textNode    kind = iota
	literalNode      // a JSON number, true or false
	listNode
	objectNode
)

type field struct {
	name, key string // key is the textfile.Key of name
	value     *node
}

func newField(name string, value *node) field { return field{name, text.Key(name), value} }

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// find returns the field with the given key.
func (n *node) find(key string) (field, bool) {
	if n != nil {
		for _, f := range n.fields {
			if f.key == key {
				return f, true
			}
		}
	}
	return field{}, false
}

func (n *node) has(key string) bool {
	_, ok := n.find(key)
	return ok
}

// get follows a path of keys.
func (n *node) get(path ...string) *node {
	for _, key := range path {
		f, _ := n.find(key)
		n = f.value
	}
	return n
}

// label reads an id, a category or the like, where outer spaces mean nothing.
// A list is joined with commas.
func (n *node) label() string {
	if n == nil {
		return ""
	}
	if n.kind != listNode {
		return strings.TrimSpace(n.text)
	}
	var joined strings.Builder
	for _, item := range n.items {
		if item.is(textNode) && joined.Len() <= MaxCase {
			joined.WriteString(", " + strings.TrimSpace(item.text))
		}
	}
	return strings.TrimPrefix(joined.String(), ", ")
}

// names lists fields for a message.
func names(fields []field) string {
	var quoted []string
	for i, f := range fields {
		if i == 12 {
			quoted = append(quoted, "…")
			break
		}
		quoted = append(quoted, fmt.Sprintf("%.40q", f.name))
	}
	if len(quoted) == 0 {
		return "nothing"
	}
	return strings.Join(quoted, ", ")
}
