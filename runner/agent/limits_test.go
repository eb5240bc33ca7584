//go:build linux

package agent_test

import (
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

func TestALargeChangedFileIsListedWithoutItsContent(t *testing.T) {
	t.Parallel()
	home := runnertest.NewHome(t, "")
	job := jobOf(home, agent.Command{WorkDir: t.TempDir(), Args: []string{"truncate", "-s", "67108865", "large"}})
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job)
	if err != nil {
		t.Fatal(err)
	}
	if c := result.Changes; len(c) != 1 || c[0].Kept || c[0].Size != 64<<20+1 || c[0].SHA256 == (record.Hash{}) {
		t.Errorf("got %+v", c)
	}
}
