package endpoint

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"example.com/hoplog/runner/input"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// MaxRuleFile bounds a file of rules, in bytes.
const MaxRuleFile = 1 << 20

var rulesFormat = input.Format{
	What: "the file of rules", Hint: "hoplog endpoint rules prints a file to begin from",
	MaxSize: MaxRuleFile, MaxValues: 200_000,
}

// ParseRules reads a file of rules. Errors start with its name and a line.
func ParseRules(name string, data []byte) (*endpointrules.Set, error) {
	d := rulesFormat.Parse(name, data)
	// lists is only a place for anchors.
	fields := d.Fields(d.Root, "a file of rules", "version", "gap", "isolate", "lists", "rules")
	d.Version(fields["version"])
	set := &endpointrules.Set{
		Version:    1,
		GapSeconds: d.Seconds(fields["gap"], 30*60),
		Isolate:    cmp.Or(readSeverity(d, fields["isolate"]), endpointrules.High),
	}
	rules := d.List(fields["rules"])
	for _, item := range rules {
		set.Rules = append(set.Rules, readRule(d, item))
	}
	if d.Err() != nil {
		return nil, d.Err()
	}
	err := set.Check()
	if fault, ok := errors.AsType[*endpointrules.RuleError](err); ok {
		d.Fail(rules[fault.Index], "%w", err)
		return nil, d.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return set, nil
}

func readRule(d *input.Document, n *input.Node) endpointrules.Rule {
	fields := d.Fields(n, "a rule", "name", "severity", "about", "when", "unless", "within", "steps")
	rule := endpointrules.Rule{
		Name:          d.Word(fields["name"]),
		Severity:      readSeverity(d, fields["severity"]),
		About:         d.Word(fields["about"]),
		When:          readConditions(d, fields["when"]),
		Unless:        readConditions(d, fields["unless"]),
		WithinSeconds: d.Seconds(fields["within"], 0),
	}
	for _, step := range d.List(fields["steps"]) {
		rule.Steps = append(rule.Steps, readConditions(d, step))
	}
	return rule
}

func readSeverity(d *input.Document, n *input.Node) endpointrules.Severity {
	return endpointrules.Severity(strings.ToUpper(d.Word(n)))
}

func readConditions(d *input.Document, n *input.Node) []endpointrules.Condition {
	var conditions []endpointrules.Condition
	keys := endpointrules.KeyNames()
	for _, item := range d.List(n) {
		fields := d.Fields(item, "a condition", keys...)
		condition := endpointrules.Condition{}
		for _, key := range keys {
			if fields[key] != nil {
				condition[key] = appendValues(nil, d, fields[key])
			}
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// appendValues flattens lists within lists, so that one list can add to another.
func appendValues(values []string, d *input.Document, n *input.Node) []string {
	if !n.Is(input.List) {
		return append(values, d.Word(n))
	}
	for _, item := range d.List(n) {
		values = appendValues(values, d, item)
	}
	return values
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
