//go:build long && linux

package main

import (
	"testing"

	"example.com/hoplog/runner/runnertest"
)

func TestLongSigningWithSSHAgent(t *testing.T) {
	runnertest.Tool(t, "ssh-agent", "ssh")
	runAgentScript(t, "sshagent")
}
