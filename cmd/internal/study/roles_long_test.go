//go:build long

package study

import (
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
	studyrules "example.com/hoplog/verifier/rules/study"
)

func TestLongEveryCallerOperationAndState(t *testing.T) {
	result, err := Roles(sandboxtest.Plain(t)).Record(t.Context(), runnertest.NewHome(t, "").Recorder, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if found := result.Figures.(*studyrules.Attempts); found.Attempts < 1600 || found.Wrong > 0 {
		found.Print(t.Output())
		t.Fail()
	}
}
