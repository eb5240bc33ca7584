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

	// Totals are of the whole log, whichever runs are listed.
	Totals Totals `json:"totals"`

	Subject string `json:"subject,omitempty"` // if Runs holds only those under one
	Runs    []Run  `json:"runs"`              // in the order in which they were opened
	// LookAlikes are the sets of subjects that a reader could take for one. With
	// a Subject, only its set is there, and NearMatches has the runs under the others.
	LookAlikes  [][]string `json:"look_alike_subjects"`
	NearMatches []Run      `json:"near_matches"`
	// Plans are all that the log's runs are under, whichever runs are listed.
	Plans []Plan `json:"plans"`

	// The verdict rests on Faults. When a bundle is audited, OtherFaults has
	// those in the runs of other recorders, or of other plans, which say nothing about that bundle.
	Faults      []Fault  `json:"faults"`
	OtherFaults []Fault  `json:"other_faults"`
	Attempt     *Attempt `json:"attempt,omitzero"`
}

// Totals count what a log holds.
type Totals struct {
	Runs      int `json:"runs"`
	Recorders int `json:"recorders"`
	Subjects  int `json:"subjects"`
}

// An Attempt places one run among the others.
type Attempt struct {
	Run Run `json:"run"`
	// Number counts from 1 among the Of runs under the same subject.
	Number int `json:"number"`
	Of     int `json:"of"`
	// Of those runs, ByRecorder are by the same recorder, and NeverFroze never froze.
	ByRecorder int `json:"by_recorder"`
	NeverFroze int `json:"never_froze"`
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
		sameRecorder := run.Recorder == a.Run.Recorder
		if run.Subject != a.Run.Subject {
			if sameRecorder {
				a.Elsewhere = append(a.Elsewhere, run)
			}
			continue
		}
		a.Of++
		if j == i {
			a.Number = a.Of
		}
		if sameRecorder {
			a.ByRecorder++
		}
		if run.NeverFroze {
			a.NeverFroze++
		}
	}
	return a
}

// setApartOthersFaults moves the faults that are known to be in another
// recorder's leaves. Any recorder can cause those at will, so they must not
// spoil the audit of this one's bundle.
func (r *Report) setApartOthersFaults(recorder string) {
	id := record.NewKeyID(recorder).String()
	var own []Fault
	for _, f := range r.Faults {
		if f.RecorderID == "" || f.RecorderID == id {
			own = append(own, f)
		} else {
			r.OtherFaults = append(r.OtherFaults, f)
		}
	}
	r.Faults = own
}

// countRuns fills in the totals and the look-alike subjects.
func (r *Report) countRuns() {
	var subjects []string
	seen := map[string]bool{}
	recorders := map[string]bool{}
	for _, run := range r.Runs {
		recorders[run.Recorder] = true
		if !seen[run.Subject] {
			seen[run.Subject] = true
			subjects = append(subjects, run.Subject)
		}
	}
	r.Totals = Totals{Runs: len(r.Runs), Recorders: len(recorders), Subjects: len(subjects)}
	r.LookAlikes = lookAlikes(subjects)
}

func (r *Report) conclude() *Report {
	conclusive := func(f Fault) bool { return f.Kind != Missing && f.Kind != NoQuorum && f.Kind != Behind }
	switch {
	case slices.ContainsFunc(r.Faults, conclusive):
		r.Verdict = Invalid
	case len(r.Faults) > 0:
		r.Verdict = Incomplete
	default:
		r.Verdict = Valid
	}
	return r
}

// Under returns the report with only the runs of this subject, its near matches, and every fault.
func (r Report) Under(subject string) *Report {
	all := r.Runs
	r.Subject = subject
	r.Runs = nil
	r.LookAlikes = nil
	wanted := shape(subject)
	set := []string{subject}
	near := map[string]bool{}
	for _, run := range all {
		if run.Subject == subject {
			r.Runs = append(r.Runs, run)
			continue
		}
		if _, known := near[run.Subject]; !known {
			near[run.Subject] = shape(run.Subject) == wanted
			if near[run.Subject] {
				set = append(set, run.Subject)
			}
		}
		if near[run.Subject] {
			r.NearMatches = append(r.NearMatches, run)
		}
	}
	if len(set) > 1 {
		r.LookAlikes = [][]string{set}
	}
	return &r
}

// Since returns the report with only the runs and the faults that are new or
// have changed since an earlier one.
func (r Report) Since(earlier *Report) *Report {
	known := map[Fault]bool{}
	for _, f := range slices.Concat(earlier.Faults, earlier.OtherFaults) {
		known[f] = true
	}
	isKnown := func(f Fault) bool { return known[f] }
	r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.Last < earlier.Size })
	unchanged := func(p Plan) bool { return p.Runs[len(p.Runs)-1].First < earlier.Size }
	r.Plans = slices.DeleteFunc(slices.Clone(r.Plans), unchanged)
	r.Faults = slices.DeleteFunc(slices.Clone(r.Faults), isKnown)
	r.OtherFaults = slices.DeleteFunc(slices.Clone(r.OtherFaults), isKnown)
	return &r
}
