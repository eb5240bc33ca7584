package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"example.com/hoplog/sandbox/sandboxtest"
)

// scriptCommands are the extra commands of the scripts in testdata.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"await-serve": awaitServe,
	"containers":  countContainers,
	"exits":       exitsWithStatus,
	"firstrun":    findFirstRun,
	"hidepath":    hidePath,
	"nowhere":     foundNowhere,
	"stubserver":  serveStub,
	"tinyfish":    serveTinyFish,
	"upstream":    serveAgentUpstream,
	"waitfile":    waitForFile,
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hoplog": main})
}

func TestScripts(t *testing.T) { runScripts(t, "*") }

func TestScriptsWithPodman(t *testing.T) {
	sandboxtest.Podman(t)
	runScripts(t, "podman/*")
}

// runScripts runs testdata/PATTERN.txt, each with a new home and these variables.
func runScripts(t *testing.T, pattern string, variables ...string) {
	files, err := filepath.Glob(filepath.Join("testdata", pattern+".txt"))
	if len(files) == 0 {
		t.Fatalf("no script matches %s (%v)", pattern, err)
	}
	testscript.Run(t, testscript.Params{
		Files:               files,
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Setenv("HOPLOG_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("TRUST", "--trust="+filepath.Join(env.WorkDir, "home", "trust.policy"))
			// A race build otherwise sleeps for a second at every exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("CI", os.Getenv("CI"))
			// Rootless Podman finds its images, and makes its sockets, through these.
			env.Setenv("TMPDIR", os.TempDir())
			for _, name := range []string{"HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS"} {
				if value, ok := os.LookupEnv(name); ok {
					env.Setenv(name, value)
				}
			}
			root, err := filepath.Abs(checkout)
			env.Setenv("REPO", root)
			return err
		},
	})
}

// exitsWithStatus is "exits STATUS PROGRAM ARG...".
func exitsWithStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Runnable() && !cmd.Hidden && cmd.Example == "" {
			t.Errorf("%s --help has no example", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
}
