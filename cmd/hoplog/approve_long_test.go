//go:build long && linux

package main

import (
	"testing"

	"example.com/hoplog/runner/agent/gatetest"
)

func TestLongSigningWithSSHAgent(t *testing.T) {
	gatetest.Tool(t, "ssh-agent", "ssh")
	runAgentScript(t, "sshagent")
}
