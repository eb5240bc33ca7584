package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

// scriptCommands are the extra commands of testdata/*.txt. Test files add theirs.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){"exits": exitsWithStatus}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hoplog": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOPLOG_HOME", filepath.Join(env.WorkDir, "home"))
			// A race build otherwise sleeps for a second at every exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			root, err := filepath.Abs("../..")
			env.Setenv("REPO", root)
			env.Setenv("CI", os.Getenv("CI"))
			return err
		},
	})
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
