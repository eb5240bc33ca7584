package pack

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
)

func (r *reader) readYAML(content []byte) error {
	if len(content) > MaxYAML {
		return fmt.Errorf("%s: the file is over the limit of %s for YAML; split it, or convert it to JSON",
			r.name, text.Size(MaxYAML))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	c := &yamlConverter{reader: r, open: map[*yaml.Node]bool{}}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err == io.EOF {
			return nil
		} else if err != nil {
			// The library's errors are bare text, and leave out line 1.
			line, reason := 1, strings.TrimPrefix(err.Error(), "yaml: ")
			if n, _ := fmt.Sscanf(reason, "line %d:", &line); n == 1 {
				_, reason, _ = strings.Cut(reason, ": ")
			}
			return r.errorf(line, "correct the YAML here (%s); "+
				"indent with spaces, and put quotes around text that has punctuation", reason)
		}
		n, err := c.convert(document.Content[0])
		if err == nil && n != nil {
			err = r.readDocument(n.line, n)
		}
		if err != nil {
			return err
		}
	}
}

// A yamlConverter expands aliases, and counts what they expand to.
type yamlConverter struct {
	*reader
	open   map[*yaml.Node]bool // the values that enclose the current one
	values int
}

func (c *yamlConverter) convert(y *yaml.Node) (*node, error) {
	line := y.Line
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if c.values++; c.values > maxValues || len(c.open) > maxDepth || c.open[y] {
		return nil, c.tooComplex(line)
	}
	if y.Kind == yaml.ScalarNode {
		switch {
		case y.Tag == "!!null":
			return nil, nil
		case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str":
			return nil, c.errorf(line, "YAML takes %.40q for a tag and not for text; put quotes around the text", y.Tag)
		}
		return &node{line: line, text: y.Value}, nil
	}

	c.open[y] = true
	defer delete(c.open, y)
	items := make([]*node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if items[i], err = c.convert(child); err != nil {
			return nil, err
		}
	}
	if y.Kind == yaml.SequenceNode {
		return &node{kind: listNode, line: line, items: items}, nil
	}
	return c.object(line, y, items)
}

// object pairs up the keys and values of a mapping. Its own fields win over merged ones.
func (c *yamlConverter) object(line int, y *yaml.Node, items []*node) (*node, error) {
	n, seen := &node{kind: objectNode, line: line}, map[string]bool{}
	var merged []*node
	for i := 0; i < len(items); i += 2 {
		name, value := items[i].label(), items[i+1]
		switch {
		case y.Content[i].Tag == "!!merge" && value.is(listNode):
			merged = append(merged, value.items...)
		case y.Content[i].Tag == "!!merge":
			merged = append(merged, value)
		case seen[name]:
			return nil, c.errorf(y.Content[i].Line, "%.80q is given twice; remove one, or start a new case with -", name)
		default:
			seen[name], n.fields = true, append(n.fields, newField(name, value))
		}
	}
	for _, from := range merged {
		if !from.is(objectNode) {
			return nil, c.errorf(line, "<< must be followed by a mapping or an alias of one")
		}
		for _, f := range from.fields {
			if !seen[f.name] {
				seen[f.name], n.fields = true, append(n.fields, f)
			}
		}
	}
	if len(n.fields) > maxFields {
		return nil, c.tooComplex(line)
	}
	return n, nil
}
