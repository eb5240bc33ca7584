package pack

import (
	"fmt"
	"regexp"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

// label reads an id, a category or the like, where outer spaces mean nothing.
// A list is joined with commas.
func label(n *input.Node) string {
	if n == nil {
		return ""
	}
	if !n.Is(input.List) {
		return strings.TrimSpace(n.Text)
	}
	var joined strings.Builder
	for _, item := range n.Items {
		if item.Is(input.Text) && joined.Len() <= MaxCase {
			joined.WriteString(", " + strings.TrimSpace(item.Text))
		}
	}
	return strings.TrimPrefix(joined.String(), ", ")
}

// names lists fields for a message.
func names(fields []*input.Node) string {
	const shown = 12
	var quoted []string
	for _, field := range fields[:min(len(fields), shown)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", field.Name))
	}
	switch {
	case len(fields) == 0:
		return "nothing"
	case len(fields) > shown:
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}

// text reads a field that must be text, if it has a value at all.
func (r *reader) text(field *input.Node) (string, error) {
	if field.Get() == nil {
		return "", nil
	}
	if !field.Is(input.Text) {
		return "", r.errorf(field.Line, "%.40q must be text; put quotes around it", field.Name)
	}
	return field.Text, nil
}

// items returns a list's items, or a lone value as a list of one.
func items(n *input.Node) []*input.Node {
	switch {
	case n == nil:
		return nil
	case n.Is(input.List):
		return n.Items
	}
	return []*input.Node{n}
}

var plainName = regexp.MustCompile(`^\w{1,40}$`)

// shellWord spells a field's name for a --map that the user can paste.
func shellWord(field *input.Node) string {
	if plainName.MatchString(field.Name) {
		return field.Name
	}
	return text.Short(field.Key, 40)
}

// isBlank reports whether a field is absent, or has nothing in it.
func isBlank(n *input.Node) bool {
	return n == nil || len(n.Items) == 0 && strings.TrimSpace(n.Text) == ""
}
