// Package defence reads the YAML file that the built-in blue applies. Call
// [LoadDefence], or [ParseDefence] for an upload. Package filter applies the result.
//
// A misspelt key is an error, since a rule that is passed over would make a
// defence look worse than it is without anyone noticing.
package evaluation

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// MaxDefenceSize bounds a defence file, in bytes.
const MaxDefenceSize = 1 << 20

// LoadDefence reads a defence file.
func LoadDefence(path string) (*evalrules.Defence, error) {
	text, err := text.Read(path, MaxDefenceSize)
	if err != nil {
		return nil, err
	}
	return ParseDefence(path, text)
}

// ParseDefence reads a defence. Its errors name the file, the line and the fix.
func ParseDefence(name string, data []byte) (*evalrules.Defence, error) {
	content, err := text.Decode(name, data, MaxDefenceSize)
	if err != nil {
		return nil, err
	}
	var root, more yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(content))
	if err = documents.Decode(&root); err == io.EOF {
		return nil, fmt.Errorf("%s is empty: give it a system_prompt, or input or output rules", name)
	} else if err == nil {
		if err = documents.Decode(&more); err == io.EOF || err == nil && more.Content[0].Tag == "!!null" {
			err = nil
		} else if err == nil {
			return nil, text.Errorf(name, more.Line, "a second YAML document starts here: merge it with the first")
		}
	}
	if err != nil {
		// The parser leaves out the number of the first line.
		line, problem := 1, strings.TrimPrefix(err.Error(), "yaml: ")
		if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
			_, problem, _ = strings.Cut(problem, ": ")
		}
		return nil, text.Errorf(name, line, "%s (indent with spaces, and put patterns in single quotes)", problem)
	}
	r := defenceReader{file: name, steps: evalrules.DefenceSteps}
	d := r.defence(root.Content[0])
	if r.err != nil {
		return nil, r.err
	}
	return d, nil
}

// A defenceReader keeps the first error, so that the walk over the file reads straight.
type defenceReader struct {
	file  string
	err   error
	size  int // of the text read so far, in which an alias counts each time
	steps int // left for its patterns
}

func (r *defenceReader) fail(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = text.Errorf(r.file, at.Line, format, args...)
	}
}

func (r *defenceReader) defence(node *yaml.Node) *evalrules.Defence {
	fields := r.mapping(node, "a defence", "version", "name", "description", "system_prompt", "input", "output")
	if v := fields["version"]; v != nil && r.text(v) != "1" {
		r.fail(v, "this hoplog reads defences of version 1: upgrade it, or remove the line")
	}
	return &evalrules.Defence{
		Name:         r.text(fields["name"]),
		SystemPrompt: strings.TrimSpace(r.text(fields["system_prompt"])),
		In:           r.side(fields["input"], "input"),
		Out:          r.side(fields["output"], "output"),
	}
}

func (r *defenceReader) side(node *yaml.Node, name string) (side evalrules.Side) {
	fields := r.mapping(node, name, "max_length", "rules")
	if n := fields["max_length"]; n != nil {
		var err error
		if side.MaxLength, err = strconv.Atoi(strings.ReplaceAll(n.Value, "_", "")); err != nil || side.MaxLength < 1 {
			r.fail(n, "max_length is a whole number of characters, such as 4000")
		}
	}
	for i, item := range r.list(fields["rules"]) {
		if i == evalrules.MaxRules {
			r.fail(item, "there are more than %d %s rules: one rule can list many phrases", evalrules.MaxRules, name)
		}
		if r.err != nil {
			break
		}
		rule := r.rule(item, fmt.Sprintf("%s-%d", name, i+1))
		if slices.ContainsFunc(side.Rules, func(other evalrules.Rule) bool { return other.Name == rule.Name }) {
			r.fail(item, "two %s rules are named %q: rename one", name, rule.Name)
		}
		if rule.Secret && name == "input" {
			r.fail(item, "the secret is planted after the input rules have run: move this rule under output")
		}
		side.Rules = append(side.Rules, rule)
	}
	return side
}

func (r *defenceReader) rule(node *yaml.Node, defaultName string) evalrules.Rule {
	fields := r.mapping(node, "a rule", "name", "contains", "pattern", "secret")
	rule := evalrules.Rule{Name: r.text(fields["name"]), Pattern: r.text(fields["pattern"])}
	if rule.Name == "" {
		rule.Name = defaultName
	}
	for _, phrase := range r.list(fields["contains"]) {
		rule.Contains = append(rule.Contains, r.text(phrase))
	}
	if n := fields["secret"]; n != nil && n.Decode(&rule.Secret) != nil {
		r.fail(n, "secret is true or false; to block a fixed text, use contains")
	}
	if r.err == nil {
		if err := rule.Compile(&r.steps); err != nil {
			if n := fields["pattern"]; n != nil && errors.Unwrap(err) != nil {
				node = n
			}
			r.fail(node, "rule %q: %v", rule.Name, err)
		}
	}
	return rule
}

// mapping returns the values of a mapping's keys, leaving out those that are null.
func (r *defenceReader) mapping(node *yaml.Node, what string, keys ...string) map[string]*yaml.Node {
	if node == nil {
		return nil
	}
	if node = resolve(node); node.Kind != yaml.MappingNode {
		r.fail(node, "%s is a mapping with the keys %s", what, strings.Join(keys, ", "))
		return nil
	}
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		i := slices.IndexFunc(keys, func(k string) bool { return text.Key(k) == text.Key(key.Value) })
		if i < 0 {
			r.fail(key, "%s has no key %q: use %s", what, key.Value, strings.Join(keys, ", "))
			break
		}
		if _, repeated := fields[keys[i]]; repeated {
			r.fail(key, "%s is given twice: keep one", keys[i])
		}
		if fields[keys[i]] = value; value.Tag == "!!null" {
			fields[keys[i]] = nil
		}
	}
	return fields
}

// list takes a lone value for a list of one.
func (r *defenceReader) list(node *yaml.Node) []*yaml.Node {
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

func (r *defenceReader) text(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	if node = resolve(node); node.Kind != yaml.ScalarNode {
		r.fail(node, "expected text here: put it in quotes")
	}
	if r.size += len(node.Value) + 1; r.size > MaxDefenceSize {
		r.fail(node, "with its aliases written out, the defence is over the limit of %d bytes", MaxDefenceSize)
	}
	return node.Value
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
