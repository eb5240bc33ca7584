package study

import (
	"os"
	"testing"

	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox/guest"
)

func TestMain(m *testing.M) {
	guest.Main(Workloads, evaluation.Workloads)
	os.Exit(m.Run())
}
