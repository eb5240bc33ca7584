package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"testing"
	"time"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// runnerVariable makes the test binary a runner, with the work folder that it names.
const runnerVariable = "HOPLOG_TEST_RUNNER"

func TestMain(m *testing.M) {
	guest.Main(limitWorkloads, imageWorkloads, doorWorkloads)
	if os.Args[0] == "/helper" {
		helperRoles[os.Args[1]]()
		return
	}
	if work := os.Getenv(runnerVariable); work != "" {
		log.Fatal(beRunner(work))
	}
	os.Exit(m.Run())
}

// bothEngines runs a test with containers and with plain processes.
func bothEngines(t *testing.T, test func(*testing.T, *sandbox.Engine)) {
	t.Parallel()
	t.Run("podman", func(t *testing.T) { t.Parallel(); test(t, sandboxtest.Podman(t)) })
	t.Run("plain", func(t *testing.T) { t.Parallel(); test(t, sandboxtest.Plain(t)) })
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func launch(t testing.TB, engine *sandbox.Engine, spec sandbox.Spec) *sandbox.Sandbox {
	t.Helper()
	s, err := engine.Start(patient(t), spec)
	check(t, err)
	check(t, s.Run())
	return s
}

// finish runs spec to its end, and returns its output and exit status.
func finish(t testing.TB, engine *sandbox.Engine, spec sandbox.Spec) (string, int) {
	t.Helper()
	var out bytes.Buffer
	spec.Stdout = &out
	if spec.Stderr == nil {
		spec.Stderr = &out
	}
	s := launch(t, engine, spec)
	exit := new(sandbox.ExitError)
	if err := s.Wait(patient(t)); !errors.As(err, &exit) {
		check(t, err)
	}
	check(t, s.Close())
	return out.String(), exit.Status
}

// shell is a sandbox that runs a script with the host's programs.
func shell(script string) sandbox.Spec {
	return sandbox.Spec{Name: "shell", HostSystem: true, Command: []string{"/bin/sh", "-c", script}}
}
