package audit

import (
	"slices"
	"time"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/record"
)

type (
	// A Run is one attempt, with its subject, recorder and state.
	Run = ledger.Run
	// A Fault is something wrong with the log or with a run in it.
	Fault = ledger.Fault
)

// Unfinished is the state of a run with no terminal leaf. It is not a fault.
const Unfinished = ledger.Unfinished

// The kinds of fault in the log as a whole. docs/audit.md lists those of runs too.
const (
	BadCheckpoint ledger.Kind = "checkpoint" // malformed, or not signed by a pinned log
	Shrank        ledger.Kind = "shrank"
	SplitView     ledger.Kind = "split-view" // two signed checkpoints of different trees
	Corrupt       ledger.Kind = "corrupt"
	Missing       ledger.Kind = "missing"
	NoQuorum      ledger.Kind = "quorum"
	Behind        ledger.Kind = "behind" // the log ends before the bundle's checkpoint
)

// The verdicts, as in hoplog verify.
const (
	Valid      = "VALID"
	Incomplete = "INCOMPLETE"
	Invalid    = "INVALID"
)

// A Report is what a log held at one checkpoint.
type Report struct {
	Verdict string      `json:"verdict"`
	Origin  string      `json:"origin"`
	Size    uint64      `json:"size"`
	Root    record.Hash `json:"root"`
	// Witnesses are the pinned ones that cosigned. CosignedAt is when their
	// quorum still saw this as the newest tree, and zero without one.
	Witnesses   []string  `json:"witnesses"`
	CosignedAt  time.Time `json:"cosigned_at,omitzero"`
	Independent bool      `json:"independent"`
	// Resumed is how many entries an earlier audit had read already.
	Resumed uint64 `json:"resumed"`
	// Refused says that the tree itself did not hold up, so no run is listed.
	Refused bool `json:"refused"`

	Subject string   `json:"subject,omitempty"` // if Runs holds only those under one
	Runs    []Run    `json:"runs"`              // in the order in which they were opened
	Faults  []Fault  `json:"faults"`
	Attempt *Attempt `json:"attempt,omitzero"`
}

// An Attempt places one run among the others.
type Attempt struct {
	Run Run `json:"run"`
	// Number counts from 1 among the Of runs under the same subject.
	Number int `json:"number"`
	Of     int `json:"of"`
	// ByRecorder is how many of those Of are by the same recorder.
	ByRecorder int `json:"by_recorder"`
	// Elsewhere are that recorder's runs under other subjects.
	Elsewhere []Run `json:"other_subjects"`
}

func (r *Report) place(id record.RunID) *Attempt {
	i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.ID == id })
	if i < 0 {
		return nil
	}
	a := &Attempt{Run: r.Runs[i]}
	for j, run := range r.Runs {
		switch same := run.Recorder == a.Run.Recorder; {
		case run.Subject == a.Run.Subject:
			if a.Of++; j == i {
				a.Number = a.Of
			}
			if same {
				a.ByRecorder++
			}
		case same:
			a.Elsewhere = append(a.Elsewhere, run)
		}
	}
	return a
}

func (r *Report) conclude() *Report {
	r.Verdict = Valid
	for _, f := range r.Faults {
		if r.Verdict = Incomplete; f.Kind != Missing && f.Kind != NoQuorum && f.Kind != Behind {
			r.Verdict = Invalid
			break
		}
	}
	return r
}

// Under returns the report with only the runs of this subject, and every fault.
func (r Report) Under(subject string) *Report {
	r.Subject = subject
	r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.Subject != subject })
	return &r
}

// Since returns the report with only the runs and the faults that are new or
// have changed since an earlier one.
func (r Report) Since(earlier *Report) *Report {
	known := map[Fault]bool{}
	for _, f := range earlier.Faults {
		known[f] = true
	}
	r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.Last < earlier.Size })
	r.Faults = slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return known[f] })
	return &r
}
