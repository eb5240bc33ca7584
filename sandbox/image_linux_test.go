package sandbox_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/sandboxtest"
)

var imageWorkloads = guest.Workloads{
	"describe": func(context.Context, guest.Env) error {
		dir, _ := os.Getwd()
		note, err := os.ReadFile("note")
		fmt.Println(dir, string(note), os.Getenv("FLAVOUR"))
		return err
	},
}

// importImage makes an image of files, with Containerfile instructions.
func importImage(t *testing.T, files map[string]string, changes ...string) string {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name, text := range files {
		check(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(text))}))
		w.Write([]byte(text))
	}
	path := filepath.Join(t.TempDir(), "image.tar")
	check(t, errors.Join(w.Close(), os.WriteFile(path, archive.Bytes(), 0o600)))
	name := "localhost/hoplog-test-" + strings.ToLower(rand.Text())
	args := []string{"import"}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	check(t, podman.Run(t.Context(), append(args, path, name)...))
	t.Cleanup(func() { check(t, podman.Run(context.Background(), "rmi", name)) })
	return name
}

// The image asks the loader, in both ways, to load a library into the guest.
// The loader complains of each that it is told of, and with LD_TRACE_LOADED_OBJECTS
// it would not run the guest at all.
func TestImageGivesItsWorkloadEverythingAndTheGuestNothing(t *testing.T) {
	t.Parallel()
	sandboxtest.Podman(t).Close()
	name := importImage(t, map[string]string{"app/note": "hello", "etc/ld.so.preload": "/planted.so\n"},
		"WORKDIR /app", "ENV FLAVOUR=plain", "ENV LD_TRACE_LOADED_OBJECTS=1", "VOLUME /data", "USER 0",
		`ENTRYPOINT ["/app/absent"]`)
	engine := sandboxtest.Podman(t)
	digest, err := engine.Resolve(t.Context(), name)
	check(t, err)

	var out bytes.Buffer
	s := launch(t, engine, sandbox.Spec{Name: "party", Image: digest, Workload: "describe", Stdout: &out})
	check(t, s.Wait(patient(t)))
	if out.String() != "/app hello plain\n" || s.Findings().ImageDigest != digest {
		t.Errorf("got %q from the image %s", &out, s.Findings().ImageDigest)
	}
	if log, err := os.ReadFile(engine.SessionDir() + "/1-party/guest.log"); err != nil || len(log) > 0 {
		t.Errorf("the guest's own output is %q, %v", log, err)
	}
	if out, status := finish(t, engine, sandbox.Spec{Name: "own", Image: name}); status != 127 ||
		!strings.Contains(out, "/app/absent") {
		t.Errorf("the image's own command gave %q and status %d", out, status)
	}
}

func TestGuestThatDiesAtOnceIsExplained(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	engine.Alter(func(c *podman.Container) { c.Command = []string{"guest", "nonsense"} })
	_, err := engine.Start(patient(t), sandbox.Spec{Name: "party", Workload: "idle"})
	if err == nil || !strings.Contains(err.Error(), "starts this command itself") {
		t.Errorf("got %v", err)
	}
}

func TestRunningServiceIsUsed(t *testing.T) {
	sandboxtest.Podman(t).Close()
	runtime.LockOSThread() // the service ends with this thread
	dir := t.TempDir()
	service, socket := podman.Service(dir), filepath.Join(dir, podman.SocketFile)
	check(t, service.Start())
	defer func() { service.Process.Signal(syscall.SIGTERM); service.Wait() }()
	eventually(t, "the service listens", func() bool { _, err := os.Stat(socket); return err == nil })

	t.Setenv("CONTAINER_HOST", "unix://"+socket)
	engine, err := sandbox.Open(patient(t), sandbox.Config{})
	check(t, err)
	defer engine.Close()
	if _, err := os.Stat(filepath.Join(engine.SessionDir(), podman.SocketFile)); err == nil {
		t.Error("a private service was started as well")
	}
	if out, _ := finish(t, engine, shell("echo served")); out != "served\n" {
		t.Errorf("got %q", out)
	}
}
