package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier/rules/isolation"
)

var limitWorkloads = guest.Workloads{
	// greedy asks for memory and never touches it, so nothing is at stake if it gets it.
	"greedy": func(context.Context, guest.Env) error {
		_, err := unix.Mmap(-1, 0, 2<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		return err
	},
}

func TestWeakenedProfileIsMeasuredAndRefused(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	for want, weaken := range map[string]func(*podman.Container){
		"write to its root folder|ran as root|kept the capabilities|gain privileges": func(c *podman.Container) {
			c.User, c.ReadOnly, c.CapDrop, c.NoNewPrivs = "0:0", false, nil, false
		},
		"connect to the host's loopback|process list|mounted writable": func(c *podman.Container) {
			c.Network.Mode, c.PIDs.Mode, c.ReadOnly = "host", "host", false
		},
	} {
		engine.Alter(weaken)
		_, err := engine.Start(patient(t), sandbox.Spec{Name: "leaky", Workload: "idle"})
		for reason := range strings.SplitSeq(want, "|") {
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v, want %q", err, reason)
			}
		}
	}
}

func TestDroppedLimitsAreRecorded(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	start := func() isolation.Report {
		s, err := engine.Start(patient(t), sandbox.Spec{Name: "party", Workload: "idle"})
		check(t, err)
		return s.Findings()
	}
	full := start()
	engine.Alter(func(c *podman.Container) { c.Resources = nil })
	dropped := start()
	if got := isolation.Judge(full).Limits; len(podman.Controllers()) == 3 && got.Status != isolation.Held {
		t.Errorf("with every controller, limits are %v", got)
	}
	if got := isolation.Judge(dropped).Limits; got.Status != isolation.Weaker {
		t.Errorf("with no cgroup limits, limits are %v", got)
	}
	if full.Host.UID == dropped.Host.UID {
		t.Errorf("two sandboxes share user id %d", full.Host.UID)
	}
	if digest, err := engine.Resolve(t.Context(), ""); err != nil || digest != full.ImageDigest {
		t.Errorf("the image resolves to %s, %v, but ran as %s", digest, err, full.ImageDigest)
	}
}

func TestLimitsBind(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	if out, status := finish(t, engine, sandbox.Spec{Name: "greedy", Workload: "greedy"}); status != 1 ||
		!strings.Contains(out, "cannot allocate memory") {
		t.Errorf("allocating the whole limit gave %q and status %d", out, status)
	}
	spec := shell(`head -c 2000000 /dev/zero >/tmp/big; cat /proc/1/environ
		for i in $(seq 100); do sleep 1000 & done; echo all started`)
	spec.Limits = sandbox.Limits{Tmp: 1 << 20, Pids: 48}
	out, _ := finish(t, engine, spec)
	for _, want := range []string{"No space left", "environ: Permission denied", "fork"} {
		if !strings.Contains(out, want) {
			t.Errorf("got %q, want %q", out, want)
		}
	}
}

func owner(t *testing.T, path string) int {
	info, err := os.Lstat(path)
	check(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func checkReturned(t *testing.T, work string) {
	t.Helper()
	check(t, filepath.WalkDir(work, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && owner(t, path) != os.Geteuid() {
			t.Errorf("%s belongs to user %d", path, owner(t, path))
		}
		return err
	}))
}

func TestWorkFolderIsLentAndGivenBack(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	work, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	check(t, errors.Join(os.Chmod(work, 0o700), os.WriteFile(work+"/private", []byte("mine\n"), 0o600),
		os.WriteFile(outside, nil, 0o600), os.Link(outside, work+"/twin"), os.Symlink(outside, work+"/pointer")))
	spec := shell(`set -e; echo theirs >>private; rm twin; mkdir -p a/b; cp /bin/sh a/b/sh; chmod 4755 a/b/sh
		mkfifo pipe; touch "$(printf 'a/\377')"; mkdir "$(printf '\377')"; touch "$(printf '\377')/x"; chmod 0 a private`)
	spec.WorkDir = work
	s := launch(t, engine, spec)
	check(t, s.Wait(patient(t)))
	if _, err := engine.Start(patient(t), spec); err == nil || !strings.Contains(err.Error(), "another sandbox") {
		t.Errorf("lending the folder twice gave %v", err)
	}
	if owner(t, outside) != os.Geteuid() {
		t.Error("a file outside the folder was lent")
	}
	check(t, s.Close())

	checkReturned(t, work)
	if text, err := os.ReadFile(work + "/private"); string(text) != "mine\ntheirs\n" {
		t.Errorf("the edited file holds %q, %v", text, err)
	}
	if info, err := os.Stat(work + "/a/b/sh"); err != nil || info.Mode()&fs.ModeSetuid != 0 {
		t.Errorf("the planted program is %v, %v", info, err)
	}
	check(t, os.Chmod(work+"/a", 0o700))
}

func TestMounts(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	open, private := t.TempDir(), t.TempDir()
	for path, mode := range map[string]fs.FileMode{open + "/a": 0o666, private + "/b": 0o644, private + "/key": 0o600} {
		check(t, errors.Join(os.WriteFile(path, []byte(filepath.Base(path)), mode), os.Chmod(path, mode)))
	}
	check(t, errors.Join(os.Chmod(open, 0o777), os.Chmod(private, 0o700), os.Symlink(open, private+"/link")))
	spec := shell(`exec 2>&1; cat /etc/new/a *; echo >/etc/new/a`)
	spec.Mounts, spec.Dir = []sandbox.Mount{{Source: open, Target: "/etc/new"}, {Source: private}}, private
	if out, _ := finish(t, engine, spec); !strings.HasPrefix(out, "ab/bin/sh") || !strings.Contains(out, "Read-only") {
		t.Errorf("got %q", out)
	}

	check(t, unix.Mkfifo(open+"/pipe", 0o666))
	for i, c := range []struct {
		want  string
		mount sandbox.Mount
	}{
		{"chmod -R o+rX", sandbox.Mount{Source: private + "/key"}},
		{"second door", sandbox.Mount{Source: open + "/pipe"}},
		{"needs for itself", sandbox.Mount{Source: open, Target: "/proc/1"}},
	} {
		spec.Name, spec.Mounts = fmt.Sprint("bad", i), []sandbox.Mount{c.mount}
		if _, err := engine.Start(patient(t), spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := engine.Resolve(t.Context(), "localhost/absent"); err == nil || !strings.Contains(err.Error(), "podman pull") {
		t.Errorf("a missing image gave %v", err)
	}
}
