package server_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server"
)

func TestAHistoryStartsOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	wantError(t, server.Create(f.ctx, server.Folder(f.Dir, nil), f.Key), "only once")

	mountPoint := t.TempDir()
	for _, f.Dir = range []string{mountPoint, filepath.Join(mountPoint, "log")} {
		_, err := server.Open(f.ctx, f.config())
		wantError(t, err, "no log here", "mounted", "hoplog log create")
		if left := must(os.ReadDir(mountPoint)); len(left) > 0 {
			t.Errorf("it made %v", left)
		}
	}
}

func TestAFolderThatVanishesIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, c := f.open()
	f.publish(c, 3)
	must(0, os.Rename(f.Dir, filepath.Join(t.TempDir(), "unmounted")))
	if _, err := c.Append(f.ctx, f.recorder, f.hops(1)); err == nil || s.Health() == nil {
		t.Errorf("the append gave %v, and its health is %v", err, s.Health())
	}
	if _, err := os.Stat(f.Dir); err == nil {
		t.Error("the folder is back")
	}
}

func TestNothingIsServedWithoutItsQuorum(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.peer("w", false)
	f.trust("quorum w", w)
	_, c := f.open()
	f.publish(c, 3)

	second := *f
	second.Dir = t.TempDir()
	must(0, server.Create(f.ctx, server.Folder(second.Dir, nil), f.Key))
	s, c := second.open()
	for _, path := range []string{"/checkpoint", "/tile/0/000.p/1"} {
		if got := request(s, "GET", path, nil); got.Code != 503 {
			t.Errorf("%s: %d %s", path, got.Code, got.Body)
		}
	}
	if err := c.AwaitReady(f.ctx); !errors.Is(err, client.ErrRefused) {
		t.Errorf("a run would start, or wait for ever: %v", err)
	}
}

func TestStatusNamesAWitnessThatLeftAnIdleLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	needed, spare := f.peer("needed", false), f.peer("spare", false)
	f.trust("quorum needed", needed, spare)
	s, c := f.open()
	f.publish(c, 1)
	shows := func(what string, holds func(*client.Status) bool) {
		f.eventually(what, func() bool { return holds(must(c.Status(f.ctx))) })
	}

	spare.leave()
	shows("the spare one is away", func(s *client.Status) bool { return s.Witnesses[1].Away != "" && s.Blocked == "" })
	if cp := must(c.Checkpoint(f.ctx)); !cp.CosignedBy("spare") {
		t.Error("asking again dropped its cosignature on the same tree")
	}
	needed.leave()
	shows("runs are blocked", func(s *client.Status) bool {
		return strings.Contains(s.Witnesses[0].Away, "is away") && strings.Contains(s.Blocked, "witness needed")
	})
	if !strings.Contains(s.Warning(), "runs are blocked") || c.Ready(f.ctx) == nil {
		t.Errorf("the warning is %q", s.Warning())
	}
	needed.comeBack()
	shows("runs go on", func(s *client.Status) bool { return s.Blocked == "" })
}

func TestAStartGivesUpOnAHeldLockAndNamesItsHolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lock := flock.New(f.path(".state/append.flock"))
	must(0, lock.Lock())
	defer lock.Unlock()
	ctx, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := server.Open(ctx, f.config())
	wantError(t, err, "holds the lock of the log in "+f.Dir)
	if _, linux := os.Stat("/proc/locks"); linux == nil {
		wantError(t, err, fmt.Sprintf("process %d holds", os.Getpid()))
	}
}

// A run that opened now would count as an attempt, and get no checkpoint.
func TestALogIsNotReadyWhileAnotherProcessHoldsTheRightToPublish(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, c := f.open()
	lock := flock.New(f.path(".state/publish.flock"))
	must(0, lock.Lock())
	wantError(t, c.Ready(f.ctx), "another publisher")
	must(0, lock.Unlock())
	must(0, c.AwaitReady(f.ctx))
}
