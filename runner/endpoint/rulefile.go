package endpoint

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// MaxRuleFile bounds a file of rules, in bytes, and also its text once its aliases are expanded.
const MaxRuleFile = 1 << 20

// ParseRules reads a file of rules. Errors start with its name and a line.
func ParseRules(name string, data []byte) (*endpointrules.Set, error) {
	content, err := text.Decode(name, data, MaxRuleFile)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); err == io.EOF {
		return nil, fmt.Errorf("%s is empty; hoplog endpoint rules prints a file to begin from", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if decoder.Decode(new(yaml.Node)) != io.EOF {
		return nil, fmt.Errorf("%s: more follows the first YAML document; put all the rules in one", name)
	}
	p, s := &parser{name: name}, &endpointrules.Set{Version: 1, GapSeconds: 30 * 60, Isolate: endpointrules.High}
	var lines []int
	p.fields(document.Content[0], map[string]func(*yaml.Node){
		"version": func(n *yaml.Node) { s.Version, _ = strconv.Atoi(p.text(n)) },
		"gap":     func(n *yaml.Node) { s.GapSeconds = p.seconds(n) },
		"isolate": func(n *yaml.Node) { s.Isolate = p.severity(n) },
		"lists":   func(*yaml.Node) {}, // only a place for anchors
		"rules": func(n *yaml.Node) {
			for _, item := range p.items(n) {
				s.Rules, lines = append(s.Rules, p.rule(item)), append(lines, item.Line)
			}
		},
	})
	if p.err != nil {
		return nil, p.err
	}
	err = s.Check()
	if fault, ok := errors.AsType[*endpointrules.RuleError](err); ok {
		return nil, text.Errorf(name, lines[fault.Index], "%w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

// A parser keeps its first error, and reads nothing after it.
type parser struct {
	name string
	size int
	err  error
}

func (p *parser) fail(n *yaml.Node, format string, args ...any) {
	if p.err == nil {
		p.err = text.Errorf(p.name, n.Line, format, args...)
	}
}

// follow resolves an alias. It charges each visit, which ends aliases that loop or multiply.
func (p *parser) follow(n *yaml.Node) *yaml.Node {
	if p.size += 16 + len(n.Value); p.size > 2*MaxRuleFile {
		p.fail(n, "with its aliases expanded, the file is over the limit of %s", text.Size(2*MaxRuleFile))
	}
	if p.err != nil {
		return &yaml.Node{}
	}
	if n.Alias != nil {
		return p.follow(n.Alias)
	}
	return n
}

func (p *parser) fields(n *yaml.Node, readers map[string]func(*yaml.Node)) {
	names, seen := slices.Sorted(maps.Keys(readers)), map[int]bool{}
	if n = p.follow(n); n.Kind != yaml.MappingNode {
		p.fail(n, "keys with values belong here: %s", strings.Join(names, ", "))
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		given := p.text(pair[0])
		i := slices.IndexFunc(names, func(name string) bool { return text.Key(name) == text.Key(given) })
		switch {
		case i < 0:
			p.fail(pair[0], "there is no key %.40q here, only %s", given, strings.Join(names, ", "))
		case seen[i]:
			p.fail(pair[0], "%s is given twice; keep one", names[i])
		default:
			seen[i] = true
			readers[names[i]](pair[1])
		}
	}
}

// items returns a list's items, or a lone value as a list of one.
func (p *parser) items(n *yaml.Node) []*yaml.Node {
	if n = p.follow(n); n.Kind == yaml.SequenceNode || n.Tag == "!!null" || p.err != nil {
		return n.Content
	}
	return []*yaml.Node{n}
}

func (p *parser) text(n *yaml.Node) string { return p.scalar(p.follow(n)) }

// scalar reads a node that has been followed, and so charged, already.
func (p *parser) scalar(n *yaml.Node) string {
	if n.Kind != yaml.ScalarNode {
		p.fail(n, "one plain value belongs here; put quotes around text that has [ { or :")
	}
	return strings.TrimSpace(n.Value)
}

// values flattens lists within lists, so that one list can add to another.
func (p *parser) values(values []string, n *yaml.Node) []string {
	if n = p.follow(n); n.Kind != yaml.SequenceNode {
		return append(values, p.scalar(n))
	}
	for _, item := range n.Content {
		values = p.values(values, item)
	}
	return values
}

func (p *parser) severity(n *yaml.Node) endpointrules.Severity {
	return endpointrules.Severity(strings.ToUpper(p.text(n)))
}

func (p *parser) seconds(n *yaml.Node) int64 {
	text := p.text(n)
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		p.fail(n, "%.40q is not a length of time; write it as in 90s, 30m or 24h", text)
	}
	return int64(d / time.Second)
}

func (p *parser) rule(n *yaml.Node) (r endpointrules.Rule) {
	p.fields(n, map[string]func(*yaml.Node){
		"name":     func(n *yaml.Node) { r.Name = p.text(n) },
		"severity": func(n *yaml.Node) { r.Severity = p.severity(n) },
		"about":    func(n *yaml.Node) { r.About = p.text(n) },
		"when":     func(n *yaml.Node) { r.When = p.conditions(n) },
		"unless":   func(n *yaml.Node) { r.Unless = p.conditions(n) },
		"within":   func(n *yaml.Node) { r.WithinSeconds = p.seconds(n) },
		"steps": func(n *yaml.Node) {
			for _, step := range p.items(n) {
				r.Steps = append(r.Steps, p.conditions(step))
			}
		},
	})
	return r
}

func (p *parser) conditions(n *yaml.Node) (conditions []endpointrules.Condition) {
	for _, item := range p.items(n) {
		condition, readers := endpointrules.Condition{}, map[string]func(*yaml.Node){}
		for _, name := range endpointrules.KeyNames() {
			readers[name] = func(n *yaml.Node) { condition[name] = p.values(nil, n) }
		}
		p.fields(item, readers)
		conditions = append(conditions, condition)
	}
	return conditions
}

// DefaultRulesText is the built-in set, as a commented file to begin from.
//
//go:embed default.yaml
var DefaultRulesText string

// DefaultRules returns the built-in set.
func DefaultRules() *endpointrules.Set {
	s, err := ParseRules("default.yaml", []byte(DefaultRulesText))
	if err != nil {
		panic(err)
	}
	return s
}
