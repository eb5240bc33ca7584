package policy

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
	return r.Action == a.Type && anyGlob(r.Methods, a.Method) &&
		(r.Tools == nil || a.Tool != "" && anyGlob(r.Tools, a.Tool)) &&
		r.selectsPath(a.Path) &&
		(r.hosts == nil || slices.ContainsFunc(r.hosts, func(p hostPattern) bool {
			// A denied address stays denied under any name.
			return p.matches(a.Host, a.Port) || r.Decision == Deny && p.matches(a.Address.String(), a.Port)
		}))
}

// Some servers drop what follows a ";" in a segment, and others do not.
var pathParameter = regexp.MustCompile(`;[^/]*`)

// selectsPath gives the benefit of the doubt to the stricter rules.
func (r *Rule) selectsPath(p string) bool {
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
	return r.when.Bool(a.variables(advice))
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

// anyGlob matches without regard to case, since some servers do. An empty
// list matches everything.
func anyGlob(patterns []string, s string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		return glob(strings.ToLower(pattern), strings.ToLower(s))
	})
}

// glob reports whether s is pattern with any text in place of each "*".
func glob(pattern, s string) bool {
	literal, pattern, star := strings.Cut(pattern, "*")
	s, ok := strings.CutPrefix(s, literal)
	for ok && star {
		if literal, pattern, star = strings.Cut(pattern, "*"); !star {
			return strings.HasSuffix(s, literal)
		}
		_, s, ok = strings.Cut(s, literal)
	}
	return ok && s == ""
}

// variables returns what CEL sees. Each value is worked out on first use.
func (a *Action) variables(advice Advice) *expr.Vars {
	if a.vars == nil {
		a.vars = expr.NewVars(func(name string) any { return a.variable(name, advice) }, IsMarker)
	}
	return a.vars
}

func (a *Action) variable(name string, advice Advice) any {
	switch name {
	case "scheme":
		return a.Scheme
	case "host":
		return a.Host
	case "port":
		return a.Port
	case "address":
		text, _ := a.Address.MarshalText()
		return string(text)
	case "method":
		return a.Method
	case "path":
		return a.Path
	case "tool":
		return a.Tool
	case "size":
		return len(a.request.Body)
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
