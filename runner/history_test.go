package runner_test

import (
	"errors"
	"os"
	"testing"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func TestAHomesOwnLogIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	r.Close()
	refused := func(dir string) {
		t.Helper()
		must(0, os.RemoveAll(dir+"/log"))
		_, err := runner.Connect(t.Context(), runner.Config{Home: dir})
		if _, made := os.Stat(dir + "/log"); !errors.Is(err, runner.ErrLogStarted) || made == nil {
			t.Errorf("got %v", err)
		}
	}
	refused(copyOf(t, r.Home.Dir))

	// A home that has kept no checkpoint still has its runs.
	r = connect(t, r.Home.Dir)
	must(r.Record(t.Context(), job(t), oneEvent))
	r.Close()
	must(0, os.RemoveAll(r.Home.Path("seen")))
	refused(r.Home.Dir)
}

func TestAHomeRefusesItsOwnLogFromABackup(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	backup := copyOf(t, r.Home.LogDir())
	must(r.Record(t.Context(), job(t), oneEvent))
	r.Close()
	must(0, errors.Join(os.RemoveAll(r.Home.LogDir()), os.Rename(backup, r.Home.LogDir())))
	_, err := runner.Connect(t.Context(), runner.Config{Home: r.Home.Dir})
	wantError(t, err, "it has 0 entries, and had 5", "hoplog log refill")
}

func TestAHomeRefusesALogThatDoesNotExtendWhatItSaw(t *testing.T) {
	s := newServed(t, false)
	backup := copyOf(t, s.dir)
	config := s.config()
	outcome := must(connectWith(t, config).Record(t.Context(), job(t), oneEvent))
	s.stop()
	s.dir = backup
	s.start()

	// A home that never saw the log takes the second history past the first.
	other := connectWith(t, s.config())
	for _, how := range []string{"it has 0 entries, and had 5", "first 5 entries have changed", "have changed"} {
		r, size := connectWith(t, config), s.size()
		_, err := r.Record(t.Context(), job(t), oneEvent)
		wantError(t, err, how)
		_, err = r.ExportFile(t.Context(), outcome.Run, outcome.Path, runner.ExportOptions{})
		if err == nil || s.log.Status().Size != size {
			t.Errorf("the export gave %v", err)
		}
		if _, err := r.Log.Checkpoint(t.Context()); !errors.Is(err, client.ErrOtherHistory) {
			t.Error(err)
		}
		must(other.Record(t.Context(), job(t), oneEvent))
	}
	expectValid(t, other, outcome.Path, record.Sealed)
}

func TestAHomeWithNoLogRemembersOneOrRefuses(t *testing.T) {
	s := newServed(t, false)
	config := s.config()
	h := must(home.Open(config.Home))
	must(0, h.ForgoLog())
	_, err := runner.Connect(t.Context(), runner.Config{Home: h.Dir})
	wantError(t, err, "no log of its own", "--log URL")

	must(connectWith(t, config).Record(t.Context(), job(t), oneEvent))
	must(0, os.Remove(s.pinsFile))
	r := connect(t, h.Dir)
	expectValid(t, r, must(r.Record(t.Context(), job(t), oneEvent)).Path, record.Sealed)
	if _, err := os.Stat(h.KeyFile(home.Log)); err == nil || s.size() != 10 {
		t.Errorf("it made a log of its own, and the server has %d entries", s.size())
	}
	if pins := must(h.Trust()); pins.Logs[0].VKey != s.key.VKey() {
		t.Errorf("it pins %v", pins.Logs)
	}
}
