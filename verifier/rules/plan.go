package rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// MaxPlanSize bounds a signed plan, in bytes.
const MaxPlanSize = 256 << 10

// PlanTerms are what a planner signs.
type PlanTerms struct {
	Version int    `json:"version"`
	Signer  string `json:"signer"`
	// Nonce makes each plan another, so that no run can have been opened under it before it was signed.
	Nonce    record.Nonce `json:"nonce"`
	Attempts int          `json:"attempts"`
	Test     Test         `json:"test"`
}

// A Plan says, before any run, what will count. Its signature has been checked. Anyone
// can make a key, so whether the signer is the right one is for the reviewer to pin.
//
// It is written as two lines: the terms as JSON, then the base64 of a signature over that JSON.
type Plan struct {
	PlanTerms
	// Signed is the plan as it was written.
	Signed []byte
	// Tag names it in the log.
	Tag record.PlanTag
}

// planScope has no origin: a plan that is for one log says so in its terms.
var planScope = record.Scope{Purpose: "plan"}

// SignPlan checks and signs the terms, which must have a fresh nonce.
func SignPlan(t PlanTerms, signer record.Signer) (*Plan, error) {
	t.Version = 1
	t.Signer = signer.VKey()
	line, err := json.Marshal(t, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	signature, err := record.Sign(signer, planScope, line)
	if err != nil {
		return nil, err
	}
	return ParsePlan(encodePlan(line, signature))
}

func encodePlan(line, signature []byte) []byte {
	return fmt.Appendf(nil, "%s\n%s\n", line, base64.StdEncoding.EncodeToString(signature))
}

// LoadPlan reads a plan from a file.
func LoadPlan(path string) (*Plan, error) {
	data, err := text.ReadBytes(path, MaxPlanSize)
	if err != nil {
		return nil, err
	}
	plan, err := ParsePlan(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, nil
}

// ParsePlan reads a plan and checks its signature.
func ParsePlan(data []byte) (*Plan, error) {
	if len(data) > MaxPlanSize {
		return nil, fmt.Errorf("a plan has at most %d bytes", MaxPlanSize)
	}
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(line, &head) == nil && head.Version > 1 {
		return nil, fmt.Errorf("the plan is %w", record.ErrNewerFormat)
	}
	signature, _ := base64.StdEncoding.DecodeString(string(rest))
	if head.Version != 1 || !bytes.Equal(encodePlan(line, signature), data) {
		return nil, errors.New("not a plan as hoplog plan wrote it: it is signed, so copy it unchanged, " +
			"with the same encoding and line endings")
	}
	p := &Plan{Signed: bytes.Clone(data)}
	if err := record.DecodeJSON(line, &p.PlanTerms); err != nil {
		return nil, fmt.Errorf("the plan's terms are malformed: %w", err)
	}
	if err := record.Verify(p.Signer, planScope, line, signature); err != nil {
		return nil, fmt.Errorf("the plan was changed after it was signed: %w", err)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(line)
	p.Tag = record.PlanTag{ID: hex.EncodeToString(sum[:16]), Attempts: p.Attempts}
	return p, nil
}

func (t *PlanTerms) check() error {
	switch {
	case t.Attempts < 1 || t.Attempts > record.MaxAttempts:
		return fmt.Errorf("a plan allows 1 to %d attempts", record.MaxAttempts)
	case t.Nonce == record.Nonce{}:
		return errors.New("the plan has no nonce")
	}
	return t.Test.checkPlanned()
}

// Hold returns an error that names each fixed part in which a run's test differs.
func (p *Plan) Hold(run Test) error {
	if run.Kind != p.Test.Kind {
		return fmt.Errorf("the plan is for a run of the kind %s, and this one is %.40q", p.Test.Kind, run.Kind)
	}
	var differences []error
	actual := run.Parts()
	for i, part := range p.Test.Parts() {
		if part.Value != "" && part.Value != actual[i].Value {
			differences = append(differences, fmt.Errorf("the plan has the %s %s, and the run %s",
				part.Name, text.Short(part.Value, 300), text.Short(actual[i].shown(), 300)))
		}
	}
	return errors.Join(differences...)
}
