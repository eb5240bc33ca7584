//go:build long && linux

package main

import (
	"crypto/rand"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// pythonClients returns the variable that names the folder of openai, anthropic and mcp.
func pythonClients(t *testing.T) string {
	return "CLIENTS=" + filepath.Dir(runnertest.Tool(t, "agents/python/openai", "agents"))
}

func TestLongRealModelClients(t *testing.T) {
	sandboxtest.Podman(t).Close()
	runAgentScript(t, "clients", pythonClients(t))
}

func TestLongRealMCPClientAndServer(t *testing.T) {
	sandboxtest.Podman(t).Close()
	program := runnertest.Tool(t, "bin/mcp-server-everything", "agents")
	runAgentScript(t, "everything", pythonClients(t), "SERVER="+program, "SERVER_URL="+serveMCPOverHTTP(t, program))
}

func TestLongStepsInABrowser(t *testing.T) {
	sandboxtest.Podman(t).Close()
	runnertest.Tool(t, "chromium", "browser")
	runAgentScript(t, "browser")
}

func TestLongAnAgentFromAnImage(t *testing.T) {
	sandboxtest.Podman(t).Close()
	image := "localhost/hoplog-test-" + strings.ToLower(rand.Text())
	t.Cleanup(func() { exec.Command("podman", "rmi", image).Run() })
	runAgentScript(t, "image", "IMAGE="+image)
}

// serveMCPOverHTTP starts the reference server, and returns its URL.
func serveMCPOverHTTP(t *testing.T, program string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	loopback, err := filepath.Abs("testdata/agent/loopback.cjs")
	if err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), "node", "--require", loopback, program, "streamableHttp")
	server.Env = []string{"PORT=" + strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Wait() })
	for start := time.Now(); time.Since(start) < 2*time.Minute; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", free.Addr().String()); err == nil {
			conn.Close()
			return "http://" + free.Addr().String() + "/mcp"
		}
	}
	t.Fatal("the reference server never listened")
	return ""
}
