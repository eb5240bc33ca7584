package policy

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy/internal/expr"
)

// Advice holds scores from detectors, by name. It is recorded as an input, and
// rules may use it only to be stricter.
type Advice map[string]int64

// AdviceNames lists the advice that the gate gives.
var AdviceNames = []string{"injection", "tainted", "novel", "burst", "growth"}

// selects reports whether the conditions that need neither the body nor the
// address hold.
func (r *Rule) selects(a *Action) bool {
	if r.Action != a.Type || !anyGlob(r.Methods, a.Method) {
		return false
	}
	if a.Type == TypeAnswer && a.Tool == "" && !a.v1 && !r.readsText {
		return false
	}
	return r.selectsTool(a) && r.selectsHost(a) && r.selectsPath(a)
}

func (r *Rule) selectsTool(a *Action) bool {
	if r.Tools == nil {
		return true
	}
	named := func(name string) bool { return name != "" && anyGlob(r.Tools, name) }
	return named(a.Tool) || slices.ContainsFunc(a.aliases, named)
}

func (r *Rule) selectsHost(a *Action) bool {
	return r.hosts == nil || slices.ContainsFunc(r.hosts, func(p hostPattern) bool {
		switch {
		case a.open && r.Decision != Allow:
			return p.overlaps(a.Host)
		case r.Decision == Deny && p.matches(a.Address.String(), a.Port):
			return true // a denied address stays denied under any name
		}
		return p.matches(a.Host, a.Port)
	})
}

// Some servers drop what follows a ";" in a segment, and others do not.
var pathParameter = regexp.MustCompile(`;[^/]*`)

// selectsPath gives the benefit of the doubt to the stricter rules.
func (r *Rule) selectsPath(a *Action) bool {
	if a.open && r.Paths != nil {
		return r.Decision != Allow || slices.Contains(r.Paths, "*") || slices.Contains(r.Paths, "/*")
	}
	p := a.Path
	matches := func(p string) bool { return anyGlob(r.Paths, p) || p != "" && anyGlob(r.Paths, p+"/") }
	if r.Paths == nil || !strings.Contains(p, ";") {
		return matches(p)
	}
	bare := path.Clean(pathParameter.ReplaceAllString(p, ""))
	if r.Decision == Allow {
		return matches(p) && matches(bare)
	}
	return matches(p) || matches(bare)
}

func (r *Rule) matches(a *Action, advice Advice) (bool, error) {
	if !r.selects(a) || r.addresses != nil && !within(r.addresses, a.Address) {
		return false, nil
	}
	if r.when == nil {
		return true, nil
	}
	return r.when.Bool(r.variables(a, advice))
}

// Reachable reports whether a web request might be let through at some
// address. If not, its host is never looked up: a lookup can carry data out.
func (p *Policy) Reachable(target *Action) bool {
	possible := p.Default != Deny
	for _, r := range p.Rules {
		switch {
		case !r.selects(target):
		case r.Decision != Deny:
			possible = possible || !r.advisory()
		case r.when == nil && r.addresses == nil:
			return false
		}
	}
	return possible
}

// governsText reports whether an answer rule could match a reply's text, and
// not only its calls. One that reads args, and not text, is about calls.
func (r *Rule) governsText() bool {
	if r.Action != TypeAnswer || r.Tools != nil {
		return false
	}
	if r.when == nil {
		return true
	}
	if r.when.Reads("args") && !r.when.Reads("text") {
		return false
	}
	// In CEL, false && error is false. So this is false only if the lack of a tool settles it.
	noTool := expr.NewVars(func(name string) any {
		if name == "tool" {
			return ""
		}
		return errors.New("unknown")
	}, nil)
	matches, err := r.when.Bool(noTool)
	return matches || err != nil
}

// anyGlob matches without regard to case, since some servers do. An empty
// list matches everything.
func anyGlob(patterns []string, s string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		return glob(text.Lower(pattern), text.Lower(s))
	})
}

// glob reports whether s is pattern with any text in place of each "*".
func glob(pattern, s string) bool {
	literal, pattern, star := strings.Cut(pattern, "*")
	s, ok := strings.CutPrefix(s, literal)
	for ok && star {
		literal, pattern, star = strings.Cut(pattern, "*")
		if !star {
			return strings.HasSuffix(s, literal)
		}
		_, s, ok = strings.Cut(s, literal)
	}
	return ok && s == ""
}

// variables returns what CEL sees. Each value is worked out on first use.
func (r *Rule) variables(a *Action, advice Advice) *expr.Vars {
	if a.vars == nil {
		// Under /2 the gate also judges the real bytes, so most markers can read as the text that they are.
		unreadable := func(key, value string) bool { return IsMarker(value) && (a.v1 || r.policy.hidesField(key)) }
		a.vars = expr.NewVars(func(name string) any { return a.variable(name, advice) }, unreadable)
	}
	return a.vars
}

func (a *Action) variable(name string, advice Advice) any {
	if a.open && (name == "path" || name == "query" || name == "host" && a.Host == AnyHost) {
		return errors.New("the provider picks the " + name + ", so no rule can read it")
	}
	if a.unread != nil && (name == "text" || name == "args") {
		return a.unread
	}
	switch name {
	case "scheme":
		return a.Scheme
	case "host":
		return a.Host
	case "port":
		return a.Port
	case "address":
		address, _ := a.Address.MarshalText()
		return string(address)
	case "method":
		return a.Method
	case "path":
		return a.Path
	case "tool":
		return a.Tool
	case "size":
		return len(a.request.Body) + int(min(a.request.Upload, maxInteger))
	case "program":
		return a.Program
	case "argv":
		return a.Argv
	case "text":
		if a.opaque != nil {
			return a.opaque
		}
		return a.Text()
	case "query":
		return jsontext.Value(formJSON(queryFields(a.query)))
	case "advice":
		data, _ := json.Marshal(advice)
		return jsontext.Value(data)
	}
	if a.Args == nil {
		return errors.New("the body is neither plain JSON nor a plain form")
	}
	return jsontext.Value(a.Args)
}
