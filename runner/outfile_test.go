package runner_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

// recordContent records one hop, under rules that no verifier knows.
func recordContent(t *testing.T, r *runner.Recorder, content func(*runner.Run) journal.Content) *runner.Outcome {
	job := runner.Job{Subject: "subject", Rules: "mine/1", Out: filepath.Join(t.TempDir(), "run.hoplog")}
	return must(r.Record(t.Context(), job, func(_ context.Context, run *runner.Run) error {
		_, err := run.Append(journal.Hop{From: "a", To: "b", Kind: "note", Content: []journal.Content{content(run)}})
		return err
	}))
}

// beside returns the content of each file in a bundle's folder.
func beside(path string) (files []string) {
	for _, name := range must(filepath.Glob(filepath.Join(filepath.Dir(path), "*"))) {
		files = append(files, string(must(os.ReadFile(name))))
	}
	return files
}

func TestADamagedBlobNeverReplacesAGoodBundle(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	var blob journal.Content
	outcome := recordContent(t, r, func(run *runner.Run) journal.Content {
		stream := run.NewStream("file")
		must(stream.Write(make([]byte, record.MinBlob+1)))
		blob = must(stream.Finish())
		return blob
	})
	if mode := must(os.Stat(outcome.Path)).Mode(); mode != 0o600 {
		t.Errorf("the bundle's mode is %v", mode)
	}
	good := beside(outcome.Path)
	stored := journal.BlobPath(r.Home.RunDir(outcome.Run), blob.Hash())
	must(0, os.WriteFile(stored, bytes.Replace(must(os.ReadFile(stored)), make([]byte, 4), []byte("oops"), 1), 0o600))
	_, err := r.ExportFile(t.Context(), outcome.Run, outcome.Path, runner.ExportOptions{})
	wantError(t, err, "would not verify")
	if !slices.Equal(beside(outcome.Path), good) {
		t.Error("the folder changed")
	}

	// A bundle without the blob can still be made, and the one with it stays.
	withheld := runner.ExportOptions{Keep: func(*record.Hop, string) bool { return false }}
	must(r.ExportFile(t.Context(), outcome.Run, outcome.Path, withheld))
	if files := beside(outcome.Path); len(files) != 2 || !slices.Contains(files, good[0]) {
		t.Errorf("%d files are left", len(files))
	}
}

func TestTheBundleOfAnotherRunSurvives(t *testing.T) {
	t.Parallel()
	var said notices
	r, job := connectWith(t, runner.Config{Home: t.TempDir(), Notice: said.add}), job(t)
	job.Out = filepath.Join(job.Out, "run.hoplog")
	first := must(r.Record(t.Context(), job, oneEvent))
	second := must(r.Record(t.Context(), job, oneEvent))
	must(r.ExportFile(t.Context(), second.Run, job.Out, runner.ExportOptions{}))

	kept := filepath.Join(filepath.Dir(job.Out), "run."+first.Run.String()[:8]+".hoplog")
	for path, run := range map[string]record.RunID{kept: first.Run, job.Out: second.Run} {
		if got := expectValid(t, r, path, record.Sealed).Run; got != run.String() {
			t.Errorf("%s is of run %s", path, got)
		}
	}
	if len(beside(job.Out)) != 2 || !said.has(kept) {
		t.Errorf("%d files, and it said %q", len(beside(job.Out)), said.said)
	}

	_, kept, err := runner.SaveBundle(job.Out, second.Run, func(w io.Writer) error { return nil })
	if err != nil || expectValid(t, r, kept, record.Sealed).Run != second.Run.String() {
		t.Error(err)
	}
}

func TestABundleThatHoldsMoreThanTheHomeSurvives(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	outcome := recordContent(t, r, func(*runner.Run) journal.Content { return journal.Hidden("hidden.1", []byte("a value")) })
	reexport := func(r *runner.Recorder, options runner.ExportOptions, files int) {
		t.Helper()
		must(r.ExportFile(t.Context(), outcome.Run, outcome.Path, options))
		if got := len(beside(outcome.Path)); got != files {
			t.Errorf("%d files, want %d", got, files)
		}
	}
	reexport(r, runner.ExportOptions{Disclose: []runner.Field{{Seq: 3, Name: "hidden.1"}}}, 1)
	if _, _, err := runner.Shred(r.Home, outcome.Run, nil); err != nil {
		t.Fatal(err)
	}
	reexport(r, runner.ExportOptions{}, 2)

	beforeRelease := connect(t, copyOf(t, r.Home.Dir))
	must(0, r.ReleaseSolo(t.Context(), outcome.Run))
	reexport(r, runner.ExportOptions{}, 2)
	reexport(beforeRelease, runner.ExportOptions{}, 3)
}

func TestARunIsExportedFromALogsFolderWithNoKey(t *testing.T) {
	s := newServed(t, true)
	config := s.config()
	r := connectWith(t, config)
	covered := must(r.Record(t.Context(), job(t), oneEvent))
	later := running(t, r)
	s.stop()
	config.LogURL = copyOf(t, s.dir)
	s.start()
	must(0, later.Seal(t.Context()))
	s.stop()

	r = connectWith(t, config)
	expectValid(t, r, export(t, r, covered.Run, runner.ExportOptions{}), record.Sealed)
	_, err := r.ExportFile(t.Context(), later.Run(), t.TempDir(), runner.ExportOptions{})
	wantError(t, err, "has not published entry")
	_, err = r.Record(t.Context(), job(t), oneEvent)
	wantError(t, err, "serves only to export")
}
