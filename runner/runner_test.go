package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T, dir string) *runner.Recorder {
	r := must(runner.Connect(t.Context(), runner.Config{Home: dir}))
	t.Cleanup(func() { r.Close() })
	return r
}

func oneEvent(_ context.Context, run *runner.Run) error {
	_, err := run.Append(events.Hop([]byte(`"an event"`)))
	return err
}

func job(t *testing.T) runner.Job {
	return runner.Job{Subject: "subject", Rules: events.Rules, Out: t.TempDir()}
}

func expectValid(t *testing.T, r *runner.Recorder, path string, state record.State) *verifier.Report {
	t.Helper()
	report := must(verifier.VerifyFile(path, verifier.Options{Trust: r.Trust, ExpectState: state}))
	if report.Verdict != verifier.Valid {
		t.Errorf("%s: %s", report.Verdict, report.Why())
	}
	return report
}

func export(t *testing.T, r *runner.Recorder, id record.RunID, options runner.ExportOptions) string {
	return must(r.ExportFile(t.Context(), id, t.TempDir(), options))
}

func running(t *testing.T, r *runner.Recorder) *runner.Run {
	run := must(r.Open(t.Context(), "subject"))
	t.Cleanup(func() { run.Close() })
	must(0, errors.Join(run.Freeze(t.Context(), events.Rules), run.Start(), oneEvent(t.Context(), run)))
	return run
}

func TestRecordersShareANewHomeAndItsLog(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "home")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			r, job := connect(t, dir), job(t)
			job.Release = true
			expectValid(t, r, must(r.Record(t.Context(), job, oneEvent)).Path, record.Released)
		})
	}
	group.Wait()
	if runs := must(runner.Runs(&home.Home{Dir: dir})); len(runs) != 4 || runs[0].State != record.Released || runs[0].Hops != 6 {
		t.Errorf("the home lists %+v", runs)
	}
}

func TestFailedOrInterruptedWorkStillGetsABundle(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	for _, c := range []struct {
		reason string
		work   func(context.Context, *runner.Run) error
	}{
		{"the source broke", func(context.Context, *runner.Run) error { return errors.New("the source broke") }},
		{"interrupted", func(ctx context.Context, _ *runner.Run) error {
			interrupt(errors.New("interrupted"))
			return ctx.Err()
		}},
	} {
		outcome, err := r.Record(ctx, job(t), c.work)
		if _, failed := errors.AsType[*runner.FailedError](err); !failed {
			t.Fatal(err)
		}
		if got := expectValid(t, r, outcome.Path, record.Failed).Reason; got != c.reason {
			t.Errorf("the reason is %q, want %q", got, c.reason)
		}
	}
}

func TestRestartFailsOnlyTheRunThatCannotGoOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := connect(t, dir)
	crashed, live, waiting := running(t, first), running(t, first), must(first.Open(t.Context(), "waiting"))
	crashed.Close()
	waiting.Close()

	second := connect(t, dir)
	expectValid(t, second, export(t, second, crashed.Run(), runner.ExportOptions{}), record.Failed)
	if _, err := second.ExportFile(t.Context(), live.Run(), t.TempDir(), runner.ExportOptions{}); err == nil || live.Seal(t.Context()) != nil {
		t.Errorf("a live run must be left alone: %v", err)
	}
	resumed := must(second.Resume(t.Context(), waiting.Run()))
	defer resumed.Close()
	must(0, errors.Join(resumed.Freeze(t.Context(), events.Rules), resumed.Start(), resumed.Seal(t.Context())))
	expectValid(t, second, export(t, second, resumed.Run(), runner.ExportOptions{}), record.Sealed)
}

func TestStepsOutOfOrderChangeNothing(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	run := must(r.Open(t.Context(), "subject"))
	defer run.Close()
	for _, err := range []error{run.Start(), run.Seal(t.Context()), run.ReleaseAs(t.Context(), must(r.Home.Key(home.Reviewer)))} {
		if _, refused := errors.AsType[*runner.StateError](err); !refused || run.Len() != 1 {
			t.Errorf("%v, with %d hops", err, run.Len())
		}
	}
}

func TestReleaseThatWouldSpoilTheBundleIsRefused(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	run := running(t, r)
	early := must(run.Await(t.Context(), 1)).Checkpoint
	must(0, run.Seal(t.Context()))
	terminal := run.Last()
	hop := must(record.NewRelease(must(r.Home.Key(home.Reviewer)), run.Origin(), terminal.Append(nil), early, time.Now()))
	if err := run.Release(t.Context(), hop.RawLeaf, hop.RawBody); err == nil || run.State() != record.Sealed {
		t.Fatalf("with a checkpoint from before the seal: %v", err)
	}
}

func TestExportWithholdsAndAnchors(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	run := running(t, r)
	saved := must(r.Log.Checkpoint(t.Context())).Signed
	must(0, run.Seal(t.Context()))
	path := export(t, r, run.Run(), runner.ExportOptions{Since: saved, Keep: func(*record.Hop, string) bool { return false }})
	for allowed, want := range map[bool]verifier.Verdict{false: verifier.Incomplete, true: verifier.Valid} {
		report := must(verifier.VerifyFile(path, verifier.Options{Trust: r.Trust, Since: saved, AllowWithheld: allowed}))
		if report.Verdict != want || report.Withheld["event/event"] != 1 || report.Check("anchor").Status != verifier.Pass {
			t.Errorf("allowed %t: %+v", allowed, report)
		}
	}
}

func TestCutJournalYieldsNoBundle(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	outcome := must(r.Record(t.Context(), job(t), oneEvent))
	file := filepath.Join(r.Home.RunDir(outcome.Run), "journal")
	must(0, os.Truncate(file, must(os.Stat(file)).Size()-1))
	if _, err := r.ExportFile(t.Context(), outcome.Run, outcome.Path, runner.ExportOptions{}); !errors.Is(err, journal.ErrBehindLog) {
		t.Error(err)
	}
	expectValid(t, r, outcome.Path, record.Sealed)
}

func TestOutNeverOverwritesAnotherFile(t *testing.T) {
	t.Parallel()
	r, job := connect(t, t.TempDir()), job(t)
	job.Out = filepath.Join(job.Out, "pack.json")
	must(0, os.WriteFile(job.Out, []byte("[]"), 0o600))
	if _, err := r.Record(t.Context(), job, oneEvent); err == nil || !strings.Contains(err.Error(), "not overwritten") {
		t.Error(err)
	}
	if runs := must(runner.Runs(r.Home)); len(runs) > 0 || string(must(os.ReadFile(job.Out))) != "[]" {
		t.Errorf("it went ahead: %v", runs)
	}
}

func TestASlowEndingAfterAnInterruptionIsExplained(t *testing.T) {
	t.Parallel()
	said := make(chan string, 1)
	r := must(runner.Connect(t.Context(), runner.Config{Home: t.TempDir(), Notice: func(text string) { said <- text }}))
	defer r.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	r.Record(ctx, runner.Job{Subject: "slow", Rules: "events/1"}, func(_ context.Context, run *runner.Run) error {
		interrupt()
		select {
		case text := <-said:
			if !strings.HasSuffix(text, "hoplog export "+run.Run().String()) {
				t.Errorf("it said %q", text)
			}
		case <-time.After(time.Minute):
			t.Error("it said nothing")
		}
		return nil
	})
}
