package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
)

// A Check is the stable name of one thing that the verifier checks.
type Check string

const (
	Bundle      Check = "bundle"
	Checkpoint  Check = "checkpoint"
	Witnesses   Check = "witnesses"
	Signers     Check = "signers"
	Inclusion   Check = "inclusion"
	Consistency Check = "consistency"
	Chain       Check = "chain"
	Terminal    Check = "terminal"
	Lifecycle   Check = "lifecycle"
	Commitments Check = "commitments"
	Disclosure  Check = "disclosure"
	Isolation   Check = "isolation"
	Limits      Check = "limits"
	Results     Check = "results"
	Policy      Check = "policy"
	Approvals   Check = "approvals"
	Mandate     Check = "mandate"
	Artifacts   Check = "artifacts"
	Coverage    Check = "coverage"
	Scores      Check = "scores"
	Plan        Check = "plan"
	Receipts    Check = "receipts"
	Series      Check = "series"
	Anchor      Check = "anchor"
)

// Checks lists every check, in the order of a report.
var Checks = []Check{
	Bundle, Checkpoint, Witnesses, Signers, Inclusion, Consistency, Chain, Terminal, Lifecycle, Commitments,
	Disclosure, Isolation, Limits, Results, Policy, Approvals, Mandate, Artifacts, Coverage, Scores, Plan,
	Receipts, Series, Anchor,
}

// A Status is what became of a check.
type Status string

const (
	NotApplicable Status = "NOT_APPLICABLE"
	Pass          Status = "PASS"
	Weak          Status = "WEAK"
	Missing       Status = "MISSING"
	Fail          Status = "FAIL"
)

var fromBestToWorst = []Status{"", NotApplicable, Pass, Weak, Missing, Fail}

// maxReasons is how many reasons a check spells out. It counts the rest.
const maxReasons = 3

// The roles in which a key can sign.
const (
	Recorder      = "recorder"
	Reviewer      = "reviewer"
	Approver      = "approver"
	MandateSigner = "mandate"
	Planner       = "planner"
	ModelHost     = "model"
	RedParty      = "red"
	BlueParty     = "blue"
)

// Roles lists every role.
var Roles = []string{Recorder, Reviewer, Approver, MandateSigner, Planner, ModelHost, RedParty, BlueParty}

// A Signer is a key that the bundle relies on. Finding it there is no pin.
type Signer struct {
	Role string `json:"role"`
	Key  string `json:"key"`
}

// A Ledger collects what the checks find. Each check keeps its worst status,
// so a later Pass never hides an earlier finding.
type Ledger struct {
	// The run, as its open leaf and the pinned checkpoint name it.
	Origin  string
	Run     record.RunID
	Subject string
	// Version is that of the rules that the run froze, and zero before the freeze.
	Version Version

	AllowWithheld bool
	// Redacted says that an earlier hop lacks an opening that its rules do not hide.
	Redacted bool
	// OpenBlob reads a blob whose commitment has been checked.
	OpenBlob func(commitment record.Hash) (io.ReadCloser, error)

	// Claim is for the replay to set, in Finish.
	Claim Claim

	Signers   []Signer
	signed    *Signer // of the hop now in Step
	findings  map[Check]*finding
	lacking   map[Check]bool
	sandboxes sandboxes
	receipts  receipts
	clock     clock
	hides     bool

	countersigners map[string]*countersigner // by role
}

type finding struct {
	status  Status
	reasons []string
	more    int
}

// Pass says that a check was made and holds.
func (l *Ledger) Pass(c Check, format string, args ...any) { l.Note(c, Pass, format, args...) }

// Weak says that the run honestly records a weaker guarantee.
func (l *Ledger) Weak(c Check, format string, args ...any) { l.Note(c, Weak, format, args...) }

// Missing says that evidence that should be there is not.
func (l *Ledger) Missing(c Check, format string, args ...any) { l.Note(c, Missing, format, args...) }

// Fail says that the evidence contradicts itself or the pins.
func (l *Ledger) Fail(c Check, format string, args ...any) { l.Note(c, Fail, format, args...) }

// Note records a finding of any status.
func (l *Ledger) Note(c Check, status Status, format string, args ...any) {
	f := l.findings[c]
	if f == nil {
		if l.findings == nil {
			l.findings = make(map[Check]*finding)
		}
		f = new(finding)
		l.findings[c] = f
	}
	if status != f.status {
		if slices.Index(fromBestToWorst, status) < slices.Index(fromBestToWorst, f.status) {
			return
		}
		*f = finding{status: status}
	}
	if len(f.reasons) == maxReasons {
		f.more++
	} else if reason := fmt.Sprintf(format, args...); !slices.Contains(f.reasons, reason) {
		f.reasons = append(f.reasons, reason)
	}
}

// Result returns a check's status and reasons. The status is empty if nothing was noted.
func (l *Ledger) Result(c Check) (Status, string) {
	f := l.findings[c]
	if f == nil {
		return "", ""
	}
	detail := strings.Join(f.reasons, "; ")
	if f.more > 0 {
		detail += fmt.Sprintf("; and %d more", f.more)
	}
	return f.status, detail
}

// Withheld says that a check lacks an input: WEAK if the reviewer allows that, else MISSING.
func (l *Ledger) Withheld(c Check, format string, args ...any) {
	if l.lacking == nil {
		l.lacking = make(map[Check]bool)
	}
	l.lacking[c] = true
	if l.AllowWithheld {
		l.Weak(c, format, args...)
	} else {
		l.Missing(c, format, args...)
	}
}

// LacksInput reports whether [Ledger.Withheld] was called for a check.
func (l *Ledger) LacksInput(c Check) bool { return l.lacking[c] }

// Holds reports whether err is nil, and otherwise charges it to a check: as
// [Ledger.Withheld] for a [record.WithheldError], and as FAIL for any other.
func (l *Ledger) Holds(c Check, err error) bool {
	if withheld, ok := errors.AsType[*record.WithheldError](err); ok {
		l.Withheld(c, "not checked in full: %v", withheld)
	} else if err != nil {
		l.Fail(c, "%v", err)
	}
	return err == nil
}

// Content returns inline content that a check needs, or charges its absence to that check.
func (l *Ledger) Content(c Check, hop *record.Hop, name string) ([]byte, bool) {
	data, err := hop.Content(name)
	return data, l.Holds(c, err)
}

// Decode is [Ledger.Content] for strict JSON.
func (l *Ledger) Decode(c Check, hop *record.Hop, name string, v any) bool {
	return l.Holds(c, hop.Decode(name, v))
}

// Signer lists a key whose signature, in the current hop, has been checked.
func (l *Ledger) Signer(role, vkey string) {
	signer := Signer{role, vkey}
	l.signed = &signer
	if !slices.Contains(l.Signers, signer) {
		l.Signers = append(l.Signers, signer)
	}
}

// TakeSigner returns the signer that was listed since the last time, or nil.
func (l *Ledger) TakeSigner() *Signer {
	signer := l.signed
	l.signed = nil
	return signer
}

// AllowHidden says that the run's rules account for the hidden fields of
// the hop now in [Replay.Step]. Otherwise they count as withheld.
func (l *Ledger) AllowHidden() { l.hides = true }

// TakeHidden reports whether AllowHidden was called since the last time.
func (l *Ledger) TakeHidden() bool {
	allowed := l.hides
	l.hides = false
	return allowed
}
