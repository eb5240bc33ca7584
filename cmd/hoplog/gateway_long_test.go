//go:build long && linux

package main

import (
	"testing"

	"example.com/hoplog/runner/runnertest"
)

func TestLongRealClientsOfAGateway(t *testing.T) {
	program := runnertest.Tool(t, "bin/mcp-server-everything", "agents")
	runAgentScript(t, "gateway_clients", pythonClients(t), "SERVER_URL="+serveMCPOverHTTP(t, program))
}
