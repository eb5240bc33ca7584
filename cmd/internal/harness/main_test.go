package harness

import (
	"os"
	"testing"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox/guest"
)

func TestMain(m *testing.M) {
	guest.Main(agent.Workloads)
	os.Exit(m.Run())
}
