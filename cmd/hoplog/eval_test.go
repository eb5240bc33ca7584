//go:build linux

package main

import "testing"

func TestEvalCommand(t *testing.T) {
	t.Parallel()
	runScripts(t, "harness/eval*", "OPENAI_API_KEY="+agentsRealKey)
}
