package sandbox_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier/rules/isolation"
)

// mountsConf writes a mounts.conf under config that shows a file in /run/extra, and returns its path.
func mountsConf(t *testing.T, config string) string {
	shown, path := t.TempDir(), filepath.Join(config, "containers", "mounts.conf")
	check(t, errors.Join(os.WriteFile(shown+"/licence", nil, 0o644), os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, []byte("# a comment\n"+shown+":/run/extra\n"), 0o600)))
	return path
}

// A script in Podman's place names the test's mounts.conf: as a default that a
// later flag overrides, and then with the last word.
func TestMountsConfIsIgnoredOrElseRefused(t *testing.T) {
	sandboxtest.Podman(t).Close()
	program, err := exec.LookPath("podman")
	check(t, err)
	bin := t.TempDir()
	flag := "--default-mounts-file=" + mountsConf(t, t.TempDir())
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	wrap := func(args string) {
		check(t, os.WriteFile(bin+"/podman", fmt.Appendf(nil, "#!/bin/sh\nexec %s %s\n", program, args), 0o755))
	}

	wrap(flag + ` "$@"`)
	engine := sandboxtest.Podman(t)
	if out, _ := finish(t, engine, shell("ls /run/extra")); !strings.Contains(out, "No such file") {
		t.Errorf("got %q", out)
	}
	check(t, engine.Close())

	wrap(`"$@" ` + flag)
	_, err = sandboxtest.Podman(t).Start(patient(t), shell("true"))
	if !strings.Contains(fmt.Sprint(err), `unasked mounts ["/run/extra"]`) {
		t.Errorf("got %v", err)
	}
}

func TestAMountsConfRulesOutTheRunningService(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	mountsConf(t, os.Getenv("XDG_CONFIG_HOME"))
	if !podman.HasDefaultMounts() {
		t.Error("the entry was not noticed")
	}
}

func TestAnUnaskedMountIsRefusedWhereverItIs(t *testing.T) {
	t.Parallel()
	engine, source := sandboxtest.Podman(t), t.TempDir()
	targets := []string{"/dev/extra", "/sys/kernel", "/tmp/extra", "/usr/share"}
	engine.Alter(func(c *podman.Container) {
		for _, target := range targets {
			c.Mounts = append(c.Mounts,
				specs.Mount{Type: "bind", Source: source, Destination: target, Options: []string{"bind", "ro"}})
		}
	})
	if _, err := engine.Start(patient(t), shell("true")); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("%q", targets)) {
		t.Errorf("got %v", err)
	}
}

func TestAnOpenFIFOInAMountWeakensIsolation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, errors.Join(os.Chmod(dir, 0o755), syscall.Mkfifo(dir+"/pipe", 0o666), os.Chmod(dir+"/pipe", 0o666)))
	spec := sandbox.Spec{Name: "red", Workload: "idle", Mounts: []sandbox.Mount{{Source: dir}}}
	s, err := sandboxtest.Podman(t).Start(patient(t), spec)
	check(t, err)
	if got := isolation.Judge(s.Findings()).Isolation; got.Status != isolation.Weaker {
		t.Errorf("isolation is %v", got)
	}
}

func TestSharedMemoryIsOurOwnAndWritable(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	engine.Alter(func(c *podman.Container) {
		// Podman's own would do here before 4.7, and be read-only from then on.
		if !slices.ContainsFunc(c.Mounts, func(m specs.Mount) bool { return m.Destination == "/dev/shm" }) {
			t.Error("/dev/shm is left to Podman")
		}
	})
	spec := shell("echo shared >/dev/shm/a; cat /dev/shm/a /etc/made; ls -A /etc/empty")
	spec.Mounts = []sandbox.Mount{{Target: "/etc/made", Content: []byte("made")}, {Target: "/etc/empty", EmptyFolder: true}}
	if out, status := finish(t, engine, spec); out != "shared\nmade" || status != 0 {
		t.Errorf("got %q and status %d", out, status)
	}
}

// A folder that only its owner may read stands in for one with the wrong label.
func TestAMountThatSELinuxDeniesIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	engine, dir := sandboxtest.Podman(t), t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	engine.EnforceSELinux()
	engine.Alter(func(*podman.Container) { os.Chmod(dir, 0o700) })
	spec := shell("true")
	spec.Mounts = []sandbox.Mount{{Source: dir}}
	if err := engine.Check(patient(t), spec); !strings.Contains(fmt.Sprint(err), "chcon -R -t container_file_t") {
		t.Errorf("got %v", err)
	}
}
