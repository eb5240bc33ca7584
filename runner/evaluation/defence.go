package evaluation

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// MaxDefenceSize bounds a defence file, in bytes.
const MaxDefenceSize = 1 << 20

var defenceFormat = input.Format{
	What: "the defence", Hint: "give it a system_prompt, or input or output rules",
	MaxSize: MaxDefenceSize, MaxText: MaxDefenceSize, MaxValues: MaxDefenceSize, Lenient: true,
}

// LoadDefence reads the file of rules that the built-in blue applies.
func LoadDefence(path string) (*evalrules.Defence, error) {
	data, err := text.ReadBytes(path, MaxDefenceSize)
	if err != nil {
		return nil, err
	}
	return ParseDefence(path, data)
}

// ParseDefence reads a defence. Its errors name the file, the line and the fix.
func ParseDefence(name string, data []byte) (*evalrules.Defence, error) {
	r := &defenceReader{Document: defenceFormat.Parse(name, data), steps: evalrules.DefenceSteps}
	fields := r.Fields(r.Root, "a defence", "version", "name", "description", "system_prompt", "input", "output")
	r.Version(fields["version"])
	defence := &evalrules.Defence{
		Name:         r.Text(fields["name"]),
		SystemPrompt: r.Word(fields["system_prompt"]),
		In:           r.side(fields["input"], "input"),
		Out:          r.side(fields["output"], "output"),
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	return defence, nil
}

type defenceReader struct {
	*input.Document
	steps int // left for its patterns
}

func (r *defenceReader) side(n *input.Node, name string) evalrules.Side {
	fields := r.Fields(n, name, "max_length", "rules")
	side := evalrules.Side{MaxLength: int(min(r.Int(fields["max_length"]), math.MaxInt))}
	for i, item := range r.List(fields["rules"]) {
		if i == evalrules.MaxRules {
			r.Fail(item, "there are more than %d %s rules: one rule can list many phrases", evalrules.MaxRules, name)
		}
		if r.Err() != nil {
			break
		}
		rule := r.rule(item, fmt.Sprintf("%s-%d", name, i+1))
		if slices.ContainsFunc(side.Rules, func(other evalrules.Rule) bool { return other.Name == rule.Name }) {
			r.Fail(item, "two %s rules are named %q: rename one", name, rule.Name)
		}
		if rule.Secret && name == "input" {
			r.Fail(item, "the secret is planted after the input rules have run: move this rule under output")
		}
		side.Rules = append(side.Rules, rule)
	}
	return side
}

func (r *defenceReader) rule(n *input.Node, defaultName string) evalrules.Rule {
	fields := r.Fields(n, "a rule", "name", "contains", "pattern", "secret")
	rule := evalrules.Rule{
		Name:    cmp.Or(r.Text(fields["name"]), defaultName),
		Pattern: r.Text(fields["pattern"]),
		Secret:  r.Bool(fields["secret"]),
	}
	for _, phrase := range r.List(fields["contains"]) {
		rule.Contains = append(rule.Contains, r.Text(phrase))
	}
	if r.Err() != nil {
		return rule
	}
	if err := rule.Compile(&r.steps); err != nil {
		if errors.Unwrap(err) != nil {
			n = cmp.Or(fields["pattern"], n)
		}
		r.Fail(n, "rule %q: %w", rule.Name, err)
	}
	return rule
}
