package audit_test

import (
	"bytes"
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// files returns what is under a log's tile folder.
func files(dir string) (paths []string) {
	filepath.WalkDir(filepath.Join(dir, "tile"), func(path string, d fs.DirEntry, _ error) error {
		if !d.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// serve puts a folder behind a URL. The hook sees each request first, and may answer it.
func serve(t *testing.T, dir string, hook func(http.ResponseWriter, *http.Request) bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hook(w, r) {
			http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFlippedByteInAnyTileFails(t *testing.T) {
	t.Parallel()
	r := open(alice, "s").hops(600).seal()
	l, state := newLog(t, r.leaves[:300]), t.TempDir()
	l.append(r.leaves[300:550]).publish()
	l.append(r.leaves[550:]).publish()
	// The state must not make a later audit of a folder skip anything.
	expect(t, check(t, audit.Config{Log: l.dir, State: state}), audit.Valid, "SEALED/602")
	for _, path := range files(l.dir) {
		good := must(os.ReadFile(path))
		for _, at := range []int{0, len(good) / 2, len(good) - 1} {
			bad := slices.Clone(good)
			bad[at] ^= 1
			os.WriteFile(path, bad, 0o644)
			expect(t, check(t, audit.Config{Log: l.dir, State: state}), audit.Invalid, "corrupt")
		}
		os.WriteFile(path, good, 0o644)
	}
	os.Remove(filepath.Join(l.dir, "tile/entries/001"))
	expect(t, check(t, audit.Config{Log: l.dir}), audit.Incomplete, "missing")
}

func TestWhatACrashLeftBehindIsNoFault(t *testing.T) {
	start := open(alice, "s").hops(3)
	l, crashed := newLog(t, start.hops(9).leaves), newLog(t, start.hops(2).leaves)
	for _, name := range []string{"tile/0/000.p/6", "tile/entries/000.p/6"} {
		l.write(name, must(os.ReadFile(filepath.Join(crashed.dir, name))))
	}
	expect(t, check(t, audit.Config{Log: l.dir}), audit.Valid, "UNFINISHED/13")
}

func TestThePinsChooseTheLogAndTheQuorum(t *testing.T) {
	l := newLog(t, open(alice, "s").leaves)
	for _, name := range []string{origin, "example.com/elsewhere"} {
		expect(t, check(t, audit.Config{Log: l.dir, Trust: must(trust.FromKey(newKey(name).VKey()))}), audit.Invalid, "checkpoint")
	}
	skey, vkey, _ := cosig.GenerateMLDSAKey("example.org/w")
	policy := must(trust.Parse("t", []byte("log "+logKey.VKey()+"\nwitness w "+vkey+"\nquorum w")))
	expect(t, check(t, audit.Config{Log: l.dir, Trust: policy}), audit.Incomplete, "UNFINISHED/1; quorum")
	l.publish(must(cosig.NewSignerForCosignatureV1(skey)))
	if r := check(t, audit.Config{Log: l.dir, Trust: policy}); r.Verdict != audit.Valid || r.CosignedAt.IsZero() || !r.Independent {
		t.Errorf("%+v", r)
	}
}

func TestACosignatureFromTheFutureDoesNotDateTheLog(t *testing.T) {
	l := newLog(t, open(alice, "s").leaves)
	skey, vkey, _ := cosig.GenerateMLDSAKey("example.org/w")
	policy := must(trust.Parse("t", []byte("log "+logKey.VKey()+"\nwitness w "+vkey+"\nquorum w")))
	l.publish(must(cosig.NewSignerForCosignatureV1(skey)))
	// The clock in a bubble starts in the year 2000.
	synctest.Test(t, func(t *testing.T) {
		r := check(t, audit.Config{Log: l.dir, Trust: policy})
		expect(t, r, audit.Incomplete, "UNFINISHED/1; quorum")
		wantText(t, r, "undated", "is in the future here")
	})
}

func TestALogThatShrankOrForkedIsRefusedWithEvidence(t *testing.T) {
	start := open(alice, "s").hops(3)
	honest := start.hops(4)
	l := newLog(t, honest.leaves)
	for want, others := range map[string][]run{
		"shrank":            {start},
		"split-view by log": {start.hops(4), start.hops(300)},
	} {
		for _, other := range others {
			c := audit.Config{Log: l.dir, State: t.TempDir()}
			check(t, c)
			liar := newLog(t, other.leaves)
			c.Log = liar.dir
			check(t, c) // a refusal must not become the new memory
			r := check(t, c)
			expect(t, r, audit.Invalid, want)
			for name, log := range map[string]*tileLog{"earlier": l, "later": liar} {
				if saved, _ := os.ReadFile(filepath.Join(r.Faults[0].Evidence, name+".checkpoint")); !bytes.Equal(saved, log.publish()) {
					t.Errorf("%s: the %s checkpoint is not saved", want, name)
				}
			}
			c.Log = l.dir
			expect(t, check(t, c), audit.Valid, "UNFINISHED/8")
		}
	}
}

func TestANewKeyDoesNotWipeTheHistory(t *testing.T) {
	start, next := open(alice, "s"), newKey(origin)
	c := audit.Config{Log: newLog(t, start.hops(2).leaves).dir, State: t.TempDir()}
	check(t, c)
	forked := newLog(t, start.hops(5).leaves)
	text, _, _ := strings.Cut(string(forked.publish()), "\n\n")
	forked.write("checkpoint", must(note.Sign(&note.Note{Text: text + "\n"}, next.Note())))
	c.Log, c.Trust = forked.dir, must(trust.Parse("t", []byte("log "+logKey.VKey()+"\nlog "+next.VKey()+"\nquorum none")))
	expect(t, check(t, c), audit.Invalid, "split-view by log")
}

func TestAURLIsResumed(t *testing.T) {
	t.Parallel()
	first, second := open(alice, "s").hops(600), open(bob, "s").seal()
	l := newLog(t, second.leaves, first.leaves)
	var firstBundle atomic.Int32
	c := audit.Config{State: t.TempDir(), Log: serve(t, l.dir, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/tile/entries/000" || firstBundle.Add(1) > 1 {
			return false
		}
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})}
	expect(t, check(t, c), audit.Valid, "SEALED/2 UNFINISHED/601")
	l.append(first.seal().tail(), second.release().tail()).publish()
	r := check(t, c)
	if expect(t, r, audit.Valid, "RELEASED/3 SEALED/602"); r.Resumed != 603 || firstBundle.Load() != 2 {
		t.Errorf("resumed at %d, and asked for the first bundle %d times", r.Resumed, firstBundle.Load())
	}

	// Faults are remembered, and progress that is damaged or unwanted is read again.
	l.append(first.seal().tail()).publish()
	const forked = "RELEASED/3 SEALED/602; fork by recorder"
	expect(t, check(t, c), audit.Invalid, forked)
	expect(t, check(t, c), audit.Invalid, forked)
	os.WriteFile(must(filepath.Glob(filepath.Join(c.State, "*.runs")))[0], []byte("{"), 0o600)
	for _, c.Full = range []bool{false, true} {
		if r := check(t, c); r.Resumed != 0 || gist(r) != forked {
			t.Errorf("resumed at %d: %s", r.Resumed, gist(r))
		}
	}
}

func TestABundleIsPlacedAmongTheAttempts(t *testing.T) {
	ours := open(alice, "s").seal()
	l := newLog(t, open(alice, "s").end(record.Failed).leaves, open(bob, "s").leaves, ours.leaves)
	old := newLog(t)
	bundle := &audit.Bundle{Run: ours.last.Run, Checkpoint: must(pins.Open(l.publish()))}
	l.append(open(alice, "s2").leaves, open(bob, "t").leaves, open(alice, "s").leaves).publish()

	r := check(t, audit.Config{Log: l.dir, Bundle: bundle})
	if a := r.Attempt; a.Number != 3 || a.Of != 4 || a.ByRecorder != 3 || len(a.Elsewhere) != 1 || a.Elsewhere[0].Subject != "s2" {
		t.Errorf("%+v", a)
	}
	if got := gist(r.Under("s")); got != "FAILED/2 UNFINISHED/1 SEALED/2 UNFINISHED/1" {
		t.Error(got)
	}
	expect(t, check(t, audit.Config{Log: old.dir, Bundle: bundle}), audit.Incomplete, "behind")
	hiding := newLog(t, ours.leaves, open(bob, "t").hops(9).leaves)
	expect(t, check(t, audit.Config{Log: hiding.dir, Bundle: bundle}), audit.Invalid, "split-view by log")
}

func TestAMirrorIsAWholeLogAndTakesNothingUnverified(t *testing.T) {
	t.Parallel()
	r, l := open(alice, "s").hops(1100), newLog(t)
	c := audit.Config{Log: serve(t, l.dir, func(http.ResponseWriter, *http.Request) bool { return false }), State: t.TempDir()}
	l.append(r.leaves[:100]).publish()
	check(t, c) // the mirror starts behind the saved progress
	c.Mirror = filepath.Join(t.TempDir(), "mirror")
	for _, size := range []uint64{100, 101, 256, 700, 1024} {
		l.append(r.leaves[l.tree.End():size]).publish()
		expect(t, check(t, c), audit.Valid, gist(check(t, audit.Config{Log: c.Mirror})))
	}
	l.append(r.leaves[1024:]).publish()
	l.write("tile/entries/004.p/77", bytes.Repeat([]byte{0}, 154))
	expect(t, check(t, c), audit.Invalid, "corrupt")
	for _, path := range files(c.Mirror) {
		source, _ := os.ReadFile(filepath.Join(l.dir, must(filepath.Rel(c.Mirror, path))))
		replaced := strings.Contains(path, "entries") && filepath.Ext(filepath.Dir(path)) == ".p"
		if !bytes.Equal(must(os.ReadFile(path)), source) || replaced {
			t.Errorf("%s should not be in the mirror", path)
		}
	}
	forked := newLog(t, open(bob, "s").hops(1100).leaves)
	expect(t, check(t, audit.Config{Log: forked.dir, Mirror: c.Mirror}), audit.Invalid, "split-view by log")
	expect(t, check(t, audit.Config{Log: c.Mirror}), audit.Valid, "UNFINISHED/1024")

	if _, err := audit.Open(audit.Config{Log: c.Log, Trust: pins, Mirror: l.dir}); err == nil {
		t.Error("a folder that is not a mirror would be overwritten")
	}
}

func TestFollowReportsChangesOutlastsAnOutageAndStopsAtAFork(t *testing.T) {
	start := open(alice, "s").hops(1)
	l := newLog(t, open(bob, "t").seal().leaves, start.leaves)
	var down atomic.Bool
	url := serve(t, l.dir, func(w http.ResponseWriter, _ *http.Request) bool {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return true
		}
		return false
	})
	var seen []string
	news := func(r *audit.Report) error {
		if seen = append(seen, gist(r)); len(seen) == 2 {
			l.write("checkpoint", newLog(t, start.hops(3).leaves).publish())
		}
		down.Store(len(seen) == 1)
		return nil
	}
	trouble := func(error) {
		l.append(start.seal().tail()).publish()
		down.Store(false)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	last := must(must(audit.Open(audit.Config{Log: url, Trust: pins})).Follow(ctx, time.Millisecond, news, trouble))
	if want := []string{"SEALED/2 UNFINISHED/2", "SEALED/3", "split-view by log"}; !slices.Equal(seen, want) || !last.Refused {
		t.Errorf("%q", seen)
	}
}
