package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
	"example.com/hoplog/runner/home"
)

func TestACopyOfAHomeNeverEndsARunByItself(t *testing.T) {
	s := newServed(t, false)
	config := s.config()
	r := connectWith(t, config)
	live := running(t, r)
	must(0, live.Settle(t.Context()))
	size := s.size()

	var said notices
	config.Home, config.Notice = copyOf(t, config.Home), said.add
	copied := connectWith(t, config)
	_, exported := copied.ExportFile(t.Context(), live.Run(), t.TempDir(), runner.ExportOptions{})
	_, resumed := copied.Resume(t.Context(), live.Run())
	for _, err := range []error{exported, resumed, runner.End(t.Context(), config, live.Run(), false)} {
		if !errors.Is(err, runner.ErrCopied) {
			t.Errorf("got %v", err)
		}
	}
	if !said.has("hoplog abandon "+live.Run().String()) || s.log.Status().Size != size {
		t.Errorf("the log went from %d entries to %d, and it said %q", size, s.log.Status().Size, said.said)
	}
	must(0, live.Seal(t.Context()))
	expectValid(t, r, export(t, r, live.Run(), runner.ExportOptions{}), record.Sealed)

	// Nor does it end one that the log shows to have gone on, whatever its operator says.
	if err := runner.End(t.Context(), config, live.Run(), true); !errors.Is(err, journal.ErrBehindLog) {
		t.Error(err)
	}
}

func TestARestoredHomeEndsARunOnlyWhenToldThatTheOriginalIsGone(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	run := running(t, r)
	run.Close()
	r.Close()
	backup := copyOf(t, r.Home.Dir)
	must(0, errors.Join(os.RemoveAll(r.Home.Dir), os.CopyFS(r.Home.Dir, os.DirFS(backup))))

	r = connect(t, r.Home.Dir)
	if summary := must(runner.Summarize(r.Home, run.Run())); summary.State != record.Running || !summary.Interrupted {
		t.Errorf("%+v", summary)
	}
	must(0, runner.End(t.Context(), runner.Config{Home: r.Home.Dir}, run.Run(), true))
	expectValid(t, r, export(t, r, run.Run(), runner.ExportOptions{}), record.Failed)
}

func TestAHomeThatWasRenamedIsNoCopy(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	r := connect(t, root+"/before")
	run := running(t, r)
	run.Close()
	r.Close()
	must(0, os.Rename(root+"/before", root+"/after"))
	if summary := must(runner.Summarize(connect(t, root+"/after").Home, run.Run())); summary.State != record.Failed {
		t.Errorf("%+v", summary)
	}
}

func TestARunThatIsGivenUpIsNotMentionedAgain(t *testing.T) {
	s := newServed(t, false)
	config := s.config()
	r := connectWith(t, config)
	run := running(t, r)
	if err := runner.Abandon(r.Home, run.Run()); !errors.Is(err, journal.ErrLocked) {
		t.Errorf("a live run: %v", err)
	}
	run.Close()
	must(0, server.RevokeRecorder(s.recorders, must(r.Home.Key(home.Recorder)).VKey()))

	for _, warned := range []bool{true, false} {
		var said notices
		config.Notice = said.add
		connectWith(t, config)
		if said.has("revoked") != warned {
			t.Errorf("it said %q", said.said)
		}
		must(0, runner.Abandon(r.Home, run.Run()))
	}
	if summary := must(runner.Summarize(r.Home, run.Run())); !summary.Abandoned {
		t.Errorf("%+v", summary)
	}
}

func TestAStartLooksOnlyAtUnfinishedRuns(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	finished := r.Home.RunDir(must(r.Record(t.Context(), job(t), oneEvent)).Run)
	// A start that looked at this run would now complain of it.
	must(0, os.Remove(filepath.Join(finished, "summary.1.json")))
	must(0, os.WriteFile(filepath.Join(finished, "journal"), []byte("not a journal at all"), 0o600))
	for _, listed := range []bool{true, false} {
		var said notices
		connectWith(t, runner.Config{Home: r.Home.Dir, Notice: said.add})
		if said.has("not a hoplog journal") == listed {
			t.Errorf("with the list %t, it said %q", listed, said.said)
		}
		must(0, os.RemoveAll(r.Home.Path("unfinished")))
	}
}

func TestARunLeftUnderSupersededRulesFails(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	want := map[record.RunID]record.State{}
	for rules, state := range map[string]record.State{
		"evaluation/1": record.Failed, "agent/1": record.Failed, "corpus/1": record.Failed, "endpoint/1": record.Failed,
		"evaluation/2": record.Frozen, events.Rules: record.Frozen,
	} {
		run := must(r.Open(t.Context(), rules))
		must(0, errors.Join(run.Freeze(t.Context(), rules), run.Close()))
		want[run.Run()] = state
	}
	r = connect(t, r.Home.Dir)
	for _, summary := range must(runner.Runs(r.Home)) {
		if summary.State != want[summary.Run] {
			t.Errorf("%s is %s", summary.Rules, summary.State)
		} else if summary.State == record.Failed {
			export(t, r, summary.Run, runner.ExportOptions{})
		}
	}
}

func TestOnlyTheNamedReviewerReleases(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	reviewer := must(r.Home.Key(home.Reviewer))
	run := must(r.Open(t.Context(), "subject", journal.Bytes(record.ContentReviewer, []byte(reviewer.VKey()))))
	defer run.Close()
	must(0, errors.Join(run.Freeze(t.Context(), "events/1"), run.Start(), run.Seal(t.Context())))
	wantError(t, run.ReleaseAs(t.Context(), must(r.Home.Key("stranger"))), "only the run's reviewer")
	must(0, run.ReleaseAs(t.Context(), reviewer))
}
