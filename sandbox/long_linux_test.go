//go:build long

package sandbox_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

func unavailable(t *testing.T, why any) {
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func goBuild(t *testing.T, env string, args ...string) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), env)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// TestLongRootless runs this package's quick tests, and the hoplog command, as
// an ordinary user whose home is deep and private.
func TestLongRootless(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("not root, so the quick tests were rootless already")
	}
	account, err := user.Lookup("hoplog-test")
	if err != nil {
		unavailable(t, ".ci/tools/sandbox.sh makes the user for this test")
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	top, err := os.MkdirTemp("/var/tmp", "hl") // Podman wants its runtime folder short
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(top)) })
	home := filepath.Join(top, strings.Repeat("a-deep-home/", 12))
	check(t, errors.Join(os.MkdirAll(home+"/tmp", 0o700), os.Mkdir(top+"/run", 0o700)))
	tests, err := os.ReadFile("/proc/self/exe")
	check(t, errors.Join(err, os.WriteFile(home+"/tests", tests, 0o700)))
	goBuild(t, "GOBIN="+home, "install", "../cmd/hoplog")
	check(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, uid, gid), os.Chmod(path, 0o700))
	}))

	as := func(args ...string) string {
		cmd := exec.Command("/bin/sh", append([]string{"-c", `umask 077; exec "$@"`, "sh"}, args...)...)
		cmd.Dir = home
		cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home + "/tmp", "XDG_RUNTIME_DIR=" + top + "/run",
			"PATH=/usr/local/bin:/usr/bin:/bin", "CI=true"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	defer as("podman", "system", "migrate") // stops the process that holds the user's namespace

	// Podman has never run for this user, so the four race to set it up.
	out := as("sh", "-c", "./hoplog doctor & ./hoplog doctor & ./hoplog doctor & ./hoplog doctor; wait")
	if strings.Count(out, "OK       isolation") != 4 {
		t.Errorf("four doctors at once said:\n%s", out)
	}
	as("./tests", "-test.skip=^TestLong")

	out = as("sh", "-ec", `mkdir work; echo 'default: deny' >policy.yaml
		./hoplog record --policy policy.yaml --workdir work --out run.hoplog -- sh -c 'echo left >note'
		./hoplog show run.hoplog; test -O work/note`)
	if !strings.Contains(out, "coverage  gated") || !strings.Contains(out, "workdir/note, 5 bytes") {
		t.Errorf("a rootless record said:\n%s", out)
	}
	if left := as("podman", "--log-level=error", "ps", "--all", "--quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

func TestLongNoRaceChangesAProgramAfterItIsSeen(t *testing.T) { raceTheWatch(t, 300) }

func TestLongPythonServesFromTheHostSystem(t *testing.T) {
	const python = "/usr/bin/python3"
	if _, err := os.Stat(python); err != nil {
		unavailable(t, err)
	}
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		s := launch(t, engine, sandbox.Spec{Name: "blue", HostSystem: true, Serves: true,
			Files:   map[string][]byte{"page": []byte("served")},
			Command: []string{python, "-m", "http.server", "-b", "127.0.0.1", "-d", sandbox.FilesDir, sandbox.Port}})
		if got, err := get(t, s, "/page"); got != "served" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestLongChromiumRunsFromTheHostSystem(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		unavailable(t, err)
	}
	out, status := finish(t, sandboxtest.Podman(t), sandbox.Spec{Name: "browser", HostSystem: true,
		Command: []string{chromium, "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom", sandbox.DoorURL},
		Door: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Write([]byte("<html><script>document.write(6 * 7, ' drawn')</script>"))
		})})
	if status != 0 || !strings.Contains(out, "42 drawn") {
		t.Errorf("status %d: %s", status, out)
	}
}
