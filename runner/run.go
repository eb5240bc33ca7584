package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
)

// maxReason bounds the recorded reason for a failure, in bytes.
const maxReason = 4 << 10

// A StateError refuses a step that the run's state does not allow.
type StateError struct {
	Step  string
	State record.State
}

func (e *StateError) Error() string {
	return fmt.Sprintf("cannot %s a run that is %s", e.Step, e.State)
}

// A Run is a journal with its lifecycle. Add hops through the journal while
// the run is RUNNING, and close it when done.
//
// A step that waits for the log is on disk before it waits. If the wait fails,
// call the same step again to go on waiting.
type Run struct {
	*journal.Journal
	recorder *Recorder

	mu       sync.Mutex
	summary  Summary
	reviewer string // the one key that may release the run; empty if its open hop names none
	frozenAt uint64 // the sequence number of the freeze
}

// Open creates a run whose steps separate parties will take. It is CREATED,
// and in a checkpoint, when Open returns. While it waits for its start it
// survives a restart: see [Recorder.Resume].
func (r *Recorder) Open(ctx context.Context, subject string, content ...journal.Content) (*Run, error) {
	return r.open(ctx, subject, false, content)
}

func (r *Recorder) open(ctx context.Context, subject string, solo bool, content []journal.Content) (*Run, error) {
	setting := journal.JSON(record.ContentSetting, record.Setting{Solo: solo, EmbeddedLog: r.embedded != nil})
	subject, plan, err := r.underPlan(subject)
	if err != nil {
		return nil, fmt.Errorf("no run was started: %w", err)
	}
	j, err := r.create(ctx, subject, slices.Concat([]journal.Content{setting}, plan, content))
	if errors.Is(err, trust.ErrUnpinned) {
		err = fmt.Errorf("%w; get that log's trust file from its operator, and pass it with --trust", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no run was started: %w", err)
	}
	run := &Run{Journal: j, recorder: r}
	err = journal.Read(j.Dir(), run.note)
	if err == nil && r.url != "" {
		err = r.Home.RememberLog(home.LogChoice{URL: r.url, TrustFile: r.TrustFile}, r.Trust)
	}
	if err == nil {
		err = run.checkClock(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, run.Fail(ctx, err.Error()), run.Close())
	}
	return run, nil
}

// create logs nothing until the log and its witnesses answer, since every open leaf counts as an attempt.
func (r *Recorder) create(ctx context.Context, subject string, content []journal.Content) (*journal.Journal, error) {
	if err := record.CheckSubject(subject); err != nil {
		return nil, err
	}
	if r.readOnly() {
		return nil, errors.New("a log's folder serves only to export: serve it, and give --log its URL")
	}
	waiting, cancel := r.withWait(ctx)
	defer cancel()
	if err := r.Log.AwaitReady(waiting); err != nil {
		return nil, err
	}
	if err := r.recoverRuns(ctx); err != nil {
		return nil, err
	}
	return journal.Create(ctx, r.Home.RunsDir(), r.journal, subject, content...)
}

// checkClock stops a run whose dates its witnesses would contradict, since its bundle could never verify.
func (run *Run) checkClock(ctx context.Context) error {
	pins := run.recorder.Trust
	if !pins.NeedsWitnesses() {
		return nil
	}
	awaited, err := run.Await(ctx, 0)
	if err != nil {
		return err
	}
	cp, err := pins.Open(awaited.Checkpoint)
	if err != nil {
		return err
	}
	cosigned := pins.CosignedAt(cp)
	apart := max(time.Until(cosigned), run.summary.Opened.Sub(cosigned))
	if !cosigned.IsZero() && apart > trust.MaxSkew/2 {
		return fmt.Errorf("this machine's clock and the witnesses' differ by %s: set the one that is wrong",
			apart.Round(time.Second))
	}
	return nil
}

// note learns what the run's later steps need from a hop on disk.
func (run *Run) note(hop *record.Hop) error {
	switch hop.Body.Kind {
	case record.KindOpen:
		reviewer, _ := hop.Content(record.ContentReviewer) // it is optional
		run.reviewer = string(reviewer)
	case record.KindFreeze:
		run.frozenAt = hop.Leaf.Seq
	}
	return run.summary.add(hop)
}

// Resume takes over a run that is not open in any process. In a copy of a home
// it refuses, with [ErrCopied], a run that could only be ended as FAILED.
func (r *Recorder) Resume(ctx context.Context, id record.RunID) (*Run, error) {
	if journal.Copied(r.Home.RunDir(id)) {
		if summary, _ := Summarize(r.Home, id); summary.orphaned() {
			return nil, fmt.Errorf("run %s: %w", id, ErrCopied)
		}
	}
	return r.resume(ctx, id)
}

func (r *Recorder) resume(ctx context.Context, id record.RunID) (_ *Run, err error) {
	run := &Run{recorder: r}
	run.Journal, err = journal.Resume(ctx, r.Home.RunDir(id), r.journal, run.note)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	return run, nil
}

// Summary describes the run as it is now.
func (run *Run) Summary() Summary {
	run.mu.Lock()
	defer run.mu.Unlock()
	summary := run.summary
	summary.Hops = run.Len()
	return summary
}

// State returns the run's state on disk.
func (run *Run) State() record.State { return run.Summary().State }

// move writes the hop that leads to a state, unless the run is there already.
func (run *Run) move(step string, hop *record.Hop, to record.State, write func() error) error {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.summary.State == to {
		return nil
	}
	if _, err := record.NextState(run.summary.State, hop); err != nil {
		return &StateError{step, run.summary.State}
	}
	if err := write(); err != nil {
		return err
	}
	run.summary.State = to
	return nil
}

func shape(class record.Class, kind string, ending record.State) *record.Hop {
	return &record.Hop{Leaf: record.Leaf{Class: class, State: ending}, Body: record.Body{Kind: kind}}
}

// Freeze fixes the rules and all that they need, and waits until a checkpoint holds them.
func (run *Run) Freeze(ctx context.Context, rules string, content ...journal.Content) error {
	content = append([]journal.Content{journal.Bytes(record.ContentRules, []byte(rules))}, content...)
	err := run.move("freeze", shape(record.ClassHop, record.KindFreeze, ""), record.Frozen, func() error {
		freeze := journal.Hop{From: "operator", To: "recorder", Kind: record.KindFreeze, Content: content}
		seq, err := run.Append(freeze)
		if err == nil {
			run.frozenAt = seq
			run.summary.Rules = rules
		}
		return err
	})
	if err != nil {
		return err
	}
	return run.Settle(ctx)
}

// Start lets the work begin.
func (run *Run) Start() error {
	return run.move("start", shape(record.ClassHop, record.KindStart, ""), record.Running, func() error {
		_, err := run.Append(journal.Hop{From: "operator", To: "recorder", Kind: record.KindStart})
		return err
	})
}

// Seal ends the run as SEALED, and waits until a checkpoint holds all of it.
func (run *Run) Seal(ctx context.Context, content ...journal.Content) error {
	run.citeWitnesses(ctx)
	terminal := shape(record.ClassTerminal, record.KindTerminal, record.Sealed)
	err := run.move("seal", terminal, record.Sealed, func() error { return run.Journal.Seal(content...) })
	if err != nil {
		return err
	}
	return run.settleEnding(ctx)
}

// citeWitnesses has the seal cite a cosigned checkpoint of all the work, which
// dates the run in every later export. The seal must reach the disk even while
// the witnesses are away, so it goes without if none comes soon.
func (run *Run) citeWitnesses(ctx context.Context) {
	if !run.recorder.Trust.NeedsWitnesses() || run.State() != record.Running {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(probeWait, run.recorder.journal.Wait/4))
	defer cancel()
	run.Cite(ctx, run.frozenAt)
}

// Fail ends the run as FAILED, and waits until a checkpoint holds all of it.
func (run *Run) Fail(ctx context.Context, reason string) error {
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "?")
	terminal := shape(record.ClassTerminal, record.KindTerminal, record.Failed)
	err := run.move("fail", terminal, record.Failed, func() error {
		return run.Journal.Fail(journal.Bytes(record.ContentReason, []byte(reason)))
	})
	if err != nil {
		return err
	}
	return run.settleEnding(ctx)
}

// Release appends the leaf and body of a [record.NewRelease], and waits until
// a checkpoint holds it. If the open hop names a reviewer, no other key may release.
func (run *Run) Release(ctx context.Context, leaf, body []byte) error {
	release := shape(record.ClassRelease, record.KindRelease, "")
	err := run.move("release", release, record.Released, func() error {
		if signed, err := record.ParseLeaf(leaf); err == nil && run.reviewer != "" && signed.Key != run.reviewer {
			return fmt.Errorf("only the run's reviewer, %s, may release it", run.reviewer)
		}
		if err := run.checkCitation(ctx, body); err != nil {
			return err
		}
		// In this order, a start never sees the run both listed and summarised, and drops it.
		if err := removeIfThere(filepath.Join(run.Dir(), summaryName)); err != nil {
			return err
		}
		if err := markUnfinished(run.recorder.Home, run.summary.Run); err != nil {
			return err
		}
		return run.Journal.Release(leaf, body)
	})
	if err != nil {
		return err
	}
	return run.settleEnding(ctx)
}

// checkCitation refuses a release that would make the run's bundle invalid for ever.
func (run *Run) checkCitation(ctx context.Context, rawBody []byte) error {
	body, err := record.ParseBody(rawBody)
	if err != nil {
		return err
	}
	if body.Awaited == nil {
		return errors.New("the release cites no checkpoint")
	}
	cited, err := run.recorder.Trust.Open(body.Awaited.Checkpoint)
	if err != nil {
		return fmt.Errorf("the release's checkpoint: %w", err)
	}
	if err := run.Settle(ctx); err != nil {
		return err
	}
	if _, size := journal.Shipped(run.Dir()); cited.Size < size || cited.Origin != run.Origin() {
		return errors.New("the release's checkpoint does not hold the terminal leaf")
	}
	now, err := run.recorder.await(ctx, cited.Size)
	if err != nil {
		return err
	}
	return run.recorder.Log.Tree(now).Extends(ctx, cited.Size, cited.Root)
}

// ReleaseAs releases a sealed run with a key that this process holds.
func (run *Run) ReleaseAs(ctx context.Context, reviewer record.Signer) error {
	terminal := run.Last()
	if terminal.State != record.Sealed {
		return &StateError{"release", run.State()}
	}
	awaited, err := run.Await(ctx, terminal.Seq)
	if err != nil {
		return err
	}
	hop, err := record.NewRelease(reviewer, run.Origin(), terminal.Append(nil), awaited.Checkpoint, time.Now())
	if err != nil {
		return err
	}
	return run.Release(ctx, hop.RawLeaf, hop.RawBody)
}

func (run *Run) settleEnding(ctx context.Context) error {
	if err := run.Settle(ctx); err != nil {
		return fmt.Errorf("run %s is %s on disk, but not yet in a checkpoint: %w", run.Run(), run.State(), err)
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	// A release may have come meanwhile, and not be in the log yet.
	if shipped, _ := journal.Shipped(run.Dir()); shipped == run.Len() {
		run.summary.Hops = shipped
		run.summary.save(run.Dir())
		return markFinished(run.recorder.Home, run.summary.Run)
	}
	return nil
}
