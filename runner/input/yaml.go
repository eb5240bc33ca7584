package input

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
)

// The limits of one value. The last is the default of [Format.MaxValues].
const (
	MaxDepth  = 100
	MaxFields = MaxColumns
	MaxValues = 2_000_000
)

// A Format describes one kind of YAML file.
type Format struct {
	What string // such as "the policy"
	Hint string // what to do about an empty file

	MaxSize int // of the file, in bytes
	// With aliases written out, the file has at most MaxText bytes of text
	// (by default twice MaxSize) and MaxValues values.
	MaxText, MaxValues int

	// Lenient makes a key with no value count as absent.
	Lenient bool
}

// Documents yields each YAML document of decoded text, but for empty ones.
// Aliases and merges are resolved. It stops after an error.
func (f Format) Documents(name string, content []byte) iter.Seq2[*Node, error] {
	f.MaxText = cmp.Or(f.MaxText, 2*f.MaxSize)
	f.MaxValues = cmp.Or(f.MaxValues, MaxValues)
	return func(yield func(*Node, error) bool) {
		masked := maskQuestionMarks(content)
		decoder := yaml.NewDecoder(bytes.NewReader(masked))
		c := &converter{Format: f, name: name, masked: len(masked) != len(content)}
		c.source = cursor{rest: content, line: 1, column: 1}
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if err == io.EOF {
				return
			}
			if err != nil {
				yield(nil, syntaxError(name, content, err))
				return
			}
			root, err := c.document(&document)
			if !root.Is(Null) && !yield(root, err) || err != nil {
				return
			}
		}
	}
}

// questionMask is a noncharacter, which Unicode sets aside for a program's own use.
const questionMask = "\ufdd0"

var ownMask = regexp.MustCompile(`\x{fdd0}|\\(u|U0000)(?i:fdd0)`)

// maskQuestionMarks hides each "?" that is text from the library, which ends
// bare text at one inside braces and so refuses valid YAML such as {query: Why?}.
func maskQuestionMarks(content []byte) []byte {
	if ownMask.Match(content) {
		return content
	}
	masked := make([]byte, 0, len(content))
	previous := byte('\n') // the last byte that is not blank
	for i, b := range content {
		spaceFollows := i+1 == len(content) || strings.IndexByte(" \t\r\n", content[i+1]) >= 0
		startsKey := b == '?' && spaceFollows && strings.IndexByte("\r\n[{,-", previous) >= 0
		if b == '?' && !startsKey {
			masked = append(masked, questionMask...)
		} else {
			masked = append(masked, b)
		}
		if b != ' ' && b != '\t' {
			previous = b
		}
	}
	return masked
}

const useSpaces = "replace the no-break space with a plain one"

// pastingMistakes are what pasting leaves in a file, and the parser's own message does not name.
var pastingMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "remove the ``` lines around it"},
	{regexp.MustCompile(`(?m)^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`), useSpaces},
}

func syntaxError(name string, content []byte, err error) error {
	// The library's errors are bare text, and leave out line 1.
	line := 1
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if n, _ := fmt.Sscanf(problem, "line %d:", &line); n == 1 {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	for _, mistake := range pastingMistakes {
		at := mistake.pattern.FindIndex(content)
		if at == nil {
			continue
		}
		mistakeLine := 1 + bytes.Count(content[:at[0]], []byte("\n"))
		return text.Errorf(name, line, "%s (%s, on line %d)", problem, mistake.advice, mistakeLine)
	}
	return text.Errorf(name, line, "%s (correct the YAML: put text that has punctuation in single quotes)", problem)
}

// A converter turns the library's tree into nodes. An alias shares the items of
// its anchor and counts as a copy, so a file that multiplies is refused at once.
type converter struct {
	Format
	name    string
	source  cursor
	masked  bool // question marks must be put back
	anchors map[*yaml.Node]*anchor
	total   size
}

// A size measures YAML with its aliases written out.
type size struct{ values, text, depth int }

type anchor struct {
	node *Node
	size size
	used bool
}

func (c *converter) document(document *yaml.Node) (*Node, error) {
	c.anchors = map[*yaml.Node]*anchor{}
	c.total.values = 0
	root, err := c.convert(document.Content[0], 0)
	if err != nil {
		return nil, err
	}
	var unused *yaml.Node
	for y, a := range c.anchors {
		if y.Kind == yaml.ScalarNode && !a.used && (unused == nil || y.Line < unused.Line) {
			unused = y
		}
	}
	if unused != nil {
		return nil, c.notText(unused, "&"+unused.Anchor, "an anchor")
	}
	return root, nil
}

func (c *converter) notText(y *yaml.Node, word, meaning string) error {
	return text.Errorf(c.name, y.Line, "YAML takes %.40q for %s and not for text; put quotes around the text",
		word, meaning)
}

// count adds a value that stands at the given depth to the total.
func (c *converter) count(line, depth int, s size) error {
	c.total.values += s.values
	c.total.text += s.text
	c.total.depth = max(c.total.depth, depth+s.depth)
	switch {
	case c.total.depth > MaxDepth:
		return text.Errorf(c.name, line, "this is over the limit of %d levels, with its aliases written out",
			MaxDepth)
	case c.total.values > c.MaxValues:
		return text.Errorf(c.name, line, "%s has at most %d values, with its aliases written out",
			c.What, c.MaxValues)
	case c.total.text > c.MaxText:
		return text.Errorf(c.name, line, "with its aliases written out, %s has over %d bytes", c.What, c.MaxText)
	}
	return nil
}

func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	if y.Kind == yaml.AliasNode {
		a := c.anchors[y.Alias]
		if a == nil { // The alias is inside its own anchor, so it has no end.
			return nil, c.count(y.Line, depth, size{depth: MaxDepth + 1})
		}
		a.used = true
		n := *a.node
		n.Line = y.Line
		return &n, c.count(y.Line, depth, a.size)
	}
	if y.Anchor == "" {
		return c.value(y, depth)
	}
	before := c.total
	c.total.depth = depth
	n, err := c.value(y, depth)
	added := size{c.total.values - before.values, c.total.text - before.text, c.total.depth - depth}
	c.anchors[y] = &anchor{node: n, size: added}
	c.total.depth = max(c.total.depth, before.depth)
	return n, err
}

// bareTag matches a tag that is only "!", which the library drops without trace.
var bareTag = regexp.MustCompile(`^(&\S+\s+)?!(\s|$)`)

func (c *converter) value(y *yaml.Node, depth int) (*Node, error) {
	if c.masked {
		y.Value = strings.ReplaceAll(y.Value, questionMask, "?")
	}
	if err := c.count(y.Line, depth, size{values: 1, text: len(y.Value)}); err != nil {
		return nil, err
	}
	if y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" {
		return nil, c.notText(y, y.Tag, "a tag")
	}
	source := c.source.seek(y.Line, y.Column)
	if (y.Anchor != "" || bytes.HasPrefix(source, []byte("!"))) && bareTag.Match(source) {
		return nil, c.notText(y, "!", "a tag")
	}
	n := &Node{Line: y.Line, Text: y.Value, quoted: y.Style != 0}
	switch y.Tag {
	case "!!null":
		return &Node{Kind: Null, Line: y.Line}, nil
	case "!!int", "!!float", "!!bool":
		_ = y.Decode(&n.typed) // What does not fit stays text.
	}
	for _, child := range y.Content {
		item, err := c.convert(child, depth+1)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.Kind = List
	case yaml.MappingNode:
		return c.mapping(y, n.Items)
	}
	return n, nil
}

// mapping pairs up keys and values. A mapping's own fields win over merged ones.
func (c *converter) mapping(y *yaml.Node, items []*Node) (*Node, error) {
	n := &Node{Kind: Mapping, Line: y.Line}
	seen := map[string]bool{}
	var merged []*Node
	for i := 0; i < len(items); i += 2 {
		key, value := items[i], items[i+1]
		name := cmp.Or(key.Text, y.Content[i].Value) // null is a name like any other
		switch {
		case key.Is(List) || key.Is(Mapping):
			return nil, c.notText(y.Content[i], "{", "a mapping")
		case y.Content[i].Tag == "!!merge" && value.Is(List):
			merged = append(merged, value.Items...)
		case y.Content[i].Tag == "!!merge":
			merged = append(merged, value)
		case strings.HasPrefix(name, "\u00a0"):
			return nil, text.Errorf(c.name, key.Line, useSpaces)
		case seen[name]:
			return nil, givenTwice(c.name, key.Line, name)
		default:
			seen[name] = true
			field := *value
			field.Line, field.Name, field.Key = key.Line, name, text.Key(name)
			n.Items = append(n.Items, &field)
		}
	}
	if slices.ContainsFunc(merged, func(from *Node) bool { return !from.Is(Mapping) }) {
		return nil, text.Errorf(c.name, y.Line, "<< must be followed by a mapping or an alias of one")
	}
	for _, from := range merged {
		for _, field := range from.Items {
			if !seen[field.Name] {
				seen[field.Name] = true
				n.Items = append(n.Items, field)
			}
		}
	}
	if len(n.Items) > MaxFields {
		return nil, text.Errorf(c.name, y.Line, "this is over the limit of %d fields", MaxFields)
	}
	return n, nil
}

func givenTwice(file string, line int, key string) error {
	return text.Errorf(file, line, "%s is given twice; remove one, or put - before it if a new item starts here",
		text.Short(key, 80))
}

// A cursor moves forward through the source, and counts lines and columns as the library does.
type cursor struct {
	rest         []byte
	line, column int
}

// seek returns the source from a position on.
func (c *cursor) seek(line, column int) []byte {
	for len(c.rest) > 0 && (c.line < line || c.line == line && c.column < column) {
		r, width := utf8.DecodeRune(c.rest)
		if bytes.HasPrefix(c.rest, []byte("\r\n")) {
			width = 2
		}
		c.rest = c.rest[width:]
		c.column++
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) {
			c.line++
			c.column = 1
		}
	}
	return c.rest
}
