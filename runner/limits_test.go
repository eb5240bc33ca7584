package runner_test

import (
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

func TestTheReasonForAFailureIsCut(t *testing.T) {
	t.Parallel()
	r := connect(t, t.TempDir())
	run, kept := running(t, r), strings.Repeat("x", 4<<10-1)
	// The cut falls inside a character.
	must(0, run.Fail(t.Context(), kept+"é and more"))
	id := must(runner.Runs(r.Home))[0].Run
	if got := expectValid(t, r, export(t, r, id, runner.ExportOptions{}), record.Failed).Reason; got != kept+"?" {
		t.Errorf("the reason has %d bytes, and ends in %q", len(got), strings.TrimLeft(got, "x"))
	}
}
