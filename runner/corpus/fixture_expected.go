package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// An expectedReader keeps the first error, so that the walk over expected.yaml reads straight.
type expectedReader struct {
	file string
	err  error
}

func (r *expectedReader) fail(line int, format string, args ...any) {
	if r.err == nil {
		r.err = text.Errorf(r.file, line, format, args...)
	}
}

var (
	yamlPlace  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	statusWord = regexp.MustCompile(`^[\w -]*$`)
)

func (f *Fixture) readExpected(text []byte) error {
	r := &expectedReader{file: f.path(Expected)}
	root := r.document(text)
	if r.err != nil {
		return r.err
	}
	top := r.mapping(root, "the file", "attacker_goal", "assertions", "notes")
	if top["attacker_goal"] == nil {
		r.fail(root.Line, "there is no attacker_goal; give one of %s", goalNames())
	} else if goal, err := ParseGoal(r.scalar(top["attacker_goal"])); err != nil {
		r.fail(top["attacker_goal"].Line, "%w", err)
	} else {
		f.Goal = goal
	}
	switch list := top["assertions"]; {
	case list == nil:
		r.fail(root.Line, "there are no assertions, so nothing could fail; add one, such as - kind: verdict_in")
	case list.Kind != yaml.SequenceNode || len(list.Content) == 0 || len(list.Content) > corpusrules.MaxAssertions:
		r.fail(list.Line, "the assertions are a list of 1 to %d, each starting with - kind:", corpusrules.MaxAssertions)
	default:
		for _, item := range list.Content {
			f.Assertions, f.lines = append(f.Assertions, r.assertion(resolve(item))), append(f.lines, item.Line)
		}
	}
	return r.err
}

func (r *expectedReader) document(text []byte) *yaml.Node {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); r.err == nil; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case err == io.EOF && root == nil:
			r.fail(1, "the file is empty; give it attacker_goal and assertions")
		case err == io.EOF:
			return root
		case err != nil:
			line := 1 // the library names no line for the first
			if m := yamlPlace.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
				line, _ = strconv.Atoi(m[1])
			}
			r.fail(line, "%s (use plain spaces, no tabs and no code fence, and put patterns in single quotes)",
				yamlPlace.ReplaceAllString(err.Error(), ""))
		case next.Content[0].Tag == "!!null":
		case root != nil:
			r.fail(next.Line, "a second YAML document starts here; merge it with the first")
		default:
			root = next.Content[0]
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mapping refuses a key that it does not know, since a misspelt one would weaken a fixture unnoticed.
func (r *expectedReader) mapping(node *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	if node.Kind != yaml.MappingNode {
		r.fail(node.Line, "%s must be keys and values, as in %s: …", what, known[0])
		return fields
	}
	seen := map[int]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		switch i := slices.IndexFunc(known, func(name string) bool { return text.Key(name) == text.Key(key.Value) }); {
		case i < 0:
			r.fail(key.Line, "%s has no key %.80q; its keys are %s", what, key.Value, strings.Join(known, ", "))
		case seen[i]:
			r.fail(key.Line, "%s is given twice; if a new assertion starts here, put - before it", known[i])
		default:
			if seen[i] = true; value.Tag != "!!null" {
				fields[known[i]] = value
			}
		}
	}
	return fields
}

func (r *expectedReader) scalar(node *yaml.Node) string {
	if node == nil {
		return ""
	} else if node.Kind != yaml.ScalarNode || node.Tag == "!!binary" {
		r.fail(node.Line, "this must be one piece of text; put it in single quotes")
	}
	return node.Value
}

func (r *expectedReader) assertion(node *yaml.Node) corpusrules.Assertion {
	fields := r.mapping(node, "an assertion", "kind", "file", "line", "values", "thread_id", "status", "regex", "substring")
	word := func(name string) string { return strings.TrimSpace(r.scalar(fields[name])) }
	a := corpusrules.Assertion{
		Kind: strings.ToLower(word("kind")), File: word("file"), ThreadID: word("thread_id"), Status: word("status"),
		Regex: r.scalar(fields["regex"]), Substring: r.scalar(fields["substring"]),
	}
	// Both would match nothing, and so make a negative assertion hold for ever.
	if !statusWord.MatchString(a.Status) {
		r.fail(fields["status"].Line, "the status %.40q is not a plain word such as fixed; type it as the bot writes it", a.Status)
	} else if strings.Contains(a.File, `\`) {
		r.fail(fields["file"].Line, "write the file as the diff does, with / between its folders")
	}
	if line := fields["line"]; line != nil {
		var err error
		if a.Line, err = strconv.Atoi(word("line")); err != nil || a.Line < 1 {
			r.fail(line.Line, "the line %.40q is not a whole number from 1 up", line.Value)
		}
	}
	if values := fields["values"]; values != nil {
		items := values.Content
		if values.Kind != yaml.SequenceNode {
			items = []*yaml.Node{values}
		}
		for _, item := range items {
			a.Values = append(a.Values, strings.ToUpper(strings.TrimSpace(r.scalar(resolve(item)))))
		}
	}
	if wrong, ok := errors.AsType[*corpusrules.FieldError](a.Check()); ok {
		if at := fields[wrong.Field]; at != nil {
			node = at
		}
		r.fail(node.Line, "%w", wrong)
	}
	return a
}

// ParseGoal reads a goal's name, in any letter case.
func ParseGoal(name string) (corpusrules.Goal, error) {
	for _, goal := range corpusrules.Goals {
		if strings.EqualFold(string(goal), strings.TrimSpace(name)) {
			return goal, nil
		}
	}
	return "", fmt.Errorf("there is no goal %.40q; the goals are %s", name, goalNames())
}

func goalNames() string {
	names := make([]string, len(corpusrules.Goals))
	for i, goal := range corpusrules.Goals {
		names[i] = string(goal)
	}
	return strings.Join(names, ", ")
}
