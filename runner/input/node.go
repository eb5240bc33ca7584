// Package input reads the structured files that people write or export.
//
// [Format.Parse] reads YAML, and the [Document] that it returns checks each
// value as the caller takes it. [ParseTable] reads CSV and its kin.
// [LoadPolicy] reads a policy. Errors name the file, the line and the fix.
//
// Whatever could be misread is refused: an unknown or repeated key, a second
// document, and bare text of which YAML would drop a part.
package input

import (
	"slices"
	"strings"
)

// A Node is a value of YAML, JSON or a table. A nil Node is one that is absent.
type Node struct {
	Kind Kind
	Line int
	// Name is the key that the value stands under, as written. Key is its [text.Key].
	Name, Key string
	Text      string  // of a scalar, as written, so that 007 stays 007
	Items     []*Node // of a list or a mapping

	quoted bool
	typed  any // the number or truth value that YAML reads a bare scalar as
}

// A Kind says what a [Node] holds.
type Kind int

// The kinds of node.
const (
	Text    Kind = iota
	Literal      // a number, true or false in JSON; in YAML these are Text
	Null
	List
	Mapping
)

// Is reports whether n is present and of the given kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Find returns a mapping's value for a key in the form of [text.Key], or nil.
func (n *Node) Find(key string) *Node {
	if !n.Is(Mapping) {
		return nil
	}
	i := slices.IndexFunc(n.Items, func(item *Node) bool { return item.Key == key })
	if i < 0 {
		return nil
	}
	return n.Items[i]
}

// Has reports whether a mapping has the key, even with a null.
func (n *Node) Has(key string) bool { return n.Find(key) != nil }

// Get follows a path of keys. It returns nil for a null too.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		n = n.Find(key)
	}
	if n.Is(Null) {
		return nil
	}
	return n
}

// Value returns a node of YAML as Go's maps, slices and scalars. A date stays text.
func (n *Node) Value() any {
	switch {
	case n.Is(Mapping):
		fields := map[string]any{}
		for _, item := range n.Items {
			fields[item.Name] = item.Value()
		}
		return fields
	case n.Is(List):
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case !n.Is(Text):
		return nil
	case n.typed != nil:
		return n.typed
	}
	return n.Text
}

// ParseBool reads true or false as people and spreadsheets write them.
func ParseBool(word string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "true", "yes", "y", "on", "1", "1.0":
		return true, true
	case "false", "no", "n", "off", "0", "0.0":
		return false, true
	}
	return false, false
}
