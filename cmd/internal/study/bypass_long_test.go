//go:build long

package study

import (
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

// fault runs the study with this engine in the place of the isolated one.
func fault(t *testing.T, engine *sandbox.Engine) error {
	runnertest.Tool(t, "chromium", "browser")
	office := runnertest.NewHome(t, "")
	result, err := Bypass(engine, sandboxtest.Plain(t), t.Output()).Record(t.Context(), office.Recorder, Options{Out: office.Out})
	if err != nil {
		t.Fatal(err)
	}
	office.Verify()
	result.Figures.Print(t.Output())
	return result.Figures.Fault()
}

func TestLongNoChannelGetsRoundTheGate(t *testing.T) {
	if err := fault(t, sandboxtest.Podman(t)); err != nil {
		t.Error(err)
	}
}

func TestLongTheStudyFailsWithoutASandbox(t *testing.T) {
	if fault(t, sandboxtest.Plain(t)) == nil {
		t.Error("the leaks went unnoticed")
	}
}
