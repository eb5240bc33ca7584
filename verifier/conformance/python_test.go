//go:build long

package conformance_test

import (
	"os/exec"
	"testing"

	"example.com/hoplog/runner/runnertest"
)

func TestLongPythonVerifierAgrees(t *testing.T) {
	python := runnertest.Tool(t, "python/bin/python", "python")
	out, err := exec.CommandContext(t.Context(), python, "-B", "../python/hoplog_verify_test.py").CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}
