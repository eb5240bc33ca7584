package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/sandboxtest"
)

// beRunner is the main function of a runner that a test will kill. It has one
// sandbox at work and one that waits.
func beRunner(work string) error {
	ctx := context.Background()
	engine, err := sandbox.Open(ctx, sandbox.Config{PrivateService: true})
	if err != nil {
		return err
	}
	if _, err := engine.Start(ctx, sandbox.Spec{Name: "waiting", Workload: "idle"}); err != nil {
		return err
	}
	spec := shell(`touch made; echo "$0"; exec sleep 1000`)
	spec.Command, spec.WorkDir, spec.Stdout = append(spec.Command, engine.SessionDir()), work, os.Stdout
	s, err := engine.Start(ctx, spec)
	if err != nil {
		return err
	}
	return errors.Join(s.Run(), s.Wait(ctx))
}

// A runner is a child process in beRunner.
type runner struct {
	*exec.Cmd
	session, work string
}

func startRunner(t *testing.T, binary, temp string) runner {
	r := runner{Cmd: exec.Command("/bin/sh", "-c", `umask 077; exec "$0"`, binary), work: t.TempDir()}
	r.Env = append(os.Environ(), runnerVariable+"="+r.work, "TMPDIR="+temp)
	r.Stderr, r.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	out, err := r.StdoutPipe()
	check(t, errors.Join(err, r.Start()))
	t.Cleanup(func() { r.Process.Kill(); r.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	r.session = strings.TrimSpace(line)
	return r
}

// helpers returns the reaper and the service, which name or work in the session's folder.
func (r runner) helpers() (reaper int, all []int) {
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		args, _ := proc.CmdLine()
		if len(args) > 3 && args[2] == "reap" && args[3] == r.session {
			reaper, all = proc.PID, append(all, proc.PID)
		} else if cwd, _ := proc.Cwd(); strings.HasPrefix(cwd, r.session) && strings.Contains(fmt.Sprint(args), "service") {
			all = append(all, proc.PID)
		}
	}
	return reaper, all
}

func (r runner) containers(t *testing.T) int {
	id := r.session[strings.LastIndexByte(r.session, '-'):]
	out, err := podman.Command(t.Context(), "ps", "--all", "--quiet", "--filter", "name=hoplog"+id).Output()
	check(t, err)
	return len(strings.Fields(string(out)))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := patient(t); !holds(); time.Sleep(100 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("it never came about that", what)
		}
	}
}

func (r runner) checkGone(t *testing.T) {
	eventually(t, "the session is gone", func() bool {
		_, err := os.Stat(r.session)
		_, helpers := r.helpers()
		return err != nil && len(helpers) == 0
	})
	if n := r.containers(t); n != 0 {
		t.Errorf("%d containers are left", n)
	}
	checkReturned(t, r.work)
}

// The runner here also has a private binary, a strict umask, and a temporary
// folder too deep for a socket's address.
func TestKilledRunnerLeavesNothing(t *testing.T) {
	t.Parallel()
	sandboxtest.Podman(t).Close()
	deep := filepath.Join(t.TempDir(), strings.Repeat("deep folder/", 20))
	binary := filepath.Join(deep, "runner")
	program, err := os.ReadFile("/proc/self/exe")
	check(t, errors.Join(err, os.MkdirAll(deep, 0o700)))
	syscall.ForkLock.RLock() // or another test's child could keep the file busy
	err = os.WriteFile(binary, program, 0o700)
	syscall.ForkLock.RUnlock()
	check(t, err)

	r := startRunner(t, binary, deep)
	if _, helpers := r.helpers(); len(helpers) < 2 || r.containers(t) != 2 {
		t.Fatalf("the runner has the helpers %v and %d containers", helpers, r.containers(t))
	}
	check(t, syscall.Kill(-r.Process.Pid, syscall.SIGKILL))
	r.checkGone(t)
}

func TestNextEngineSweepsOnlyTheDead(t *testing.T) {
	sandboxtest.Podman(t).Close()
	temp := t.TempDir()
	binary, err := os.Executable()
	check(t, err)
	r := startRunner(t, binary, temp)
	t.Setenv("TMPDIR", temp)
	check(t, sandboxtest.Podman(t).Close())
	if n := r.containers(t); n != 2 {
		t.Fatalf("a live runner has %d containers after a sweep", n)
	}

	reaper, _ := r.helpers()
	if reaper == 0 {
		t.Fatal("there is no reaper")
	}
	check(t, errors.Join(syscall.Kill(reaper, syscall.SIGKILL), r.Process.Kill()))
	r.Wait()
	eventually(t, "the service ends with its reaper", func() bool { _, all := r.helpers(); return len(all) == 0 })
	if owner(t, r.work) == os.Geteuid() {
		t.Fatal("something gave the folder back before the sweep")
	}
	check(t, sandboxtest.Podman(t).Close())
	r.checkGone(t)
}
