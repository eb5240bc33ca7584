//go:build long && linux

package main

import (
	"path/filepath"
	"testing"

	"example.com/hoplog/runner/runnertest"
)

func TestLongRealMCPServersOverHTTP(t *testing.T) {
	runAgentScript(t, "mcp_http", pythonClients(t))
}

func TestLongTheTypeScriptClientWaitsForApproval(t *testing.T) {
	modules := filepath.Dir(runnertest.Tool(t, "agents/node_modules/@modelcontextprotocol", "agents"))
	runAgentScript(t, "mcp_progress", "NODE_PATH="+modules, "SERVER="+runnertest.Tool(t, "bin/mcp-server-everything", "agents"))
}
