package agent

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

const maxTargets = 900

// A Draft gathers what a run did, to suggest a policy. Show it each hop, then
// call [Draft.Policy]. The zero Draft is ready to use.
type Draft struct {
	version replay.Version
	frozen  *policy.Policy
	stopped map[string]bool // the rules that denied something, or held what no default would
	targets map[target]*use
	waiting map[uint64][]*use
	skipped int
}

// A target is what one suggested rule covers.
type target struct {
	action             policy.Type
	host, method, tool string
}

type use struct {
	sent, denied int
	asked        bool
	private      map[string]bool // addresses
}

// Step reads the next hop.
func (d *Draft) Step(hop *record.Hop) error {
	switch b := &hop.Body; b.Kind {
	case record.KindFreeze:
		data, err := hop.Content(agentrules.ContentPolicy)
		if err != nil {
			return fmt.Errorf("this is not an agent's run with its policy disclosed: %w", err)
		}
		d.targets = map[target]*use{}
		d.waiting = map[uint64][]*use{}
		d.stopped = map[string]bool{}
		if name, _ := hop.Content(record.ContentRules); strings.HasSuffix(string(name), "/1") {
			d.version = replay.V1
		}
		d.frozen, err = policy.Thaw(data)
		return err
	case agentrules.KindRequest, agentrules.KindObserved:
		if d.frozen != nil {
			d.request(hop)
		}
	case agentrules.KindSettle:
		for _, u := range d.waiting[b.Ref] {
			u.asked = true
			u.count(b.Decision)
		}
		delete(d.waiting, b.Ref)
	}
	return nil
}

func (u *use) count(decision string) {
	if decision == string(policy.Deny) {
		u.denied++
	} else {
		u.sent++
	}
}

func (d *Draft) request(hop *record.Hop) {
	var actions []*policy.Action
	r, err := agentrules.ReadRequest(hop)
	if err == nil {
		actions, err = agentrules.Actions(d.version, r)
	}
	if err != nil {
		d.skipped++
	}
	ruling, _ := replay.Peek[agentrules.Ruling](hop, agentrules.ContentRuling)
	unbounded := slices.ContainsFunc(actions, func(a *policy.Action) bool { return a.Housekeeping })
	if hop.Body.Decision == string(policy.Deny) || hop.Body.Decision == string(policy.Ask) && unbounded {
		d.stopped[ruling.Rule] = true
	}
	for _, a := range actions {
		t := target{action: a.Type, tool: a.Tool}
		switch {
		case a.Housekeeping:
			continue
		case a.Type == policy.TypeHTTP:
			t.host = a.Authority()
			t.method = a.Method
		case a.Type == policy.TypeMCP:
			t.method = a.Method
		}
		if d.targets[t] == nil {
			// In a rule, the agent's own "*" would match everything.
			name := t.method + t.tool
			if len(d.targets) == maxTargets || len(name) > 256 || strings.ContainsAny(name, "* ,") {
				d.skipped++
				continue
			}
			d.targets[t] = &use{private: map[string]bool{}}
		}
		u := d.targets[t]
		if hop.Body.Decision == string(policy.Ask) {
			d.waiting[hop.Leaf.Seq] = append(d.waiting[hop.Leaf.Seq], u)
		} else {
			u.count(hop.Body.Decision)
		}
		if a.Type == policy.TypeHTTP && hop.Body.Decision != string(policy.Deny) &&
			a.Address.IsValid() && policy.Private(a.Address) {
			u.private[a.Address.String()] = true
		}
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9._]+`)

// Policy returns YAML that lets through what the run was let do, with room for
// twice as many calls. It keeps the rules that stop things.
func (d *Draft) Policy() (string, error) {
	if d.frozen == nil {
		return "", errors.New("the run was never frozen, so it did nothing")
	}
	var b strings.Builder
	b.WriteString("# Drafted from one run: read it before use. It allows what that run did, good or bad,\n" +
		"# and keeps only those rules of that run's policy that deny or hold something.\n")
	if d.skipped > 0 {
		fmt.Fprintf(&b, "# %d of its actions are left out: malformed, withheld or too many.\n", d.skipped)
	}
	b.WriteString("default: deny\n")
	list(&b, "", "approvers", d.frozen.Approvers...)
	b.WriteString("rules:\n")
	names := map[string]bool{}
	for _, r := range d.frozen.Rules {
		// No default covers answers and programs, so only their own rules can hold them.
		holds := r.Decision == policy.Ask && (r.Action == policy.TypeAnswer || r.Action == policy.TypeExec)
		if r.Decision == policy.Deny || holds || d.stopped[r.Name] {
			names[r.Name] = true
			keepRule(&b, r)
		}
	}
	order := func(a, b target) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, t := range slices.SortedFunc(maps.Keys(d.targets), order) {
		name := strings.ToLower(fmt.Sprint(t.action, " ", t.method, " ", t.host, " ", t.tool))
		name = notInName.ReplaceAllString(name, "-")
		name = strings.Trim(name[:min(len(name), 56)], "-")
		for stem, n := name, 2; names[name]; n++ {
			name = stem + "-" + strconv.Itoa(n)
		}
		names[name] = true
		d.targets[t].write(&b, name, t)
	}
	if h := d.frozen.Hidden; len(h.Fields)+len(h.Headers)+len(h.Patterns) > 0 {
		b.WriteString("hidden:\n")
		list(&b, "  ", "fields", h.Fields...)
		list(&b, "  ", "headers", h.Headers...)
		list(&b, "  ", "patterns", h.Patterns...)
	}
	return b.String(), nil
}

// keepRule writes a rule of the run's own policy as it was.
func keepRule(b *strings.Builder, r *policy.Rule) {
	const indent = "    "
	fmt.Fprintf(b, "  # kept from that run's policy\n  - name: %+q\n%saction: %s\n", r.Name, indent, r.Action)
	list(b, indent, "hosts", r.Hosts...)
	list(b, indent, "addresses", r.Addresses...)
	list(b, indent, "methods", r.Methods...)
	list(b, indent, "paths", r.Paths...)
	list(b, indent, "tools", r.Tools...)
	list(b, indent, "approvers", r.Approvers...)
	line := func(present bool, format string, args ...any) {
		if present {
			fmt.Fprintf(b, indent+format+"\n", args...)
		}
	}
	line(r.When != "", "when: %+q", r.When)
	line(true, "decision: %s", r.Decision)
	line(r.Approvals > 0, "approvals: %d", r.Approvals)
	line(r.MaxCalls > 0, "max_calls: %d", r.MaxCalls)
	line(r.MaxTokens > 0, "max_tokens: %d", r.MaxTokens)
	line(r.Once != "", "once: %+q", r.Once)
	if r.Rate != nil {
		line(true, "rate: %d/%ds", r.Rate.Calls, r.Rate.Seconds)
	}
	if r.Total != nil {
		line(true, "total: {of: %+q, max: %d}", r.Total.Of, r.Total.Max)
	}
}

func (u *use) write(b *strings.Builder, name string, t target) {
	indent, decision := "  ", policy.Allow
	if u.asked {
		decision = policy.Ask
	}
	fmt.Fprintf(b, "  # %d let through, %d denied\n", u.sent, u.denied)
	if u.sent == 0 {
		indent = "  # "
	}
	fmt.Fprintf(b, "%s- name: %s\n", indent, name)
	indent += "  "
	fmt.Fprintf(b, "%saction: %s\n", indent, t.action)
	list(b, indent, "hosts", t.host)
	list(b, indent, "addresses", slices.Sorted(maps.Keys(u.private))...)
	list(b, indent, "methods", t.method)
	list(b, indent, "tools", t.tool)
	fmt.Fprintf(b, "%sdecision: %s\n%[1]smax_calls: %[3]d\n", indent, decision, max(2*u.sent, 10))
}

// list quotes each item. Go's escapes are YAML's too, so the agent's text stays text.
func list(b *strings.Builder, indent, key string, items ...string) {
	var quoted []string
	for _, item := range items {
		if item != "" {
			quoted = append(quoted, strconv.QuoteToASCII(item))
		}
	}
	if quoted != nil {
		fmt.Fprintf(b, "%s%s: [%s]\n", indent, key, strings.Join(quoted, ", "))
	}
}
