package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy/internal/expr"
)

const (
	// MaxFile bounds a policy file, in bytes.
	MaxFile = 1 << 20

	// MaxList bounds the entries of a list in it.
	MaxList = 10_000

	maxRules     = 1000
	maxApprovers = 64
	maxPatterns  = 64
	maxSeconds   = 31 * 24 * 3600
	maxInteger   = 1<<53 - 1 // every JSON reader agrees up to here

	defaultApprovalSeconds = 600
	defaultMaxDenials      = 1000
)

// A Fault names the place of an error as a path, such as rules.2.when, which
// package input turns into a line.
type Fault struct {
	Path string
	Err  error
}

func (f *Fault) Error() string { return f.Err.Error() }

// Faultf returns a fault at a path.
func Faultf(path, format string, args ...any) *Fault {
	return &Fault{path, fmt.Errorf(format, args...)}
}

// New returns a policy made in code, with the default limits.
func New(fallback Decision, rules ...*Rule) (*Policy, error) {
	p := Blank()
	p.Default = fallback
	p.Rules = rules
	return p, p.Check()
}

// Blank returns a policy with the defaults, to fill in and then [Policy.Check].
func Blank() *Policy {
	return &Policy{
		Version: 1, Default: Deny, ApprovalSeconds: defaultApprovalSeconds, MaxDenials: defaultMaxDenials,
	}
}

// Check validates and compiles the policy. Call it again after changing a
// field, and before the policy is in use.
func (p *Policy) Check() error {
	switch {
	case p.Version != 1:
		return Faultf("version", "this hoplog reads version 1 of the policy format, not %d", p.Version)
	case !p.Default.Stricter(""):
		return Faultf("default", "default is allow, ask or deny, not %q", p.Default)
	case len(p.Rules) > maxRules:
		return Faultf("rules", "a policy has at most %d rules", maxRules)
	case len(p.Approvers) > maxApprovers:
		return Faultf("approvers", "a policy has at most %d approvers", maxApprovers)
	case p.ApprovalSeconds < 1 || p.ApprovalSeconds > maxSeconds:
		return Faultf("approval_timeout", "approval_timeout is from 1 second to 31 days")
	case p.MaxDenials < 1 || p.MaxDenials > maxInteger:
		return Faultf("max_denials", "max_denials is from 1 to 2^53-1")
	case len(p.Hidden.Patterns) > maxPatterns:
		return Faultf("hidden.patterns", "a policy has at most %d hidden patterns", maxPatterns)
	}
	if err := p.checkApprovers(); err != nil {
		return err
	}
	p.patterns = nil
	for i, source := range p.Hidden.Patterns {
		pattern, err := regexp.Compile(source)
		if err == nil && pattern.MatchString("") {
			err = errors.New("it matches empty text")
		}
		if err != nil {
			return Faultf(fmt.Sprint("hidden.patterns.", i), "the pattern %q cannot be used: %v", source, err)
		}
		p.patterns = append(p.patterns, pattern)
	}
	names := map[string]bool{}
	for i, r := range p.Rules {
		path := fmt.Sprint("rules.", i)
		switch {
		case r == nil || r.Name == "":
			return Faultf(path, "rule %d needs a name, which the record gives for each decision", i+1)
		case !text.IsRuleName(r.Name) || r.Name == ByDefault:
			return Faultf(path+".name", "%q cannot name a rule: use up to 64 letters, digits, spaces, "+
				"dots, - and _, and not the word default", r.Name)
		case names[r.Name]:
			return Faultf(path+".name", "two rules are named %s: rename one", r.Name)
		}
		names[r.Name] = true
		if f := r.compile(p); f != nil {
			return Faultf(path+"."+f.Path, "rule %s: %w", r.Name, f.Err)
		}
	}
	return nil
}

// checkApprovers keeps one person from counting twice towards a quorum.
func (p *Policy) checkApprovers() error {
	keys, names := map[string]bool{}, map[string]bool{}
	for i, vkey := range p.Approvers {
		path := fmt.Sprint("approvers.", i)
		public, err := record.PublicKey(vkey)
		switch name := record.KeyName(vkey); {
		case strings.HasPrefix(vkey, "PRIVATE+"):
			return Faultf(path, "approver %d is a private key: list its public half, and keep this one secret", i+1)
		case err != nil:
			return Faultf(path, "approver %d is %v: paste what hoplog keygen printed, or an ssh-ed25519 line",
				i+1, err)
		case keys[string(public)]:
			return Faultf(path, "the key of %s is listed twice: one key is one approver", name)
		case names[name]:
			return Faultf(path, "two approvers are named %s: rename one", name)
		default:
			keys[string(public)] = true
			names[name] = true
		}
	}
	return nil
}

func (r *Rule) compile(p *Policy) *Fault {
	r.policy = p
	switch {
	case p.v1 && (r.Action == TypeExec || r.MaxTokens != 0):
		return Faultf("action", "the run's rules have neither exec nor max_tokens")
	case !slices.Contains(types, r.Action):
		return Faultf("action", "action is one of %v, not %q", types, r.Action)
	case r.Action == TypeExec && len(r.Hosts)+len(r.Methods) > 0:
		return Faultf("action", "a program has no host or method: use paths, or when with program and argv")
	case !r.Decision.Stricter(""):
		return Faultf("decision", "decision is allow, ask or deny, not %q", r.Decision)
	case len(r.Tools) > 0 && r.Action != TypeTool && r.Action != TypeAnswer:
		return Faultf("tools", "no %s action names a tool, so this would never match: use action: tool", r.Action)
	case len(r.Addresses) > 0 && r.Action != TypeHTTP:
		return Faultf("addresses", "addresses goes with action: http")
	}
	if f := r.checkLimits(); f != nil {
		return f
	}
	if f := r.compilePatterns(); f != nil {
		return f
	}
	if f := r.compileExpressions(p); f != nil {
		return f
	}
	if r.advisory() && (r.Decision == Allow || r.limited()) {
		return Faultf("when", "advice can only make a decision stricter: use it to ask or deny, with no limit")
	}
	r.readsText = r.governsText()
	return r.compileQuorum(p)
}

func (r *Rule) checkLimits() *Fault {
	inRange := func(n, limit int64) bool { return n >= 1 && n <= limit }
	switch {
	case r.limited() && r.Decision == Deny:
		return Faultf("decision", "a limit counts what is let through: put it on a rule that allows or asks")
	case r.MaxCalls < 0 || r.MaxCalls > maxInteger:
		return Faultf("max_calls", "max_calls is from 1 to 2^53-1")
	case r.MaxTokens != 0 && (r.Action != TypeModel || !inRange(r.MaxTokens, maxInteger)):
		return Faultf("max_tokens", "max_tokens goes with action: model, and is from 1 to 2^53-1")
	case r.Rate != nil && !(inRange(r.Rate.Calls, 1e6) && inRange(r.Rate.Seconds, maxSeconds)):
		return Faultf("rate", "a rate is 1 to 1000000 calls in 1 second to 31 days")
	case r.Total != nil && (r.Total.Of == "" || !inRange(r.Total.Max, maxInteger)):
		return Faultf("total", "a total is written {of: args.cents, max: 100000}, with max from 1 to 2^53-1")
	}
	return nil
}

func (r *Rule) compilePatterns() *Fault {
	r.hosts = nil
	r.addresses = nil
	for i, pattern := range r.Hosts {
		host, err := parseHostPattern(pattern)
		if err != nil {
			return &Fault{fmt.Sprint("hosts.", i), err}
		}
		r.hosts = append(r.hosts, host)
	}
	for i, address := range r.Addresses {
		prefix, err := netip.ParsePrefix(address)
		if one, notOne := netip.ParseAddr(address); notOne == nil {
			prefix, err = one.Unmap().Prefix(one.Unmap().BitLen())
		}
		if err != nil {
			return Faultf(fmt.Sprint("addresses.", i), "%q is no IP address or range, such as 10.0.0.0/8", address)
		}
		r.addresses = append(r.addresses, prefix)
	}
	for i, path := range r.Paths {
		if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "*") || strings.Contains(path, "?") {
			return Faultf(fmt.Sprint("paths.", i), "%q would never match: a path starts with / and has no query",
				path)
		}
	}
	for i, tool := range r.Tools {
		if tool != strings.TrimSpace(tool) {
			return Faultf(fmt.Sprint("tools.", i), "%+q would never match: remove the space around it", tool)
		}
	}
	for i, method := range r.Methods {
		if strings.ContainsAny(method, " ,") {
			return Faultf(fmt.Sprint("methods.", i), "%q would never match: write a list, such as [GET, HEAD]",
				method)
		}
	}
	return nil
}

func (r *Rule) compileExpressions(p *Policy) *Fault {
	var total Total
	if r.Total != nil {
		total = *r.Total
	}
	for _, e := range []struct {
		key, source string
		result      expr.Result
		program     **expr.Program
	}{
		{"when", r.When, expr.Bool, &r.when},
		{"total", total.Of, expr.Int, &r.total},
		{"once", r.Once, expr.Key, &r.once},
	} {
		*e.program = nil
		if e.source == "" {
			continue
		}
		program, err := expr.Compile(e.source, e.result, p.v1)
		if err != nil {
			return Faultf(e.key, "%s: %w", e.key, err)
		}
		if e.key != "when" && program.Reads("advice") {
			return Faultf(e.key, "only when may read advice")
		}
		if !p.v1 && r.Action != TypeExec && (program.Reads("argv") || program.Reads("program")) {
			return Faultf(e.key, "argv and program go with action: exec")
		}
		for _, name := range program.Advice {
			if !slices.Contains(AdviceNames, name) {
				return Faultf(e.key, "there is no advice.%s: the advice is %v", name, AdviceNames)
			}
		}
		if i := slices.IndexFunc(program.Fields, p.hidesField); i >= 0 {
			return Faultf(e.key, "%s reads %s, which the policy hides from rules too", e.key, program.Fields[i])
		}
		*e.program = program
	}
	return nil
}

func (r *Rule) compileQuorum(p *Policy) *Fault {
	if r.Decision != Ask && (r.Approvals != 0 || len(r.Approvers) > 0) {
		return Faultf("decision", "approvals and approvers go with decision: ask")
	}
	r.quorum = Quorum{Rule: r.Name, Keys: p.Approvers}
	if len(r.Approvers) > 0 {
		r.quorum.Keys = nil
	}
	for i, name := range r.Approvers {
		at := slices.IndexFunc(p.Approvers, func(vkey string) bool { return record.KeyName(vkey) == name })
		if at < 0 || slices.Contains(r.quorum.Keys, p.Approvers[at]) {
			return Faultf(fmt.Sprint("approvers.", i),
				"%q is repeated, or names no key in the policy's approvers", name)
		}
		r.quorum.Keys = append(r.quorum.Keys, p.Approvers[at])
	}
	if r.Approvals < 0 || r.Approvals > int64(max(len(r.quorum.Keys), 1)) {
		return Faultf("approvals", "it needs %d approvals but has %d approvers", r.Approvals, len(r.quorum.Keys))
	}
	r.quorum.Need = int(max(r.Approvals, 1))
	return nil
}
