//go:build long && linux

package systemtest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

const page = 4096

// A disk is a small file system of the test's own.
type disk struct{ dir string }

func newDisk(t *testing.T) disk {
	d := disk{t.TempDir()}
	if err := syscall.Mount("hoplog-test", d.dir, "tmpfs", 0, "size=16m"); err != nil {
		lacking(t, "cannot mount a small tmpfs, which needs root: %v", err)
	}
	t.Cleanup(func() { syscall.Unmount(d.dir, syscall.MNT_DETACH) })
	return d
}

func (d disk) path(name string) string { return filepath.Join(d.dir, name) }

// fill leaves so many pages free.
func (d disk) fill(free int64) {
	ballast := must(os.OpenFile(d.path("ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer ballast.Close()
	if _, err := ballast.Write(make([]byte, 17<<20)); !errors.Is(err, syscall.ENOSPC) {
		panic(err)
	}
	ballast.Truncate(must(ballast.Stat()).Size() - free*page)
}

func (d disk) empty() { os.Remove(d.path("ballast")) }

func get(url string) (int, string) {
	resp := must(http.Get(url))
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

// Each round leaves one page more, so the disk fills at each write of an append in turn.
func TestLongTheLogsDiskFills(t *testing.T) {
	d := newDisk(t)
	s := newSite(t)
	s.run(0, "log", "create", "--dir", d.path("log"))
	server := s.serve("log", "serve", "--dir", d.path("log"))
	tap := s.tap(server.url)
	log, next := must(client.New(tap.url, s.trust())), hopMaker(s.recorder)
	failures := 0
	for free := range int64(32) {
		d.fill(free)
		_, err := log.Append(s.ctx, s.recorder, next(300))
		if err != nil {
			failures++
			if errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), "no space left") {
				t.Fatalf("with %d pages free: %v", free, err)
			}
			if status, why := get(server.url + "/healthz"); status != 503 || !strings.Contains(why, "no space left") {
				t.Errorf("/healthz says %d %s", status, why)
			}
		}
		if free%4 == 0 {
			// It must start again on a full disk, so that it can still be read.
			tap.point()
			server.end(syscall.SIGKILL)
			server = s.serve("log", "serve", "--dir", d.path("log"))
			tap.point(server.url)
		}
		d.empty()
		// Other leaves take the indexes of those that were half written.
		must(log.Await(s.ctx, must(log.Append(s.ctx, s.recorder, next(7)))[6]))
	}
	if failures < 10 || failures == 32 {
		t.Errorf("%d of 32 appends failed, so not every write was tried", failures)
	}
	tap.holdTo(must(client.New(server.url, s.trust())))
	s.run(0, "log", "check", d.path("log"))
}

func TestLongTheWitnessesDiskFills(t *testing.T) {
	d := newDisk(t)
	s := newSite(t)
	s.run(0, "witness", "create", "--key", "witness.key", "--state", d.path("state"))
	witness := s.tap(s.serve(append(s.witness, "--state", d.path("state"))...).url)
	s.requireWitness(witness.url)
	log := s.serve("log", "serve")
	d.fill(0)
	run := s.record(3, "--log", log.url)
	s.eventually("the run says why it waits", func() bool { return strings.Contains(run.said(), "witness localhost/w") })
	d.empty()
	if run.wait() != 0 || s.settle(log.url)[record.Sealed] != 1 {
		t.Error(run.said())
	}
	witness.holdTo(must(client.New(log.url, s.trust())))
}

// The journal and the embedded log share the disk, and it fills before or during a run.
func TestLongTheRunnersDiskFills(t *testing.T) {
	d := newDisk(t)
	s := newSiteIn(t, d.path("home"))
	for _, free := range []int64{0, 1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 22, 30, 45, 70} {
		d.fill(free)
		run := s.record(20, "--wait", "300ms")
		if run.wait() == 0 || !strings.Contains(run.said(), "no space left") {
			t.Errorf("with %d pages free, the status is %d:\n%s", free, run.wait(), run.said())
		}
		d.empty()
		must(runner.Connect(s.ctx, runner.Config{Home: s.home.Dir})).Close()
	}
	if states := s.settle(""); states[record.Failed] == 0 {
		t.Errorf("no run was interrupted: %v", states)
	}
	s.run(0, "log", "check")
}
