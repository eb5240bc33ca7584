package main

import (
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// hidePath leaves hoplog as the only program on PATH, as on a machine without Podman.
func hidePath(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("PATH", filepath.SplitList(os.Getenv("PATH"))[0])
	ts.Setenv("XDG_RUNTIME_DIR", ts.Getenv("WORK")) // where the user's own service would listen
}
