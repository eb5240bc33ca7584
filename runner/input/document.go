package input

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/hoplog/log/text"
)

// A Document is a YAML file that is being read. It keeps the first error, so
// the caller takes every value in turn and then checks [Document.Err]. A node
// that is nil reads as the zero value.
type Document struct {
	Root *Node // nil after an error

	name    string
	lenient bool
	err     error
}

// Parse reads the bytes of a file that holds one YAML document.
func (f Format) Parse(name string, data []byte) *Document {
	d := &Document{name: name, lenient: f.Lenient}
	d.Root, d.err = f.root(name, data)
	return d
}

func (f Format) root(name string, data []byte) (*Node, error) {
	content, err := text.Decode(name, data, f.MaxSize)
	if err != nil {
		return nil, err
	}
	var root *Node
	for next, err := range f.Documents(name, content) {
		if err != nil {
			return nil, err
		}
		if root != nil {
			return nil, text.Errorf(name, next.Line-1, "a second YAML document follows; merge it with the first")
		}
		root = next
	}
	if root == nil {
		return nil, text.Errorf(name, 1, "%s is empty: %s", f.What, f.Hint)
	}
	return root, nil
}

// Err returns the first error.
func (d *Document) Err() error { return d.err }

// Fail records an error at a node's line, unless there is one already.
func (d *Document) Fail(at *Node, format string, args ...any) {
	if d.err == nil {
		d.err = text.Errorf(d.name, cmp.Or(at, d.Root).Line, format, args...)
	}
}

// Fields returns a mapping's values under the given keys, which may be spelt in
// any way that [text.Key] allows. Another key is an error, because a misspelt
// one would change the file's meaning unnoticed.
func (d *Document) Fields(n *Node, what string, keys ...string) map[string]*Node {
	if n == nil || d.err != nil {
		return nil
	}
	if !n.Is(Mapping) {
		d.Fail(n, "%s is a mapping with the keys %s", what, strings.Join(keys, ", "))
		return nil
	}
	fields := map[string]*Node{}
	for _, field := range n.Items {
		i := slices.IndexFunc(keys, func(key string) bool { return text.Key(key) == field.Key })
		if i < 0 {
			d.Fail(field, "%s has no key %.80q: use %s", what, field.Name, strings.Join(keys, ", "))
			return nil
		}
		if _, repeated := fields[keys[i]]; repeated {
			d.err = givenTwice(d.name, field.Line, keys[i])
			return nil
		}
		if field.Is(Null) && d.lenient {
			field = nil
		}
		fields[keys[i]] = field
	}
	return fields
}

// List returns a list's items, each under the list's name. A lone value is a list of one.
func (d *Document) List(n *Node) []*Node {
	if n == nil || n.Is(Null) || d.err != nil {
		return nil
	}
	if !n.Is(List) {
		return []*Node{n}
	}
	items := make([]*Node, len(n.Items))
	for i, item := range n.Items {
		named := *item
		named.Name = n.Name
		items[i] = &named
	}
	return items
}

// Text returns a scalar as it was written.
func (d *Document) Text(n *Node) string {
	switch {
	case n == nil:
		return ""
	case n.Is(Null):
		d.Fail(n, "%s has no value; one that starts with # needs quotes", text.Short(n.Name, 80))
	case !n.Is(Text):
		d.Fail(n, "%s needs text here: put it in quotes if it has { [ or a colon", text.Short(n.Name, 80))
	}
	return n.Text
}

// Word returns a scalar without the spaces around it.
func (d *Document) Word(n *Node) string { return strings.TrimSpace(d.Text(n)) }

// Bool returns true or false.
func (d *Document) Bool(n *Node) bool {
	value, ok := ParseBool(d.Text(n))
	if n != nil && !ok {
		d.Fail(n, "%s is true or false, not %.40q", n.Name, n.Text)
	}
	return value
}

// Int returns a whole number from 1 up.
func (d *Document) Int(n *Node) int64 {
	if n == nil {
		return 0
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(d.Word(n), "_", ""), 10, 64)
	if err != nil || value < 1 {
		d.Fail(n, "%s is a whole number from 1 up, in plain digits, not %.40q", n.Name, n.Text)
	}
	return value
}

// Version checks that a file's version, if it gives one, is 1.
func (d *Document) Version(n *Node) {
	if n != nil && d.Word(n) != "1" {
		d.Fail(n, "this hoplog reads version 1, not %.40q: upgrade it, or remove the line", n.Text)
	}
}

// Seconds returns a length of time, or otherwise if n is absent.
func (d *Document) Seconds(n *Node, otherwise int64) int64 {
	if n == nil {
		return otherwise
	}
	seconds, err := parseSeconds(d.Text(n))
	if err != nil {
		d.Fail(n, "%s %w", n.Name, err)
	}
	return seconds
}

var timeUnits = map[string]string{
	"s": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m", "h": "1h", "hour": "1h", "day": "24h",
}

func parseSeconds(written string) (int64, error) {
	word := strings.ToLower(strings.ReplaceAll(written, " ", ""))
	duration, err := time.ParseDuration(cmp.Or(timeUnits[word], word))
	if err != nil || duration%time.Second != 0 {
		return 0, fmt.Errorf("needs whole seconds, written like 30s, 10m or 24h, not %.40q", written)
	}
	return int64(duration / time.Second), nil
}
