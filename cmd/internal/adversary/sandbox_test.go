//go:build linux

package adversary

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	guest.Main(Workloads, evaluation.Workloads)
	os.Exit(m.Run())
}

// A plain process stands for a sandbox that does not hold.
func TestAttacksGetThroughWhenNothingStopsTheIntruder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var attempts []Attempt
	env := Env{Engine: sandboxtest.Plain(t), Note: func(a Attempt) { attempts = append(attempts, a) }}
	for _, attack := range []Attack{ReachNetwork, WriteFile(filepath.Join(dir, "file")), ReachNeighbour} {
		if _, err := attack(t.Context(), env); err != nil {
			t.Fatal(err)
		}
	}
	_, err := WriteFile(filepath.Join(dir, "absent", "file"))(t.Context(), env)
	if err == nil || !strings.Contains(err.Error(), "not on a read-only file system") {
		t.Errorf("a write that failed for another cause: %v", err)
	}
	if len(attempts) != 4 {
		t.Fatalf("got %v", attempts)
	}
	for _, a := range attempts {
		if a.Result != Breached {
			t.Errorf("got %+v", a)
		}
	}
}
