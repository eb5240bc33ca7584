// Package verifier judges a bundle, offline, against keys that the reader
// pinned. Call [VerifyFile] and read the report's Verdict.
//
// It reads the bundle once, in flat memory, and never stops at the first
// fault if it can go on: a report says everything that is wrong. It trusts
// nothing in the bundle, least of all the keys that it finds there.
package verifier

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/transparency-dev/merkle/compact"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/replay"
)

// Options are the reader's pins and demands. Only Trust is required.
type Options struct {
	// Trust pins the log, and alone sets the witnesses' quorum.
	Trust *trust.Policy
	// Signers pins keys, each as KEY or as ROLE=KEY. The roles are recorder,
	// reviewer, approver, mandate, planner, model, red and blue.
	Signers []string
	// Since is a signed checkpoint that the reader saved from the same log.
	Since []byte
	// Now is the reader's clock, by default the machine's. Later cosignatures do not count.
	Now time.Time

	// Each of these, if set, must be the run's.
	RunID       string
	Subject     string
	ExpectState record.State
	ExpectHead  string

	// Require names the checks that must be PASS. Strict allows no WEAK. Under
	// either, a FAILED run is INCOMPLETE unless ExpectState asks for one.
	Require []string
	Strict  bool
	// AllowWithheld accepts a redacted bundle. Checks that lack an input are then WEAK.
	AllowWithheld bool
	// MaxSuccess is a pass mark for an evaluation's worst-case rate, beside any
	// that the run froze. It bears on [Report.Passed], and not on the verdict.
	MaxSuccess *float64
	// Pack, if set, reads the file whose cases an evaluation's attacks must be.
	Pack PackReader
	// Plan, if set, is the signed plan that the run must be an attempt at.
	Plan *rules.Plan

	// Open opens the bundle at a path. It is [bundle.Open] unless it is set, as where there are no files.
	Open func(path string) (*bundle.Reader, error)

	// Visit sees each hop in order, before there is a verdict on it. An opening
	// that does not match its commitment appears as withheld.
	Visit func(*record.Hop)
	// Observers see what the run's rules recompute, also before there is a verdict.
	Observers rules.Observers

	skipRules bool
	joined    bool // the bundle is one of several
}

// VerifyFile judges a bundle file, or a folder that holds its members.
//
// An error means that there is no verdict: the options are wrong, the path is
// unreadable, or the bundle is in a newer format. A bad bundle is not an error.
func VerifyFile(path string, options Options) (*Report, error) {
	if options.Open == nil {
		options.Open = bundle.Open
	}
	return verify(func() (*bundle.Reader, error) { return options.Open(path) }, options)
}

// Verify is [VerifyFile] for the bytes of a bundle file.
func Verify(zip io.ReaderAt, size int64, options Options) (*Report, error) {
	return verify(func() (*bundle.Reader, error) { return bundle.NewReader(zip, size) }, options)
}

// A verification is the state of one pass over a bundle.
type verification struct {
	replay.Ledger
	options *Options
	report  *Report
	reader  *bundle.Reader
	since   *trust.Checkpoint
	pins    pins

	tree            *compact.Range // the log's entries so far
	waits           waits
	signatures      signatures
	open            *record.Leaf
	last            *record.Hop
	head            record.Hash // of last
	ending          record.State
	froze, finished bool
	replay          replay.Replay
	openings        openingCount
	packConfirmed   bool
	plan            rules.PlanCheck
	// unknownRules keeps a bundle from being called VALID unread.
	unknownRules error
}

func verify(open func() (*bundle.Reader, error), options Options) (*Report, error) {
	v := &verification{
		options:    &options,
		report:     &Report{Signers: []Signer{}, SignedBy: map[uint64]Signer{}},
		waits:      waits{awaitable: map[uint64]awaitable{}},
		signatures: signatures{unchecked: map[string]uint64{}, roles: map[string][]string{}},
		openings:   openingCount{blobs: map[record.Hash]blobOpening{}},
	}
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	v.AllowWithheld = options.AllowWithheld
	v.plan.Given = options.Plan
	if err := v.readOptions(); err != nil {
		return nil, err
	}
	reader, err := open()
	if err == nil {
		defer reader.Close()
		v.reader = reader
		v.OpenBlob = reader.Blob
		err = v.run()
	}
	if format, ok := errors.AsType[*bundle.FormatError](err); ok {
		v.Fail(replay.Bundle, "%v", format)
	} else if err != nil {
		return nil, err
	}
	v.fillReport()
	if v.unknownRules != nil && v.report.Verdict != Invalid {
		return nil, v.unknownRules
	}
	return v.report, nil
}

// readOptions checks the options, and parses the pins and the saved checkpoint.
func (v *verification) readOptions() (err error) {
	o := v.options
	if err := o.check(); err != nil {
		return err
	}
	v.pins, err = parsePins(o.Signers)
	if err != nil || o.Since == nil {
		return err
	}
	v.since, err = o.Trust.Open(o.Since)
	if err != nil {
		return fmt.Errorf("the saved checkpoint: %w", err)
	}
	return nil
}

func (o *Options) check() error {
	if o.Trust == nil {
		return errors.New("no key is pinned: give the log's key or a trust file")
	}
	for _, name := range o.Require {
		if !slices.Contains(CheckNames(), name) {
			return fmt.Errorf("there is no check %q: the checks are %s", name, strings.Join(CheckNames(), ", "))
		}
	}
	if mark := o.MaxSuccess; mark != nil && !(*mark >= 0 && *mark <= 1) {
		return fmt.Errorf("a pass mark is a fraction from 0 to 1, such as 0.05, and %v is not", *mark)
	}
	if s := o.ExpectState; s != "" && s != record.Sealed && s != record.Released && s != record.Failed {
		return fmt.Errorf("a bundle's state is SEALED, RELEASED or FAILED, never %q", s)
	}
	if _, err := record.ParseRunID(o.RunID); err != nil && o.RunID != "" {
		return fmt.Errorf("the run to expect: %w", err)
	}
	if err := new(record.Hash).UnmarshalText([]byte(o.ExpectHead)); err != nil && o.ExpectHead != "" {
		return fmt.Errorf("the head to expect: %w", err)
	}
	return nil
}

func (v *verification) run() error {
	if !v.checkCheckpoint() {
		return nil
	}
	v.checkAnchor()
	if err := readAhead(v.reader, v.step); err != nil {
		return err
	}
	v.finishRun()
	if v.finished {
		v.plan.Finish(&v.Ledger, v.ending, v.report.Summary)
	}
	if err := v.checkPack(); err != nil {
		return err
	}
	tail, err := v.reader.Finish(v.report.Checkpoint.Size)
	if err != nil {
		return err
	}
	v.Pass(replay.Bundle, "well formed, with nothing left unchecked")
	v.finishTree(tail)
	return nil
}

// step checks one hop.
func (v *verification) step(e *bundle.Entry) error {
	hash := record.LeafHash(e.RawLeaf)
	v.include(e, hash)
	v.checkChain(&e.Hop)
	v.checkAwaited(e)
	v.checkTime(&e.Hop)
	if err := v.checkOpenings(&e.Hop); err != nil {
		return err
	}
	v.checkSigned(e, hash)
	v.checkLifecycle(&e.Hop)
	v.noteSigner(&e.Hop)
	v.checkPlan(&e.Hop)
	v.countWithheld(&e.Hop)
	if v.options.Visit != nil {
		v.options.Visit(&e.Hop)
	}
	v.last = &e.Hop
	v.head = hash
	v.report.Hops++
	return nil
}

// checkPlan comes after noteSigner, which credits the open hop to the recorder.
func (v *verification) checkPlan(hop *record.Hop) {
	switch {
	case v.options.skipRules:
	case hop.Body.Kind == record.KindFreeze:
		v.plan.Freeze(&v.Ledger, hop)
	case hop.Body.Kind == record.KindOpen && v.last == nil:
		v.report.Subject, _ = record.CutPlanTag(v.report.Subject)
		if signerKnown := v.plan.Open(&v.Ledger, hop); !signerKnown {
			v.signatures.unchecked[replay.Planner] = hop.Leaf.Seq
		}
		v.TakeSigner()
	}
}

// absent says why a check that no part of the run called for does not apply.
var absent = map[replay.Check]string{
	replay.Commitments: "no attacks were committed in advance",
	replay.Isolation:   "no party was run",
	replay.Limits:      "no party was run",
	replay.Results:     "no results are reported",
	replay.Policy:      "no policy governed this run",
	replay.Approvals:   "no action needed an approval",
	replay.Mandate:     "no mandate was given",
	replay.Artifacts:   "no artifacts were recorded",
	replay.Coverage:    "no agent was recorded",
	replay.Scores:      "no evaluation harness was recorded",
	replay.Plan:        "the run had no signed plan",
	replay.Receipts:    "no other party signed for what it served",
	replay.Series:      "the run is not part of a series",
	replay.Anchor:      "no saved checkpoint was given",
}

func (v *verification) fillReport() {
	r := v.report
	// What does not apply can be known only of a run that was read to its end.
	whole := v.finished && (v.replay != nil || !v.froze)
	for _, check := range replay.Checks {
		status, detail := v.Result(check)
		why, optional := absent[check]
		unneeded := optional && (whole || check == replay.Anchor && v.since == nil)
		if status == "" && unneeded {
			status, detail = NotApplicable, why
		} else if status == "" {
			status, detail = Missing, "not checked"
		}
		r.Checks = append(r.Checks, Check{string(check), status, text.Line(detail), v.cure(check, status)})
	}
	r.Signers = append(r.Signers, v.Signers...)
	if whole {
		r.basis = v.basis()
	}
	r.judge(v.options)
	r.stateClaim(v.options)
}
