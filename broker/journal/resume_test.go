package journal_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
)

func file(j *journal.Journal) string { return filepath.Join(j.Dir(), "journal") }

func TestLiveJournalIsLocked(t *testing.T) {
	r := newRig(t)
	j := r.create()
	if _, err := r.resume(j.Dir()); !errors.Is(err, journal.ErrLocked) || !journal.Live(j.Dir()) {
		t.Fatalf("while it is open: %v", err)
	}
	j.Close()
	if journal.Live(j.Dir()) {
		t.Fatal("it is live after Close")
	}
}

func TestJournalCutFromEightHopsToFourIsRefused(t *testing.T) {
	r := newRig(t)
	j := r.create()
	appendNotes(j, 3)
	four := must(os.ReadFile(file(j)))
	appendNotes(j, 4)
	must(0, j.Settle(t.Context()))
	j.Close()
	must(0, os.WriteFile(file(j), four, 0o600))
	// The indexes give the cut away. Without them, only the log does.
	for _, indexes := range []int64{8, 4, 0} {
		must(0, os.Truncate(filepath.Join(j.Dir(), "indexes"), 8*indexes))
		if _, err := r.resume(j.Dir()); !errors.Is(err, journal.ErrBehindLog) {
			t.Errorf("with %d indexes: %v", indexes, err)
		}
	}
}

func TestTornEndIsMovedAside(t *testing.T) {
	r := newRig(t)
	j := r.create()
	appendNotes(j, 1)
	j.Close()
	whole := must(os.ReadFile(file(j)))
	j = must(r.resume(j.Dir()))
	j.Hold()
	appendNotes(j, 1)
	j.Close()
	last := must(os.ReadFile(file(j)))[len(whole):]
	garbled := bytes.Clone(last)
	garbled[len(garbled)-1] ^= 1
	for _, tail := range [][]byte{last[:3], last[:len(last)-1], garbled, append(make([]byte, 4096), last...)} {
		must(0, os.WriteFile(file(j), slices.Concat(whole, tail), 0o600))
		resumed := must(r.resume(j.Dir()))
		resumed.Hold()
		appendNotes(resumed, 1)
		resumed.Close()
		kept := must(filepath.Glob(filepath.Join(j.Dir(), "torn-*")))
		if hops := read(j.Dir()); len(hops) != 3 || len(kept) != 1 || !bytes.Equal(must(os.ReadFile(kept[0])), tail) {
			t.Errorf("after a tail of %d bytes: %d hops, and %v", len(tail), len(hops), kept)
		}
	}
}

func TestUnusedRoomIsNoTornEnd(t *testing.T) {
	r := newRig(t)
	j := r.create()
	appendNotes(j, 3)
	live := must(os.ReadFile(file(j)))
	j.Close()
	closed := must(os.ReadFile(file(j)))
	if runtime.GOOS == "linux" && len(closed) >= len(live) {
		t.Errorf("it had %d bytes while live, and %d once closed", len(live), len(closed))
	}
	// This is what a kill leaves.
	must(0, os.WriteFile(file(j), live, 0o600))
	must(r.resume(j.Dir())).Close()
	if kept := must(filepath.Glob(filepath.Join(j.Dir(), "torn-*"))); len(kept) > 0 || !bytes.Equal(must(os.ReadFile(file(j))), closed) {
		t.Errorf("the room was not given back, or was kept as %v", kept)
	}
}

func TestLeafWhoseAnswerWasLostCountsOnce(t *testing.T) {
	r := newRig(t)
	j := r.create()
	r.mute.Store(true)
	appendNotes(j, 1)
	<-r.lost
	<-r.lost
	j.Close()
	r.mute.Store(false)
	resumed := must(r.resume(j.Dir()))
	must(0, resumed.Seal())
	must(0, resumed.Settle(t.Context()))
	var indexes []uint64
	must(0, journal.ReadShipped(j.Dir(), func(hop *record.Hop) error {
		indexes = append(indexes, hop.Index)
		return nil
	}))
	logged := r.logged()
	if len(indexes) != 3 || len(logged) < 4 {
		t.Fatalf("the hops are at %v in %v", indexes, logged)
	}
	for seq, index := range indexes {
		if logged[index] != uint64(seq) {
			t.Errorf("hop %d is not at %d in %v", seq, index, logged)
		}
	}
}

func TestJournalOfAnotherKeyOrVersionIsRefused(t *testing.T) {
	r := newRig(t)
	j := r.create()
	j.Close()
	r.config.Key = newKey("recorder")
	if _, err := r.resume(j.Dir()); err == nil {
		t.Error("another key took the run over")
	}
	must(0, os.WriteFile(file(j), bytes.Replace(must(os.ReadFile(file(j))), []byte("journal 2"), []byte("journal 3"), 1), 0o600))
	if _, err := r.resume(j.Dir()); !errors.Is(err, record.ErrNewerFormat) {
		t.Errorf("version 3: %v", err)
	}
}
