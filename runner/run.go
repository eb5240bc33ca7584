package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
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

	mu      sync.Mutex
	summary Summary
}

// Open creates a run whose steps separate parties will take. It is CREATED,
// and in a checkpoint, when Open returns. While it waits for its start it
// survives a restart: see [Recorder.Resume].
func (r *Recorder) Open(ctx context.Context, subject string, content ...journal.Content) (*Run, error) {
	return r.open(ctx, subject, false, content)
}

func (r *Recorder) open(ctx context.Context, subject string, solo bool, content []journal.Content) (*Run, error) {
	setting := journal.JSON(record.ContentSetting, record.Setting{Solo: solo, EmbeddedLog: r.embedded != nil})
	opened := time.Now().UTC()
	j, err := journal.Create(ctx, r.Home.RunsDir(), r.journal, subject, append([]journal.Content{setting}, content...)...)
	if errors.Is(err, trust.ErrUnpinned) {
		err = fmt.Errorf("%w; get that log's trust file from its operator, and pass it with --trust", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no run was started: %w", err)
	}
	summary := Summary{Run: j.Run(), Subject: subject, State: record.Created, Solo: solo, Opened: opened}
	return &Run{Journal: j, recorder: r, summary: summary}, nil
}

// Resume takes over a run that is not open in any process.
func (r *Recorder) Resume(ctx context.Context, id record.RunID) (_ *Run, err error) {
	run := &Run{recorder: r}
	run.Journal, err = journal.Resume(ctx, r.Home.RunDir(id), r.journal, run.summary.add)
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
		_, err := run.Append(journal.Hop{From: "operator", To: "recorder", Kind: record.KindFreeze, Content: content})
		if err == nil {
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
	terminal := shape(record.ClassTerminal, record.KindTerminal, record.Sealed)
	if err := run.move("seal", terminal, record.Sealed, func() error { return run.Journal.Seal(content...) }); err != nil {
		return err
	}
	return run.settleEnding(ctx)
}

// Fail ends the run as FAILED, and waits until a checkpoint holds all of it.
func (run *Run) Fail(ctx context.Context, reason string) error {
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "?")
	err := run.move("fail", shape(record.ClassTerminal, record.KindTerminal, record.Failed), record.Failed, func() error {
		return run.Journal.Fail(journal.Bytes(record.ContentReason, []byte(reason)))
	})
	if err != nil {
		return err
	}
	return run.settleEnding(ctx)
}

// Release appends the leaf and body of a [record.NewRelease], and waits until
// a checkpoint holds it. The caller decides whose key may release.
func (run *Run) Release(ctx context.Context, leaf, body []byte) error {
	err := run.move("release", shape(record.ClassRelease, record.KindRelease, ""), record.Released, func() error {
		if err := run.checkCitation(ctx, body); err != nil {
			return err
		}
		if err := forgetSummary(run.Dir()); err != nil {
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
	}
	return nil
}
