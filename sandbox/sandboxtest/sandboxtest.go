// Package sandboxtest opens engines for tests. Call [Podman] or [Plain], from
// a test binary whose TestMain calls guest.Main first.
package sandboxtest

import (
	"errors"
	"os"
	"testing"

	"example.com/hoplog/sandbox"
)

// Podman returns an engine with a Podman service of its own, which closes with
// the test. Without Podman the test is skipped, or fails if CI is "true".
func Podman(t testing.TB) *sandbox.Engine {
	t.Helper()
	return open(t, sandbox.Config{PrivateService: true})
}

// Plain returns an engine of plain processes, which closes with the test.
func Plain(t testing.TB) *sandbox.Engine {
	t.Helper()
	return open(t, sandbox.Config{NoIsolation: true})
}

func open(t testing.TB, config sandbox.Config) *sandbox.Engine {
	t.Helper()
	engine, err := sandbox.Open(t.Context(), config)
	if errors.Is(err, sandbox.ErrUnavailable) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	return engine
}
