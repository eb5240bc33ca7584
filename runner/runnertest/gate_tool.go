package runnertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Tool returns the path of a program on the PATH, or of a file under
// $HOPLOG_TOOLS. If it is missing, the test is skipped, or fails where CI=true.
// The installer is the name of the script in .ci/tools that provides it.
func Tool(t testing.TB, name, installer string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	path := filepath.Join(os.Getenv("HOPLOG_TOOLS"), name)
	if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
		return path
	}
	missing := t.Skipf
	if os.Getenv("CI") == "true" {
		missing = t.Fatalf
	}
	missing("%s is missing: run .ci/tools/%s.sh, and set HOPLOG_TOOLS as the Makefile does", name, installer)
	return ""
}
