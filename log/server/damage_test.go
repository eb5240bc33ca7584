package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
)

// stopped returns a log of 600 entries, and a copy of it at 300.
func stopped(t *testing.T) (now, earlier *fixture) {
	now = newFixture(t)
	for range 2 {
		earlier = now.copy(t)
		s, c := now.open()
		now.publish(c, 300)
		s.Close(now.ctx)
	}
	return now, earlier
}

func (f *fixture) flip(name string, at int) {
	data := must(os.ReadFile(f.path(name)))
	data[(at+len(data))%len(data)] ^= 1
	f.write(name, data)
}

func (f *fixture) files() map[string]string {
	files := map[string]string{}
	fs.WalkDir(os.DirFS(f.Dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files[name] = string(must(os.ReadFile(f.path(name))))
		}
		return nil
	})
	return files
}

func (f *fixture) check() error {
	_, err := server.Check(f.ctx, server.Folder(f.Dir, nil), f.Trust)
	return err
}

func TestADamagedFolderIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sound, earlier := stopped(t)
	twin := earlier.copy(t)
	twin.seq = 9000
	s, c := twin.open()
	twin.publish(c, 300)
	s.Close(twin.ctx)

	remove := func(name string) func(*fixture) { return func(f *fixture) { os.RemoveAll(f.path(name)) } }
	from := func(other *fixture, name string) func(*fixture) {
		return func(f *fixture) { f.write(name, must(os.ReadFile(other.path(name)))) }
	}
	for name, damage := range map[string]func(*fixture){
		"no tree state":        remove(".state/treeState"),
		"no checkpoint":        remove("checkpoint"),
		"no tiles":             remove("tile"),
		"no last entries":      remove("tile/entries/002.p"),
		"older tree state":     from(earlier, ".state/treeState"),
		"a fork's tree state":  from(twin, ".state/treeState"),
		"a fork's checkpoint":  from(twin, "checkpoint"),
		"cut tree state":       func(f *fixture) { f.write(".state/treeState", []byte(`{"size":6`)) },
		"empty checkpoint":     func(f *fixture) { f.write("checkpoint", nil) },
		"flipped edge tile":    func(f *fixture) { f.flip("tile/1/000.p/2", 0) },
		"flipped last entries": func(f *fixture) { f.flip("tile/entries/002.p/88", 50) },
		"only tiles":           func(f *fixture) { remove("checkpoint")(f); remove(".state/treeState")(f) },
		"a full bundle in place of the last": func(f *fixture) {
			part := must(os.ReadFile(f.path("tile/entries/002.p/88")))
			f.write("tile/entries/002", bytes.Repeat(part, 3)[:256*108])
			remove("tile/entries/002.p")(f)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := sound.copy(t)
			damage(f)
			before := f.files()
			_, err := server.Open(f.ctx, f.config())
			wantError(t, err, "damaged or half restored", f.Dir, "backup", "--repair")
			if err := f.check(); !errors.Is(err, server.ErrDamaged) {
				t.Errorf("check: %v", err)
			}
			if !maps.Equal(before, f.files()) {
				t.Error("the folder was changed")
			}
		})
	}
}

func TestAFolderOfAnotherKeyIsRefused(t *testing.T) {
	t.Parallel()
	f, _ := stopped(t)
	f.Key = newKey("another/log")
	_, err := server.Open(f.ctx, f.config())
	wantError(t, err, "does not pin this log's key")
	f.Trust = must(trust.Parse("trust", append(f.Trust.Text(), "log "+f.Key.VKey()+"\n"...)))
	_, err = server.Open(f.ctx, f.config())
	wantError(t, err, "its own storage")
	f.Key, f.Trust = newKey(origin), nil
	_, err = server.Open(f.ctx, f.config())
	wantError(t, err, "not signed by a pinned log")
}

func TestDamageUnderARunningLogIsNeverSigned(t *testing.T) {
	t.Parallel()
	sound, earlier := stopped(t)
	t.Run("tree state lost", func(t *testing.T) {
		f := sound.copy(t)
		_, c := f.open()
		os.Remove(f.path(".state/treeState"))
		_, err := c.Append(f.ctx, f.recorder, f.hops(300))
		wantError(t, err, "no .state/treeState")
	})
	t.Run("rolled back", func(t *testing.T) {
		f := sound.copy(t)
		s, c := f.open()
		for name, data := range earlier.files() {
			f.write(name, []byte(data))
		}
		wantError(t, f.whyNot(s, 600), "damaged")
		_, err := c.Append(f.ctx, f.recorder, f.hops(1))
		wantError(t, err, "damaged")
		if cp := must(c.Checkpoint(f.ctx)); cp.Size != 600 {
			t.Errorf("it serves a checkpoint of %d", cp.Size)
		}
	})
}

func TestCheckFindsAFlippedByteInEveryFile(t *testing.T) {
	t.Parallel()
	f, _ := stopped(t)
	if report := must(server.Check(f.ctx, server.Folder(f.Dir, nil), f.Trust)); report.Size != 600 {
		t.Fatalf("%+v", report)
	}
	for _, name := range []string{
		"tile/0/000", "tile/0/001", "tile/0/002.p/88", "tile/1/000.p/2",
		"tile/entries/000", "tile/entries/001", "tile/entries/002.p/88",
	} {
		for _, at := range []int{0, -1} {
			f.flip(name, at)
			wantError(t, f.check(), "damaged", name)
			f.flip(name, at)
		}
	}
}

func TestRepair(t *testing.T) {
	t.Parallel()
	sound, earlier := stopped(t)
	goesOn := func(f *fixture, from uint64) {
		t.Helper()
		_, c := f.open()
		if cp := f.publish(c, 1); cp.Size != from+1 || f.check() != nil {
			t.Errorf("size %d after the repair: %v", cp.Size, f.check())
		}
	}
	mirror := sound.copy(t)
	os.RemoveAll(mirror.path(".state"))
	if err := server.Repair(mirror.ctx, mirror.Dir, mirror.Trust, false); err != nil {
		t.Fatal(err)
	}
	goesOn(mirror, 600)

	// A copy made while the log ran: an early checkpoint, and late tiles.
	torn := sound.copy(t)
	torn.write("checkpoint", must(os.ReadFile(earlier.path("checkpoint"))))
	os.RemoveAll(torn.path(".state"))
	os.RemoveAll(torn.path("tile/entries/001.p"))
	wantError(t, server.Repair(torn.ctx, torn.Dir, torn.Trust, false), "--discard-unpublished")
	if err := server.Repair(torn.ctx, torn.Dir, torn.Trust, true); err != nil {
		t.Fatal(err)
	}
	goesOn(torn, 300)

	sound.flip("tile/entries/000", 9)
	wantError(t, server.Repair(sound.ctx, sound.Dir, sound.Trust, true), "needs a backup", "tile/entries/000")
}

func TestOnlyPublishedTilesAreServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.peer("w", false)
	f.trust("quorum w", w)
	s, c := f.open()
	f.publish(c, 10)
	// What a crash leaves of a batch that was never logged.
	f.write("tile/0/000.p/15", make([]byte, 15*32))
	f.write("tile/entries/000.p/15", make([]byte, 30))
	f.publish(c, 10)
	w.leave()
	f.add(c, 300)

	for _, path := range []string{
		"/tile/0/000", "/tile/entries/000", "/tile/0/000.p/21", "/tile/0/001.p/64", "/tile/1/000.p/1",
		"/tile/00/000.p/5", "/tile/0/x000/000.p/5", "/tile/63/000", "/tile/0/.p", "/.state/treeState",
		"/tile/..%2f.state%2ftreeState",
	} {
		if w := request(s, "GET", path, nil); w.Code != 404 || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s: %d, %v", path, w.Code, w.Header())
		}
	}
	for path, size := range map[string]int{"tile/0/000": 15 * 32, "tile/entries/000": 15 * 108} {
		w := request(s, "GET", "/"+path+".p/15", nil)
		if !bytes.Equal(w.Body.Bytes(), must(os.ReadFile(f.path(path)))[:size]) {
			t.Errorf("%s.p/15 is not what the log holds", path)
		}
		if !strings.Contains(w.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %v", path, w.Header())
		}
	}
	if got := request(s, "GET", "/checkpoint", nil).Header().Get("Cache-Control"); got != "no-store" {
		t.Errorf("the checkpoint may be cached: %s", got)
	}
}

func TestPartialTilesAreSwept(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, c := f.open()
	early := f.publish(c, 100)
	for range 10 {
		f.add(c, 100)
	}
	f.publish(c, 1)
	want := []string{f.path("tile/0/004.p"), f.path("tile/1/000.p"), f.path("tile/entries/004.p")}
	f.eventually(fmt.Sprint("only these are left: ", want), func() bool {
		return slices.Equal(must(filepath.Glob(f.path("tile/*/*.p"))), want)
	})
	for _, reader := range []*client.Client{c, client.Folder(f.Dir, f.Trust)} {
		if err := reader.Tree(early).Entries(f.ctx, 0, 100, func(uint64, []byte) error { return nil }); err != nil {
			t.Error(err)
		}
	}
}

func TestAwaitingAnEntryThatTheLogLacksIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, c := f.open()
	_, err := c.Await(f.ctx, f.add(c, 2)+1)
	if wantError(t, err, "holds 2 entries"); !errors.Is(err, client.ErrRefused) {
		t.Error("waiting longer cannot help")
	}
}
