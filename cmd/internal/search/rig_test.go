package search

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

// firstEvent is the number of the hop after a run's open, freeze and start.
const firstEvent = 3

// A rig is a home with its recorder.
type rig struct {
	testing.TB
	*runner.Recorder
}

func newRig(t testing.TB) rig {
	rec := must(runner.Connect(t.Context(), runner.Config{Home: t.TempDir()}))
	t.Cleanup(func() { rec.Close() })
	return rig{t, rec}
}

func event(content ...journal.Content) journal.Hop {
	return journal.Hop{From: "source", To: "recorder", Kind: rules.KindEvent, Content: content}
}

func say(run *runner.Run, texts ...string) {
	for _, text := range texts {
		must(run.Add(event(journal.Bytes(rules.KindEvent, []byte(text)))))
	}
	must(0, run.Sync())
}

func (r rig) record(work func(*runner.Run)) record.RunID {
	job := runner.Job{Subject: "nightly", Rules: rules.Events3}
	return must(r.Record(r.Context(), job, func(_ context.Context, run *runner.Run) error {
		work(run)
		return nil
	})).Run
}

func (r rig) events(texts ...string) record.RunID {
	return r.record(func(run *runner.Run) { say(run, texts...) })
}

func (r rig) find(text string) Result {
	r.Helper()
	result, err := Find(r.Context(), r.Home, must(Parse(text)), Options{Limit: MaxLimit})
	if err != nil {
		r.Fatal(err)
	}
	return result
}

// wantHops requires that a search finds exactly these hops, in this order.
func (r rig) wantHops(text string, want ...uint64) {
	r.Helper()
	result := r.find(text)
	var got []uint64
	for _, hit := range result.Hits {
		got = append(got, hit.Hop)
	}
	if !slices.Equal(got, want) || result.Unread != nil {
		r.Errorf("%s is in the hops %v, want %v (%v)", text, got, want, result.Unread)
	}
}

// wantKinds is wantHops for each hit's kind and decision.
func (r rig) wantKinds(text, want string) {
	r.Helper()
	got := ""
	for _, hit := range r.find(text).Hits {
		got += fmt.Sprintf("(%s:%s)", hit.Kind, hit.Decision)
	}
	if got != want {
		r.Errorf("%s is in %s, want %s", text, got, want)
	}
}

// indexHolds reports whether any byte of the index's folder spells a text.
func (r rig) indexHolds(text string) bool {
	return slices.ContainsFunc(must(filepath.Glob(r.Home.Path(folder, "*"))), func(path string) bool {
		return bytes.Contains(must(os.ReadFile(path)), []byte(text))
	})
}

// age dates every run an hour back, so that the index trusts their stamps.
func (r rig) age() {
	then := time.Now().Add(-time.Hour)
	for _, path := range append(must(filepath.Glob(r.Home.Path("runs", "*", "journal"))), r.Home.RunsDir()) {
		must(0, os.Chtimes(path, then, then))
	}
}
