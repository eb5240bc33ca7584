package runner_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

// mirror returns a copy of the log's folder without its state, as an audit keeps it.
func (s *served) mirror() string {
	s.stop()
	defer s.start()
	mirror := copyOf(s.T, s.dir)
	must(0, os.RemoveAll(mirror+"/.state"))
	must(0, os.WriteFile(mirror+"/.hoplog-mirror-1", nil, 0o600))
	return mirror
}

func (s *served) refill(dir string, discard bool, homes ...*home.Home) (*server.RefillReport, error) {
	collect := func(e *server.Evidence) error { return runner.CollectEvidence(e, homes...) }
	return (&server.Refill{Dir: dir, Trust: s.pins, Collect: collect, Discard: discard}).Run(s.Context())
}

// loseAnswers has the log take batches, and lose its answer to all but each third.
func (s *served) loseAnswers() {
	var batches atomic.Int64
	log := s.log
	s.point(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && batches.Add(1)%3 != 0 {
			log.ServeHTTP(httptest.NewRecorder(), r)
			away(w, r)
			return
		}
		log.ServeHTTP(w, r)
	}))
}

// ship adds an event to a run, and returns once the log has acknowledged it, before any recorder sees a checkpoint.
func (s *served) ship(run *runner.Run) {
	must(0, oneEvent(s.Context(), run))
	for shipped := uint64(0); shipped < run.Len(); shipped, _ = journal.Shipped(run.Dir()) {
		time.Sleep(5 * time.Millisecond)
	}
}

func (s *served) expectAllValid(recorders ...*runner.Recorder) {
	for _, r := range recorders {
		for _, run := range must(runner.Runs(r.Home)) {
			expectValid(s.T, r, export(s.T, r, run.Run, runner.ExportOptions{}), run.State)
		}
	}
}

func TestRefillRebuildsRepeatsAndUnpublishedEntries(t *testing.T) {
	s := newServed(t, true)
	config := s.config()
	first, second := connectWith(t, config), connectWith(t, s.config())
	must(first.Record(t.Context(), job(t), oneEvent))
	mirror := s.mirror()

	// Lost answers, and the repeat with which a restart takes a run over, are in no journal's indexes.
	s.loseAnswers()
	crashed, live := running(t, first), running(t, second)
	s.ship(crashed)
	crashed.Close()
	first = connectWith(t, config)
	s.witnessFront.point(away)
	s.loseAnswers()
	s.ship(live)
	s.stop()
	s.witnessFront.point(s.witness)
	lost := must(server.Check(t.Context(), server.Folder(s.dir, nil), s.pins))

	// The last batch is in the log three times. No root shows that both repeats are its own.
	_, err := s.refill(mirror, false, first.Home, second.Home)
	wantError(t, err, "--discard-unpublished")
	for _, dir := range []string{filepath.Join(t.TempDir(), "nothing"), mirror} {
		report := must(s.refill(dir, true, first.Home, second.Home))
		if report.Size != lost.Size || report.Checked != lost.Published || report.Checked == report.Size {
			t.Errorf("%+v, from %+v", report, lost)
		}
		reader := client.Folder(dir, s.pins)
		published := must(reader.Checkpoint(t.Context()))
		err := reader.Tree(published).Entries(t.Context(), 0, published.Size, func(uint64, []byte) error { return nil })
		if err != nil {
			t.Errorf("the published tree cannot be read: %v", err)
		}
		state := func(dir string) string { return string(must(os.ReadFile(dir + "/.state/treeState"))) }
		if strings.TrimSpace(state(dir)) != strings.TrimSpace(state(s.dir)) {
			t.Errorf("the tree is %s, and was %s", state(dir), state(s.dir))
		}
	}
	s.dir = mirror
	s.start()
	must(0, live.Seal(t.Context()))
	s.expectAllValid(first, second)
}

func TestRefillNamesTheEntriesOfAMissingHomeAndChangesNothing(t *testing.T) {
	for name, monitored := range map[string]bool{"a witness that serves its checkpoint": true, "one that does not": false} {
		t.Run(name, func(t *testing.T) {
			s := newServed(t, true)
			known, forgotten := connectWith(t, s.config()), connectWith(t, s.config())
			mirror := s.mirror()
			for _, r := range []*runner.Recorder{known, forgotten, known, forgotten} {
				must(r.Record(t.Context(), job(t), oneEvent))
			}
			s.stop()
			s.witnessFront.point(away)
			_, err := s.refill(mirror, true, known.Home, forgotten.Home)
			wantError(t, err, "try again when they answer")

			s.witnessFront.point(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !monitored && r.Method == http.MethodGet {
					http.NotFound(w, r)
					return
				}
				s.witness.ServeHTTP(w, r)
			}))
			_, err = s.refill(mirror, true, known.Home)
			wantError(t, err, "entries 5 to 9, 15 to 19 are in none", "Start a new log")
			if _, err := os.Stat(mirror + "/tile"); err == nil {
				t.Error("the folder was changed")
			}
			if report := must(s.refill(mirror, false, known.Home, forgotten.Home)); report.Checked != 20 {
				t.Errorf("%+v", report)
			}
		})
	}
}

func TestRefillGivesUpUnpublishedEntriesOnlyWhenTold(t *testing.T) {
	s := newServed(t, true)
	known, forgotten := connectWith(t, s.config()), connectWith(t, s.config())
	mirror := s.mirror()
	theirs := running(t, forgotten)
	// This one leaves batches whose answers were lost, which must not stand in for the other home's.
	s.loseAnswers()
	ours := running(t, known)
	must(0, errors.Join(theirs.Settle(t.Context()), ours.Settle(t.Context())))
	s.point(s.log)
	stale := must(home.Existing(copyOf(t, forgotten.Home.Dir)))
	s.witnessFront.point(away)
	gap := s.log.Status().Size
	s.ship(theirs)
	s.ship(ours)
	s.stop()
	s.witnessFront.point(s.witness)

	_, err := s.refill(mirror, false, known.Home, stale)
	missing, _ := errors.AsType[*server.MissingError](err)
	if missing == nil || missing.Signed || !slices.Equal(missing.Spans, []server.Span{{First: gap, Last: gap}}) {
		t.Fatalf("want entry %d missing: %v", gap, err)
	}
	if report := must(s.refill(mirror, true, known.Home, stale)); report.Size != gap || report.Discarded != 2 {
		t.Errorf("%+v", report)
	}
}

func TestRefillAcceptsOnlyEntriesThatGiveTheRoot(t *testing.T) {
	s := newServed(t, false)
	mirror, fork := s.mirror(), copyOf(t, s.dir)
	honest := connectWith(t, s.config())
	must(honest.Record(t.Context(), job(t), oneEvent))
	signed := must(client.Folder(s.dir, s.pins).Checkpoint(t.Context())).Signed
	s.stop()

	// This home has as many entries, but in a second history, and has seen no checkpoint of that size.
	s.dir = fork
	s.start()
	other := connectWith(t, s.config())
	s.ship(running(t, other))
	s.stop()
	refill := server.Refill{Dir: mirror, Trust: s.pins, Checkpoints: [][]byte{signed}}
	refill.Collect = func(e *server.Evidence) error { return runner.CollectEvidence(e, other.Home) }
	_, err := refill.Run(t.Context())
	wantError(t, err, "entries 2 to 4 do not give the root")
	_, err = s.refill(mirror, false, honest.Home, other.Home)
	wantError(t, err, "two different trees of 2 entries")

	audit := flock.New(mirror + "/.hoplog-mirror-1")
	must(0, audit.Lock())
	_, err = s.refill(mirror, false, honest.Home)
	wantError(t, err, "still writing the mirror")
	audit.Close()
	must(s.refill(mirror, false, honest.Home))
}

func TestALogThatIsRunningIsNeitherRefilledNorRepaired(t *testing.T) {
	s := newServed(t, false)
	r := connectWith(t, s.config())
	must(r.Record(t.Context(), job(t), oneEvent))
	_, err := s.refill(s.dir, false, r.Home)
	wantError(t, err, "is in use")
	wantError(t, server.Repair(t.Context(), s.dir, s.pins, false), "is in use")
	s.stop()

	refill := server.Refill{Dir: s.dir, Trust: s.pins, Collect: func(*server.Evidence) error {
		store := server.Folder(s.dir, nil)
		defer store.Close()
		wantError(t, store.Ready(t.Context()), "being refilled")
		return nil
	}}
	must(refill.Run(t.Context()))
}
