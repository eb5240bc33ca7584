package verifier

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/replay"
)

// A Verdict sums up the checks.
type Verdict string

const (
	Valid      Verdict = "VALID"      // no check failed, and no evidence is missing
	Invalid    Verdict = "INVALID"    // a check is FAIL
	Incomplete Verdict = "INCOMPLETE" // a check is MISSING, or is less than the reader requires
)

// A Status is what became of one check.
type Status = replay.Status

const (
	Pass          = replay.Pass          // checked, and it holds
	Fail          = replay.Fail          // the evidence contradicts itself or the pins
	Missing       = replay.Missing       // evidence that should be there is not
	Weak          = replay.Weak          // the run honestly records a weaker guarantee
	NotApplicable = replay.NotApplicable // this kind of run has no such thing
)

// A Check is one line of a report. Detail may quote the bundle, with
// invisible characters escaped.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Cure says what would make a WEAK check pass.
	Cure string `json:"cure,omitzero"`
}

// A Report is the verifier's judgement. Unless Verdict is [Valid], the fields
// that describe the run are only what the bundle claims.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Claim is nil if the bundle is INVALID, or could not be read to its end.
	Claim  *Claim       `json:"claim,omitzero"`
	Run    string       `json:"run"`
	State  record.State `json:"state"`
	Hops   uint64       `json:"hops"` // the open, terminal and release hops included
	Checks []Check      `json:"checks"`
	// Unmet says which of Options.Require and Options.Strict the checks fall short of.
	Unmet []string `json:"unmet,omitempty"`

	Subject string    `json:"subject"`
	Rules   string    `json:"rules"`
	Opened  time.Time `json:"opened,omitzero"`  // by the recorder's clock
	Reason  string    `json:"reason,omitempty"` // why a FAILED run failed, in the recorder's words
	// Head is the hash of the terminal leaf, which fixes every hop before it.
	Head    string   `json:"head"`
	Origin  string   `json:"origin"`
	Signers []Signer `json:"signers"`
	// Withheld counts the missing openings by hop kind and content, as in "attack/prompt".
	Withheld map[string]uint64 `json:"withheld,omitempty"`
	// Place says where the run stands in a series, if it is part of one.
	Place *rules.Place `json:"place,omitzero"`
	// Parts are the reports on several bundles that were verified as one result,
	// in their order. The fields that describe one run are then the last part's.
	Parts []*Report `json:"parts,omitempty"`
	// Path is the file of one such part.
	Path string `json:"path,omitzero"`

	// SignedBy holds the signatures that were checked and hold, by hop.
	SignedBy map[uint64]Signer `json:"-"`
	// Solo says that one person played every role, or may have if SettingWithheld.
	Solo, SettingWithheld bool `json:"-"`
	// Checkpoint is the bundle's last, if a pinned log signed it.
	Checkpoint *trust.Checkpoint `json:"-"`
	// Terminal is the encoded terminal leaf, for [record.NewRelease].
	Terminal []byte `json:"-"`
	// Summary is what the run's rules recomputed.
	Summary rules.Summary `json:"-"`
	// Member is set if the run is part of a series.
	Member *rules.Member `json:"-"`

	basis *basis
}

// NotProven is what even a VALID verdict leaves open.
const NotProven = "VALID does not prove that the recorder told the truth while recording, that nothing ran " +
	"unlogged or in another log, what stood behind a model's URL, that an unreleased run was never released, " +
	"or which person held a key. To count the other attempts at this subject, audit the log."

// CheckNames returns the name of every check, in the order of a report.
func CheckNames() []string {
	names := make([]string, len(replay.Checks))
	for i, check := range replay.Checks {
		names[i] = string(check)
	}
	return names
}

// Check returns the check with this name.
func (r *Report) Check(name string) Check {
	if i := slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name }); i >= 0 {
		return r.Checks[i]
	}
	return Check{}
}

// Passed reports whether the verdict is VALID and the result meets each pass mark.
func (r *Report) Passed() bool {
	return r.Verdict == Valid && (r.Claim == nil || r.Claim.Shortfall == "")
}

// Why returns the reason for a verdict other than VALID, in one line.
func (r *Report) Why() string {
	for _, status := range []Status{Fail, Missing} {
		for _, c := range r.Checks {
			if c.Status == status {
				return c.Name + ": " + c.Detail
			}
		}
	}
	return strings.Join(r.Unmet, "; ")
}

func (r *Report) judge(options *Options) {
	has := func(status Status) bool {
		return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == status })
	}
	for _, c := range r.Checks {
		if c.Status != Pass && slices.Contains(options.Require, c.Name) {
			r.Unmet = append(r.Unmet, fmt.Sprintf("%s is %s, and PASS is required", c.Name, c.Status))
		} else if c.Status == Weak && options.Strict {
			r.Unmet = append(r.Unmet, fmt.Sprintf("%s is WEAK, which a strict check does not allow", c.Name))
		}
	}
	demanding := options.Strict || len(options.Require) > 0
	if demanding && r.State == record.Failed && options.ExpectState != record.Failed {
		r.Unmet = append(r.Unmet, "the run FAILED, so what it found is not final: --expect-state FAILED accepts that")
	}
	switch {
	case has(Fail):
		r.Verdict = Invalid
	case has(Missing) || len(r.Unmet) > 0:
		r.Verdict = Incomplete
	default:
		r.Verdict = Valid
	}
}
