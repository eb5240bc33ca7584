package input

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/rules/policy"
)

// LoadPolicy reads a policy file.
func LoadPolicy(path string) (*policy.Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w (hoplog policy starter prints a policy to begin from)", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, policy.MaxFile+1))
	if err != nil {
		return nil, err
	}
	return ParsePolicy(path, data)
}

// ParsePolicy reads a policy in YAML. Its errors start with the file's name and line.
func ParsePolicy(filename string, data []byte) (*policy.Policy, error) {
	if len(data) > policy.MaxFile {
		return nil, fmt.Errorf("%s: a policy has at most %d bytes", filename, policy.MaxFile)
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&root); {
	case err == io.EOF:
		return nil, fmt.Errorf("%s: the policy is empty (hoplog policy starter prints one to begin from)", filename)
	case err != nil:
		return nil, notYAML(filename, data, err)
	}
	for {
		if err := decoder.Decode(&second); err == io.EOF {
			break
		} else if err != nil {
			return nil, notYAML(filename, data, err)
		} else if second.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s: a second YAML document follows the policy: remove the --- between them", filename)
		}
	}
	p, lines := policy.Blank(), map[string]int{}
	err := readPolicy(p, value{Node: root.Content[0], key: "a policy", lines: lines, bangs: bangs(data), size: new(int)})
	if err == nil {
		err = p.Check()
	}
	if f := (*policy.Fault)(nil); errors.As(err, &f) {
		// A key that is missing has no line, so blame what should have held it.
		for lines[f.Path] == 0 && f.Path != "" {
			f.Path = f.Path[:max(strings.LastIndexByte(f.Path, '.'), 0)]
		}
		return nil, fmt.Errorf("%s:%d: %w", filename, cmp.Or(lines[f.Path], root.Content[0].Line), f.Err)
	}
	if err == nil && len(p.Freeze()) > 2*policy.MaxFile {
		err = fmt.Errorf("%s: %w", filename, errExpanded)
	}
	return p, err
}

var errExpanded = fmt.Errorf("with its aliases written out, the policy has over %d bytes", 2*policy.MaxFile)

// slips are what pasting leaves in a file, and the parser's own message does not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "remove the ``` lines around it"},
	{regexp.MustCompile(`(?m)^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`), "replace the no-break space with a plain one"},
}

func notYAML(filename string, data []byte, err error) error {
	err = fmt.Errorf("%s: not valid YAML: %s", filename, strings.TrimPrefix(err.Error(), "yaml: "))
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			return fmt.Errorf("%w (line %d: %s)", err, 1+bytes.Count(data[:at[0]], []byte("\n")), slip.advice)
		}
	}
	return err
}

func readPolicy(p *policy.Policy, v value) error {
	return v.mapping(map[string]reader{
		"version": func(v value) error {
			var n int64
			err := integer(&n)(v)
			p.Version = int(min(n, 1<<30))
			return err
		},
		"default":          word(&p.Default),
		"max_denials":      integer(&p.MaxDenials),
		"approval_timeout": func(v value) (err error) { p.ApprovalSeconds, err = v.seconds(v.Value); return err },
		"approvers": func(v value) error {
			return v.list(func(v value) error {
				vkey, err := v.approver()
				p.Approvers = append(p.Approvers, vkey)
				return err
			})
		},
		"hidden": func(v value) error {
			h := &p.Hidden
			return v.mapping(map[string]reader{
				"fields": scalars(&h.Fields), "headers": scalars(&h.Headers), "patterns": scalars(&h.Patterns),
			})
		},
		"rules": func(v value) error {
			return v.list(func(v value) error {
				r := new(policy.Rule)
				p.Rules, v.key = append(p.Rules, r), "a rule"
				return readRule(r, v)
			})
		},
	})
}

func readRule(r *policy.Rule, v value) error {
	return v.mapping(map[string]reader{
		"name": scalar(&r.Name), "action": word(&r.Action), "decision": word(&r.Decision),
		"hosts": scalars(&r.Hosts), "addresses": scalars(&r.Addresses), "methods": scalars(&r.Methods),
		"paths": scalars(&r.Paths), "tools": scalars(&r.Tools), "when": scalar(&r.When),
		"max_calls": integer(&r.MaxCalls), "once": scalar(&r.Once),
		"approvals": integer(&r.Approvals), "approvers": scalars(&r.Approvers),
		"total": func(v value) error {
			r.Total = new(policy.Total)
			return v.mapping(map[string]reader{"of": scalar(&r.Total.Of), "max": integer(&r.Total.Max)})
		},
		"rate": func(v value) (err error) {
			r.Rate = new(policy.Rate)
			calls, window, ok := strings.Cut(v.Value, "/")
			if r.Rate.Calls, err = strconv.ParseInt(strings.TrimSpace(calls), 10, 64); err != nil || !ok {
				return policy.Faultf(v.path, "a rate is written like 60/minute or 5/10s")
			}
			r.Rate.Seconds, err = v.seconds(window)
			return err
		},
	})
}

// A value is a YAML node that knows its place.
type value struct {
	*yaml.Node
	key, path string
	lines     map[string]int
	bangs     map[[2]int]bool
	size      *int // of all the text read so far, which aliases can multiply
}

// bangs returns the line and column of each "!". Unquoted, one starts a YAML
// tag, and the parser drops it without trace: "! has(x)" would mean "has(x)".
func bangs(data []byte) map[[2]int]bool {
	found := map[[2]int]bool{}
	line, column := 1, 0
	for _, r := range strings.ReplaceAll(string(data), "\r\n", "\n") {
		if column++; strings.ContainsRune("\n\r\u0085\u2028\u2029", r) {
			line, column = line+1, 0
		} else if r == '!' {
			found[[2]int{line, column}] = true
		}
	}
	return found
}

type reader func(value) error

func (v value) child(node *yaml.Node, key, step string, line int) value {
	path := strings.TrimPrefix(v.path+"."+step, ".")
	v.lines[path] = line
	return value{cmp.Or(node.Alias, node), key, path, v.lines, v.bangs, v.size}
}

func (v value) mapping(readers map[string]reader) error {
	known := strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
	if v.Kind != yaml.MappingNode {
		return policy.Faultf(v.path, "%s is a mapping with the keys %s", v.key, known)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.Content, 2) {
		key := strings.ToLower(pair[0].Value)
		child := v.child(pair[1], key, key, pair[0].Line)
		switch {
		case readers[key] == nil:
			return policy.Faultf(child.path, "unknown key %q: %s has the keys %s", pair[0].Value, v.key, known)
		case seen[key]:
			return policy.Faultf(child.path, "the key %s is repeated", key)
		case len(v.lines) > 20*policy.MaxList:
			return policy.Faultf(child.path, "a policy has at most %d values, with its aliases written out", 20*policy.MaxList)
		}
		seen[key] = true
		if err := readers[key](child); err != nil {
			return err
		}
	}
	return nil
}

// list reads a sequence, or one item in its place.
func (v value) list(read reader) error {
	items := v.Content
	switch {
	case v.Tag == "!!null":
		return nil
	case v.Kind != yaml.SequenceNode:
		items = []*yaml.Node{v.Node}
	case len(items) > policy.MaxList:
		return policy.Faultf(v.path, "%s has at most %d entries", v.key, policy.MaxList)
	}
	for i, item := range items {
		if err := read(v.child(item, v.key, strconv.Itoa(i), item.Line)); err != nil {
			return err
		}
	}
	return nil
}

func scalar(to *string) reader {
	return func(v value) error {
		if v.Kind != yaml.ScalarNode || v.Tag == "!!null" || v.Value == "" || v.bangs[[2]int{v.Line, v.Column}] {
			return policy.Faultf(v.path, "%s needs text here; put it in quotes if it has ! { [ or a colon", v.key)
		}
		if *v.size += len(v.Value); *v.size > 2*policy.MaxFile {
			return &policy.Fault{Path: v.path, Err: errExpanded}
		}
		*to = v.Value
		return nil
	}
}

func word[T ~string](to *T) reader {
	return func(v value) error {
		var s string
		err := scalar(&s)(v)
		*to = T(strings.ToLower(strings.TrimSpace(s)))
		return err
	}
}

func scalars(to *[]string) reader {
	return func(v value) error {
		// Read as one name, "a, b" would match neither, and so deny or hide nothing.
		if v.Kind == yaml.ScalarNode && v.Style == 0 && v.key != "patterns" && strings.Contains(v.Value, ",") {
			return policy.Faultf(v.path, "%s is a list: write [%s]", v.key, v.Value)
		}
		err := v.list(func(v value) error {
			*to = append(*to, "")
			return scalar(&(*to)[len(*to)-1])(v)
		})
		if err == nil && len(*to) == 0 && strings.HasPrefix(v.path, "rules.") {
			return policy.Faultf(v.path, "an empty %s could mean all or none: list some, or remove the key", v.key)
		}
		return err
	}
}

func integer(to *int64) reader {
	return func(v value) (err error) {
		if *to, err = strconv.ParseInt(strings.ReplaceAll(v.Value, "_", ""), 10, 64); err != nil || *to < 1 {
			return policy.Faultf(v.path, "%s is a whole number from 1 up, in plain digits, not %q", v.key, v.Value)
		}
		return nil
	}
}

func (v value) seconds(s string) (int64, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	units := map[string]string{
		"s": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m", "h": "1h", "hour": "1h", "day": "24h",
	}
	d, err := time.ParseDuration(cmp.Or(units[s], s))
	if err != nil || d%time.Second != 0 {
		return 0, policy.Faultf(v.path, "%s needs whole seconds, written like 30s, 10m or 24h, not %q", v.key, s)
	}
	return int64(d / time.Second), nil
}

func (v value) approver() (vkey string, err error) {
	if err := scalar(&vkey)(v); err != nil {
		return "", err
	}
	if vkey, err = trust.SignerKey(vkey); err != nil {
		return "", &policy.Fault{Path: v.path, Err: err}
	}
	return vkey, nil
}

// StarterPolicy is a commented policy to begin from.
//
//go:embed starter.yaml
var StarterPolicy string
