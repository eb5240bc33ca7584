package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hoplog/sandbox/sandboxtest"
)

// TestScriptsWithPodman runs the scripts that need real sandboxes.
func TestScriptsWithPodman(t *testing.T) {
	sandboxtest.Podman(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/podman",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// Rootless Podman finds its images, and makes its sockets, through these.
			for _, name := range []string{"HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS"} {
				if value, ok := os.LookupEnv(name); ok {
					env.Setenv(name, value)
				}
			}
			env.Setenv("TMPDIR", os.TempDir())
			env.Setenv("HOPLOG_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			root, err := filepath.Abs("../..")
			env.Setenv("REPO", root)
			return err
		},
	})
}
