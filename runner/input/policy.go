package input

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/rules/policy"
)

// StarterPolicy is a commented policy to begin from.
//
//go:embed starter.yaml
var StarterPolicy string

var policyFormat = Format{
	What: "the policy", Hint: "hoplog policy starter prints a policy to begin from",
	MaxSize: policy.MaxFile, MaxValues: 20 * policy.MaxList,
}

// LoadPolicy reads a policy file.
func LoadPolicy(path string) (*policy.Policy, error) {
	data, err := text.ReadBytes(path, policy.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w (%s)", err, policyFormat.Hint)
	}
	if err != nil {
		return nil, err
	}
	return ParsePolicy(path, data)
}

// ParsePolicy reads a policy in YAML. Its errors start with the file's name and line.
func ParsePolicy(name string, data []byte) (*policy.Policy, error) {
	r := policyReader{policyFormat.Parse(name, data)}
	p := r.policy()
	if r.Err() != nil {
		return nil, r.Err()
	}
	err := p.Check()
	if fault, ok := errors.AsType[*policy.Fault](err); ok {
		return nil, text.Errorf(name, r.line(fault.Path), "%w", fault.Err)
	}
	if err != nil {
		return nil, err
	}
	if len(p.Freeze()) > 2*policy.MaxFile {
		return nil, fmt.Errorf("%s: with its aliases written out, the policy has over %d bytes",
			name, 2*policy.MaxFile)
	}
	return p, nil
}

type policyReader struct{ *Document }

// line follows a path such as rules.2.when. A missing key has no line, so the
// line is then that of the value that should have held it.
func (r policyReader) line(path string) int {
	n := r.Root
	for step := range strings.SplitSeq(path, ".") {
		next := n.Find(text.Key(step))
		if i, err := strconv.Atoi(step); err == nil && i < len(r.List(n)) {
			next = r.List(n)[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n.Line
}

func (r policyReader) policy() *policy.Policy {
	fields := r.Fields(r.Root, "a policy",
		"version", "default", "max_denials", "approval_timeout", "approvers", "hidden", "rules")
	p := policy.Blank()
	r.Version(fields["version"])
	readWord(r, fields["default"], &p.Default)
	if limit := fields["max_denials"]; limit != nil {
		p.MaxDenials = r.Int(limit)
	}
	p.ApprovalSeconds = r.Seconds(fields["approval_timeout"], p.ApprovalSeconds)
	for _, item := range r.list(fields["approvers"]) {
		key, err := trust.SignerKey(r.text(item))
		if err != nil {
			r.Fail(item, "%w", err)
		}
		p.Approvers = append(p.Approvers, key)
	}
	hidden := r.Fields(fields["hidden"], "hidden", "fields", "headers", "patterns")
	p.Hidden.Fields = r.names(hidden["fields"])
	p.Hidden.Headers = r.names(hidden["headers"])
	p.Hidden.Patterns = r.texts(hidden["patterns"])
	for _, item := range r.list(fields["rules"]) {
		p.Rules = append(p.Rules, r.rule(item))
	}
	return p
}

func (r policyReader) rule(n *Node) *policy.Rule {
	fields := r.Fields(n, "a rule", "name", "action", "decision", "hosts", "addresses", "methods", "paths",
		"tools", "when", "max_calls", "max_tokens", "rate", "total", "once", "approvals", "approvers")
	rule := &policy.Rule{
		Name:      r.text(fields["name"]),
		Hosts:     r.selector(fields["hosts"]),
		Addresses: r.selector(fields["addresses"]),
		Methods:   r.selector(fields["methods"]),
		Paths:     r.selector(fields["paths"]),
		Tools:     r.selector(fields["tools"]),
		When:      r.text(fields["when"]),
		MaxCalls:  r.Int(fields["max_calls"]),
		MaxTokens: r.Int(fields["max_tokens"]),
		Rate:      r.rate(fields["rate"]),
		Once:      r.text(fields["once"]),
		Approvals: r.Int(fields["approvals"]),
		Approvers: r.selector(fields["approvers"]),
	}
	readWord(r, fields["action"], &rule.Action)
	readWord(r, fields["decision"], &rule.Decision)
	if total := r.Fields(fields["total"], "total", "of", "max"); total != nil {
		rule.Total = &policy.Total{Of: r.text(total["of"]), Max: r.Int(total["max"])}
	}
	return rule
}

func (r policyReader) rate(n *Node) *policy.Rate {
	if n == nil {
		return nil
	}
	count, window, found := strings.Cut(n.Text, "/")
	calls, err := strconv.ParseInt(strings.TrimSpace(count), 10, 64)
	if err != nil || !found {
		r.Fail(n, "a rate is written like 60/minute or 5/10s")
	}
	seconds, err := parseSeconds(window)
	if err != nil {
		r.Fail(n, "rate %w", err)
	}
	return &policy.Rate{Calls: calls, Seconds: seconds}
}

// readWord stores a keyword in lower case, if it is given.
func readWord[T ~string](r policyReader, n *Node, to *T) {
	if n != nil {
		*to = T(strings.ToLower(strings.TrimSpace(r.text(n))))
	}
}

// text refuses empty text, which would read as a key that is absent.
func (r policyReader) text(n *Node) string {
	if n.Is(Text) && n.Text == "" {
		r.Fail(n, "%s needs text here; fill it in or remove it", n.Name)
	}
	return r.Text(n)
}

func (r policyReader) list(n *Node) []*Node {
	if n.Is(List) && len(n.Items) > policy.MaxList {
		r.Fail(n, "%s has at most %d entries", n.Name, policy.MaxList)
	}
	return r.List(n)
}

func (r policyReader) texts(n *Node) []string {
	var texts []string
	for _, item := range r.list(n) {
		texts = append(texts, r.text(item))
	}
	return texts
}

// names refuses a bare "a, b". Read as one name, it would match neither, and so deny or hide nothing.
func (r policyReader) names(n *Node) []string {
	if n.Is(Text) && !n.quoted && strings.Contains(n.Text, ",") {
		r.Fail(n, "%s is a list: write [%s]", n.Name, text.Short(n.Text, 200))
	}
	return r.texts(n)
}

// selector reads a list that narrows a rule.
func (r policyReader) selector(n *Node) []string {
	names := r.names(n)
	if n != nil && len(names) == 0 {
		r.Fail(n, "an empty %s could mean all or none: list some, or remove the key", n.Name)
	}
	return names
}
