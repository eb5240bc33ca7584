// Package policy decides what an agent may do. It is pure, so the verifier
// replays a run with the code that gated it.
//
// Get a [Policy] from [New], [Thaw] or package input. Pass each [Request] through
// [Policy.Hide] and [Derive], then [Policy.Judge] it and [Tally.Charge] it.
// docs/policy.md is the manual, and docs/rules-agent.md the specification.
package policy

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy/internal/expr"
)

// A Decision is what a rule says of an action.
type Decision string

const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// Stricter reports whether d is stricter than other. Anything is stricter than none.
func (d Decision) Stricter(other Decision) bool {
	order := []Decision{Allow, Ask, Deny}
	return slices.Index(order, d) > slices.Index(order, other)
}

// A Policy is a checked set of rules. Its exported fields are what a run
// freezes; treat them as read-only.
type Policy struct {
	Version int      `json:"version"`
	Default Decision `json:"default"`
	Rules   []*Rule  `json:"rules"`
	// Approvers are verifier keys. A rule refers to one by the name in it.
	Approvers []string `json:"approvers,omitempty"`
	// ApprovalSeconds is how long an action waits, and an approval lasts.
	ApprovalSeconds int64  `json:"approval_seconds"`
	MaxDenials      int64  `json:"max_denials"`
	Hidden          Hidden `json:"hidden,omitzero"`
	// BoundsTools applies the default to proposed calls and hosted tools too, as a mandate does.
	BoundsTools bool `json:"-"`

	patterns []*regexp.Regexp
	v1       bool // whether the /1 rules read it
}

// Hidden lists what is committed to but kept out of the bundle.
type Hidden struct {
	Fields   []string `json:"fields,omitempty"`   // keys in JSON, forms and queries
	Headers  []string `json:"headers,omitempty"`  // besides the usual credentials
	Patterns []string `json:"patterns,omitempty"` // RE2, for values in free text
}

// A Rule matches an action when all of its conditions hold.
type Rule struct {
	Name      string   `json:"name"`
	Action    Type     `json:"action"`
	Hosts     []string `json:"hosts,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	Methods   []string `json:"methods,omitempty"`
	Paths     []string `json:"paths,omitempty"`
	Tools     []string `json:"tools,omitempty"`
	When      string   `json:"when,omitempty"`
	Decision  Decision `json:"decision"`

	// An action that would pass one of these limits is denied.
	MaxCalls int64 `json:"max_calls,omitzero"`
	// MaxTokens is a budget for the model's input and output tokens together.
	MaxTokens int64  `json:"max_tokens,omitzero"`
	Rate      *Rate  `json:"rate,omitempty"`
	Total     *Total `json:"total,omitempty"`
	Once      string `json:"once,omitempty"`

	// An ask needs this many grants from these approvers (all, if empty).
	Approvals int64    `json:"approvals,omitzero"`
	Approvers []string `json:"approvers,omitempty"`

	hosts             []hostPattern
	addresses         []netip.Prefix
	when, total, once *expr.Program
	quorum            Quorum
	policy            *Policy
	readsText         bool
}

// A Rate allows Calls in any window of Seconds.
type Rate struct {
	Calls   int64 `json:"calls"`
	Seconds int64 `json:"seconds"`
}

// A Total bounds the sum of an integer expression over a run.
type Total struct {
	Of  string `json:"of"`
	Max int64  `json:"max"`
}

// A Quorum is met by grants from Need of its Keys.
type Quorum struct {
	Rule string   `json:"rule"`
	Need int      `json:"need"`
	Keys []string `json:"keys"`
}

// Freeze returns the policy as the JSON that a run commits to. Unlike the
// YAML that it came from, that has one reading.
func (p *Policy) Freeze() []byte {
	data, err := json.Marshal(p)
	if err != nil {
		panic(err) // Check has seen only valid UTF-8
	}
	return data
}

// Thaw reads what [Policy.Freeze] wrote.
func Thaw(data []byte) (*Policy, error) { return thaw(data, false) }

// ThawV1 is [Thaw] under the /1 rules, which have no exec and no max_tokens.
func ThawV1(data []byte) (*Policy, error) { return thaw(data, true) }

func thaw(data []byte, v1 bool) (*Policy, error) {
	p := &Policy{v1: v1}
	if len(data) > 2*MaxFile {
		return nil, fmt.Errorf("a frozen policy has at most %d bytes", 2*MaxFile)
	}
	if err := record.DecodeJSON(data, p); err != nil {
		return nil, err
	}
	return p, p.Check()
}

// ApprovalTimeout is how long after its request an action may still be approved and sent.
func (p *Policy) ApprovalTimeout() time.Duration {
	return time.Duration(p.ApprovalSeconds) * time.Second
}

// ReadsText reports whether a rule could keep a reply's text from the agent.
func (p *Policy) ReadsText() bool {
	return slices.ContainsFunc(p.Rules, func(r *Rule) bool {
		return r.readsText && (r.Decision != Allow || r.when != nil || r.limited())
	})
}

// HidesContent reports whether the policy hides anything inside bodies.
func (p *Policy) HidesContent() bool { return len(p.Hidden.Fields)+len(p.Hidden.Patterns) > 0 }

// ReadsAdvice reports whether any rule needs advice.
func (p *Policy) ReadsAdvice() bool { return slices.ContainsFunc(p.Rules, (*Rule).advisory) }

// Has reports whether the policy has a rule for a kind of action.
func (p *Policy) Has(t Type) bool {
	return slices.ContainsFunc(p.Rules, func(r *Rule) bool { return r.Action == t })
}

func (r *Rule) limited() bool {
	return r.MaxCalls != 0 || r.MaxTokens != 0 || r.Rate != nil || r.Total != nil || r.Once != ""
}

func (r *Rule) advisory() bool { return r.when != nil && r.when.Reads("advice") }

// Warnings lists what is valid but probably not meant.
func (p *Policy) Warnings() []string {
	var warnings []string
	asks := p.Default == Ask || slices.ContainsFunc(p.Rules, func(r *Rule) bool { return r.Decision == Ask })
	if asks && len(p.Approvers) == 0 {
		warnings = append(warnings, "the policy asks for approvals but lists no approvers, so each such action "+
			"is refused: make a key with hoplog keygen and list it under approvers")
	}
	for _, r := range p.Rules {
		if r.Action == TypeHTTP && r.Decision != Deny && len(r.Hosts) == 0 && len(r.Addresses) > 0 {
			warnings = append(warnings, fmt.Sprintf("the rule %s has addresses but no hosts, so any name is "+
				"looked up, and a lookup can carry data out", r.Name))
		}
	}
	return warnings
}

// String puts the rule's conditions and limits on one line.
func (r *Rule) String() string {
	parts := []string{string(r.Action)}
	add := func(label string, values ...string) {
		if text := strings.Join(values, " or "); text != "" {
			parts = append(parts, label+text)
		}
	}
	add("", r.Tools...)
	add("", r.Methods...)
	add("to ", r.Hosts...)
	add("at ", r.Addresses...)
	add("path ", r.Paths...)
	add("when ", r.When)
	text := strings.Join(parts, " ")
	if r.MaxCalls > 0 {
		text += fmt.Sprintf("; at most %d calls", r.MaxCalls)
	}
	if r.MaxTokens > 0 {
		text += fmt.Sprintf("; at most %d tokens", r.MaxTokens)
	}
	if r.Rate != nil {
		text += fmt.Sprintf("; at most %d in %d seconds", r.Rate.Calls, r.Rate.Seconds)
	}
	if r.Total != nil {
		text += fmt.Sprintf("; %s adds up to at most %d", r.Total.Of, r.Total.Max)
	}
	if r.Once != "" {
		text += "; once for each " + r.Once
	}
	return text
}
