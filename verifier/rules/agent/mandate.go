package agentrules

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

// MaxMandateSize bounds a mandate, in bytes.
const MaxMandateSize = 256 << 10

// MandateTerms are the bounds. An empty list permits nothing; "*" permits any.
type MandateTerms struct {
	Version int           `json:"version"`
	Origin  string        `json:"origin"` // of the log that runs under it must use
	Signer  string        `json:"signer"`
	Actions []policy.Type `json:"actions"`
	Hosts   []string      `json:"hosts,omitempty"` // for http
	Tools   []string      `json:"tools,omitempty"` // for tool
	Budget  *Budget       `json:"budget,omitempty"`
	Expires time.Time     `json:"expires"`
}

// A Budget bounds the sum of an expression over calls of some tools, in all the runs of a home together.
type Budget struct {
	Tools []string `json:"tools"`
	Of    string   `json:"of"`
	Max   int64    `json:"max"`
	// EachRun gives every run the whole budget.
	EachRun bool `json:"each_run,omitzero"`
}

// A Mandate is the signed outer bounds of an agent's authority, which no policy
// may exceed. Its signature has been checked. Anyone can make a key, so whether
// the signer is the right one is for the reviewer to pin.
//
// It is written as two lines: the terms as JSON, then the base64 of a signature
// over that JSON. The signature's run id is zeros, since it comes before any run.
type Mandate struct {
	MandateTerms
	// Signed is the mandate as it was written.
	Signed []byte
	// Bounds is the terms but for the expiry, as a policy that allows or denies.
	Bounds *policy.Policy
}

func (t *MandateTerms) scope() record.Scope {
	return record.Scope{Purpose: "mandate", Origin: t.Origin}
}

// SignMandate checks and signs the terms.
func SignMandate(t MandateTerms, signer record.Signer) (*Mandate, error) {
	t.Version = 1
	t.Signer = signer.VKey()
	t.Expires = t.Expires.UTC().Truncate(time.Second)
	if _, err := t.bounds(); err != nil {
		return nil, err
	}
	line, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	signature, err := record.Sign(signer, t.scope(), line)
	if err != nil {
		return nil, err
	}
	return ParseMandate(encode(line, signature))
}

func encode(line, signature []byte) []byte {
	return fmt.Appendf(nil, "%s\n%s\n", line, base64.StdEncoding.EncodeToString(signature))
}

// LoadMandate reads a mandate from a file.
func LoadMandate(path string) (*Mandate, error) {
	data, err := text.ReadBytes(path, MaxMandateSize)
	if err != nil {
		return nil, err
	}
	m, err := ParseMandate(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ParseMandate reads a mandate and checks its signature.
func ParseMandate(data []byte) (*Mandate, error) {
	if len(data) > MaxMandateSize {
		return nil, fmt.Errorf("a mandate has at most %d bytes", MaxMandateSize)
	}
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	signature, _ := base64.StdEncoding.DecodeString(string(rest))
	m := &Mandate{Signed: bytes.Clone(data)}
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(line, &head) == nil && head.Version > 1 {
		return nil, fmt.Errorf("the mandate is %w", record.ErrNewerFormat)
	}
	err := record.DecodeJSON(line, &m.MandateTerms)
	if err != nil || m.Version != 1 || !bytes.Equal(encode(line, signature), data) {
		return nil, errors.New("not a mandate as hoplog mandate wrote it: it is signed, so copy it " +
			"unchanged, with the same encoding and line endings")
	}
	if err := record.Verify(m.Signer, m.scope(), line, signature); err != nil {
		return nil, fmt.Errorf("the mandate was changed after it was signed: %w", err)
	}
	m.Bounds, err = m.bounds()
	return m, err
}

func (t *MandateTerms) bounds() (*policy.Policy, error) {
	switch {
	case t.Origin == "" || strings.Contains(t.Origin, "\n"):
		return nil, errors.New("a mandate names the origin of one log")
	case len(t.Actions) == 0 || t.Expires.IsZero():
		return nil, errors.New("a mandate needs an expiry and at least one kind of action")
	case slices.Contains(t.Actions, policy.TypeHTTP) != (len(t.Hosts) > 0):
		return nil, errors.New(`the action http and a list of hosts go together ("*" is any host)`)
	case slices.Contains(t.Actions, policy.TypeTool) != (len(t.Tools) > 0):
		return nil, errors.New(`the action tool and a list of tools go together ("*" is any tool)`)
	}
	var rules []*policy.Rule
	for _, action := range t.Actions {
		rule := &policy.Rule{Name: string(action), Action: action, Decision: policy.Allow}
		switch action {
		case policy.TypeHTTP:
			// Which addresses are safe is the policy's business.
			rule.Addresses = []string{"0.0.0.0/0", "::/0"}
			rule.Hosts = t.Hosts
		case policy.TypeTool:
			rule.Tools = t.Tools
		}
		rules = append(rules, rule)
	}
	if b := t.Budget; b != nil {
		foreign := func(tool string) bool {
			return !slices.Contains(t.Tools, tool) && !slices.Contains(t.Tools,
				"*")
		}
		if len(b.Tools) == 0 || slices.ContainsFunc(b.Tools, foreign) {
			return nil, errors.New("a budget counts calls of tools that the mandate lists")
		}
		rules = append(rules, &policy.Rule{
			Name: "budget", Action: policy.TypeTool, Tools: b.Tools, Decision: policy.Allow,
			Total: &policy.Total{Of: b.Of, Max: b.Max},
		})
	}
	bounds, err := policy.New(policy.Deny, rules...)
	bounds.BoundsTools = true
	return bounds, err
}

// SharesBudget reports whether the mandate has a budget that all the runs of a home spend together.
func (m *Mandate) SharesBudget() bool { return m != nil && m.Budget != nil && !m.Budget.EachRun }

// InForce returns an error once the mandate has expired.
func (m *Mandate) InForce(now time.Time) error {
	if !now.Before(m.Expires) {
		return fmt.Errorf("the mandate expired at %s", m.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

// String sums the terms up in one line.
func (t MandateTerms) String() string {
	var parts []string
	for _, action := range t.Actions {
		switch action {
		case policy.TypeHTTP:
			parts = append(parts, "http to "+strings.Join(t.Hosts, ", "))
		case policy.TypeTool:
			parts = append(parts, "the tools "+strings.Join(t.Tools, ", "))
		default:
			parts = append(parts, string(action))
		}
	}
	if b := t.Budget; b != nil {
		span := "in all runs together"
		if b.EachRun {
			span = "for each run"
		}
		parts = append(parts, fmt.Sprintf("%s of %s up to %d %s", b.Of, strings.Join(b.Tools, ", "), b.Max, span))
	}
	return strings.Join(append(parts, "until "+t.Expires.UTC().Format(time.RFC3339)), "; ")
}
