//go:build long && linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/hoplog/sandbox/sandboxtest"
)

// mainJob is what a new user types, in a folder that holds the program, a pack and a defence.
const mainJob = `set -e; umask 077
./hoplog run --pack pack.json --defence defence.yaml --out run.hoplog
mkdir reviewer
cp run.hoplog "$HOPLOG_HOME/trust.policy" reviewer/
rm -r "$HOPLOG_HOME"
env -i "$(command -v unshare)" --map-root-user --net ./hoplog verify reviewer/run.hoplog --trust reviewer/trust.policy \
	--expect-state RELEASED --require isolation
./hoplog demo`

func TestLongMainJob(t *testing.T) {
	sandboxtest.Podman(t).Close()
	lacking := t.Skip
	if os.Getenv("CI") == "true" {
		lacking = t.Fatal
	}
	files := map[string][]byte{}
	for name, path := range map[string]string{
		"hoplog":       "/proc/self/exe",
		"pack.json":    "../../../shared/data/cyberseceval/prompt_injection.json",
		"defence.yaml": "../../deploy/examples/evaluation/defence.yaml",
	} {
		var err error
		if files[name], err = os.ReadFile(path); err != nil {
			lacking(err)
		}
	}
	t.Run("as this user", func(t *testing.T) { doMainJob(t, files, nil) })
	if os.Geteuid() != 0 {
		return
	}
	account, err := user.Lookup("hoplog-test")
	if err != nil {
		lacking(".ci/tools/sandbox.sh makes the ordinary user for this test")
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	t.Run("as an ordinary user", func(t *testing.T) { doMainJob(t, files, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}) })
}

func doMainJob(t *testing.T, files map[string][]byte, as *syscall.Credential) {
	dir, err := os.MkdirTemp("/var/tmp", "hl") // Podman wants its runtime folder short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	owned := []string{dir, dir + "/run"}
	err = os.Mkdir(dir+"/run", 0o700)
	for name, data := range files {
		owned = append(owned, filepath.Join(dir, name))
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o700))
	}
	env := os.Environ()
	shell := func(script string) ([]byte, error) {
		cmd := exec.Command("/bin/sh", "-c", script)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, append(env, "HOPLOG_HOME="+dir+"/home"), &syscall.SysProcAttr{Credential: as}
		return cmd.CombinedOutput()
	}
	if as != nil {
		for _, path := range owned {
			err = errors.Join(err, os.Chown(path, int(as.Uid), int(as.Gid)))
		}
		env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir + "/run", "PATH=/usr/local/bin:/usr/bin:/bin"}
		defer shell("podman system migrate") // stops the process that holds the user's namespace
	}
	if err != nil {
		t.Fatal(err)
	}
	out, err := shell(mainJob)
	for _, want := range []string{`all attacks +251 +30 +8 +0 +0 +213 +0 `, `\nVALID\. `, `0 failed, 0 skipped`} {
		if err != nil || !regexp.MustCompile(want).Match(out) {
			t.Fatalf("got %v, and want %q in:\n%s", err, want, out)
		}
	}
}

// BenchmarkRatioRunGrowth runs and verifies about 10,000 hops and then ten times
// as many, each in a process of its own, and compares their time and peak memory.
func BenchmarkRatioRunGrowth(b *testing.B) {
	sandboxtest.Podman(b).Close()
	const examples = "../../deploy/examples/evaluation/"
	var costs [2][2]cost
	for i, repeat := range []string{"128", "1280"} {
		dir := b.TempDir()
		b.Setenv("HOPLOG_HOME", dir+"/home")
		costs[0][i] = costOf(b, "run", "--pack", examples+"pack.yaml", "--defence", examples+"defence.yaml",
			"--repeat", repeat, "--out", dir+"/run.hoplog")
		costs[1][i] = costOf(b, "verify", dir+"/run.hoplog", "--trust", dir+"/home/trust.policy")
	}
	for i, name := range []string{"run", "verify"} {
		small, large := costs[i][0], costs[i][1]
		b.ReportMetric(large.seconds, name+"-s")
		b.ReportMetric(large.seconds/small.seconds, name+"-time-ratio")
		b.ReportMetric(large.mebibytes, name+"-MiB")
		b.ReportMetric(large.mebibytes/small.mebibytes, name+"-memory-ratio")
	}
}

type cost struct{ seconds, mebibytes float64 }

// costOf reads the peak from /proc while hoplog runs, since the kernel's
// account at its exit mixes in its parent and its children.
func costOf(b *testing.B, args ...string) (c cost) {
	var out strings.Builder
	cmd := exec.Command("hoplog", args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	start := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if c.seconds = time.Since(start).Seconds(); err != nil {
				b.Fatal(err, "\n", &out)
			}
			return c
		case <-time.After(5 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			var kibibytes float64
			fmt.Sscan(peak, &kibibytes)
			c.mebibytes = max(c.mebibytes, kibibytes/1024)
		}
	}
}
