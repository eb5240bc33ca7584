package archive

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type rig struct {
	*testing.T
	Pruner
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	rec := must(runner.Connect(t.Context(), runner.Config{Home: t.TempDir()}))
	t.Cleanup(func() { rec.Close() })
	return &rig{t, Pruner{Home: rec.Home, Recorder: rec, Trust: rec.Trust}}
}

// record makes a sealed run of one event. It calls meanwhile, if any, before the event.
func (r *rig) record(frozen []journal.Content, meanwhile ...func(*runner.Run)) record.RunID {
	job := runner.Job{Subject: "nightly", Rules: rules.Events3, Frozen: frozen}
	return must(r.Recorder.Record(r.Context(), job, func(_ context.Context, run *runner.Run) error {
		for _, f := range meanwhile {
			f(run)
		}
		content := []journal.Content{journal.Bytes(rules.KindEvent, []byte("{}"))}
		_, err := run.Append(journal.Hop{From: "source", To: "recorder", Kind: rules.KindEvent, Content: content})
		return err
	})).Run
}

func all() runner.Choice { return runner.Choice{Before: time.Now().Add(time.Hour)} }

// prune requires the start of each step of the plan, and that just the runs that it keeps are still there.
func (r *rig) prune(choice runner.Choice, want ...string) {
	r.Helper()
	steps := must(r.Plan(r.Context(), choice))
	if len(steps) != len(want) {
		r.Fatalf("the plan is %q, want %q", steps, want)
	}
	must(0, r.Apply(r.Context(), steps, func(Step) {}))
	for i, step := range steps {
		verb, words, _ := strings.Cut(want[i], " ")
		planned := string(step.Action) == verb && strings.Contains(step.String(), words)
		if !planned || r.has(step.Run) != (verb == "keep") {
			r.Errorf("step %d is %q, want %q; the run is there: %t", i, step, want[i], r.has(step.Run))
		}
	}
}

func (r *rig) has(id record.RunID) bool {
	_, err := os.Stat(r.Home.RunDir(id))
	return err == nil
}

func TestOnlyAWholeValidBundleOfTheRunIsACopy(t *testing.T) {
	r := newRig(t)
	other, id := r.record(nil), r.record(nil)
	export := func(id record.RunID, options runner.ExportOptions) []byte {
		return must(os.ReadFile(must(r.Recorder.ExportFile(t.Context(), id, t.TempDir(), options))))
	}
	unreleased := export(id, runner.ExportOptions{})
	must(0, r.Recorder.ReleaseSolo(t.Context(), id))
	whole := export(id, runner.ExportOptions{})
	r.prune(all(), "keep no copy", "keep no copy")

	r.Bundles = t.TempDir()
	path := filepath.Join(r.Bundles, id.String()+".hoplog")
	for _, c := range []struct {
		why    string
		bundle []byte
	}{
		{"INVALID", whole[:len(whole)-1]},
		{"INCOMPLETE", export(id, runner.ExportOptions{Keep: func(*record.Hop, string) bool { return false }})},
		{"does not end where", export(other, runner.ExportOptions{})},
		{"does not end where", unreleased},
	} {
		must(0, os.WriteFile(path, c.bundle, 0o600))
		r.prune(all(), "keep has no bundle", "keep "+c.why)
	}
	inside := filepath.Join(r.Home.RunDir(id), "copy")
	must(0, os.WriteFile(inside, whole, 0o600))
	must(0, os.Remove(path))
	must(0, os.Symlink(inside, path))
	r.prune(all(), "keep has no bundle", "keep would go with the runs")

	must(0, os.Rename(inside, path))
	r.prune(all(), "keep has no bundle", "remove "+filepath.Base(path))
	note := string(must(os.ReadFile(r.Home.Path("pruned.jsonl"))))
	if !strings.Contains(note, filepath.Base(path)) {
		t.Errorf("the home's note is %q", note)
	}
}

func TestARunIsAsOldAsItsLastHop(t *testing.T) {
	r := newRig(t)
	r.Force = true
	r.record(nil)
	var choice runner.Choice
	id := r.record(nil, func(*runner.Run) { choice.Before = time.Now() })
	r.prune(choice, "destroy")
	if !r.has(id) {
		t.Error("a run that went on past the date is gone")
	}
	if _, err := r.Plan(t.Context(), runner.Choice{}); err == nil {
		t.Error("an empty choice is accepted")
	}
}

func TestEvenForceKeepsWhatIsStillNeeded(t *testing.T) {
	r := newRig(t)
	r.Force = true
	id := r.record(nil, func(*runner.Run) { r.prune(all(), "keep another process") })
	r.Unpublished = func(record.RunID) bool { return true }
	r.prune(all(), "keep gateway")
	r.Unpublished = nil

	steps := must(r.Plan(t.Context(), all()))
	must(0, r.Recorder.ReleaseSolo(t.Context(), id))
	var outcome Step
	must(0, r.Apply(t.Context(), steps, func(s Step) { outcome = s }))
	if !r.has(id) || !strings.Contains(outcome.String(), "gained a hop") {
		t.Errorf("after a release between the plan and its step: %s", outcome)
	}

	must(0, os.Truncate(journal.Path(r.Home.RunDir(id)), 1000))
	waiting := must(r.Recorder.Open(t.Context(), "parties"))
	must(0, waiting.Close())
	r.prune(all(), "keep was cut", "keep hoplog abandon")
	must(0, runner.Abandon(r.Home, waiting.Run()))
	r.Force = false
	r.prune(all(), "keep was cut", "keep given up")
	r.Force = true
	r.prune(all(), "keep was cut", "destroy")
}

func TestARunThatAwaitsItsReviewerIsKept(t *testing.T) {
	r := newRig(t)
	run := must(r.Recorder.Open(t.Context(), "parties"))
	must(0, run.Freeze(t.Context(), rules.Events3))
	must(0, run.Start())
	must(0, run.Seal(t.Context()))
	must(0, run.Close())
	r.Bundles = t.TempDir()
	must(r.Recorder.ExportFile(t.Context(), run.Run(), r.Bundles, runner.ExportOptions{}))
	r.prune(all(), "keep reviewer")
}

func TestOneSessionOfOneTokenIsRemoved(t *testing.T) {
	r := newRig(t)
	r.Force = true
	part := func(token, session string) record.RunID {
		place := rules.Place{Token: token, Session: session}
		return r.record([]journal.Content{journal.JSON(rules.ContentSeries, place)})
	}
	part("shop", "ticket-1")
	others := []record.RunID{part("shop", "ticket-10"), part("bank", "ticket-1"), r.record(nil)}
	part("shop", "ticket-1")
	_, err := r.Plan(t.Context(), runner.Choice{Session: "ticket-1"})
	if !strings.Contains(fmt.Sprint(err), "bank, shop") {
		t.Errorf("with two sessions of one name: %v", err)
	}
	r.prune(runner.Choice{Session: "ticket-1", Token: "shop"}, "destroy", "destroy")
	for i, id := range others {
		if !r.has(id) {
			t.Errorf("the other run %d is gone", i)
		}
	}
}

func TestTheNextPruneErasesWhatAKilledOneLeft(t *testing.T) {
	r := newRig(t)
	r.record(nil)
	must(0, runner.Remove(r.Home, must(runner.Choose(r.Home, all()))[0], ""))
	left := func() int { return len(must(os.ReadDir(r.Home.Path("removing")))) }
	before := left()
	r.prune(all())
	if before != 1 || left() != 0 {
		t.Errorf("%d runs were being removed, and now %d", before, left())
	}
}
