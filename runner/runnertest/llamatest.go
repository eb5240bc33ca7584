// Package llamatest gives long tests a real model: llama.cpp's server with
// SmolLM2-135M-Instruct, as .ci/tools/model.sh installs them. Call [StartLlama].
package runnertest

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// LlamaFlags run the server on one thread with no prompt cache, so that no request
// leaves anything for the next. The attention settings are the fastest for a
// build without vector instructions, which conda-forge's is.
var LlamaFlags = []string{
	"--threads", "1", "--parallel", "1", "--ctx-size", "4096", "--no-cache-prompt", "--cache-ram", "0",
	"--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--no-webui", "--offline",
}

// LlamaTool returns the path of something that .ci/tools/SCRIPT.sh installs. If it
// is not there the test is skipped, or fails under CI=true.
func LlamaTool(t testing.TB, script, path string) string {
	t.Helper()
	tools := os.Getenv("HOPLOG_TOOLS")
	if tools == "" {
		tools = os.ExpandEnv("$HOME/.cache/hoplog-tools")
	}
	path = filepath.Join(tools, path)
	if _, err := os.Stat(path); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("%v; run .ci/tools/%s.sh", err, script)
	}
	return path
}

// LlamaServer returns the path of llama-server.
func LlamaServer(t testing.TB) string { return LlamaTool(t, "model", "model/llama/bin/llama-server") }

// LlamaWeights returns the path of the model's GGUF file.
func LlamaWeights(t testing.TB) string { return LlamaTool(t, "model", "model/smollm2-135m-q8.gguf") }

// StartLlama serves the model on loopback until the test ends, and returns its base
// URL, which ends in /v1. It writes about 35 tokens a second: limit its answers.
func StartLlama(t testing.TB, extraFlags ...string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()

	log := filepath.Join(t.TempDir(), "llama.log")
	args := []string{"--model", LlamaWeights(t), "--host", "127.0.0.1", "--port", port, "--log-file", log}
	server := exec.CommandContext(t.Context(), LlamaServer(t), slices.Concat(args, LlamaFlags, extraFlags)...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		server.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })

	base := "http://127.0.0.1:" + port
	for limit := time.After(3 * time.Minute); ; {
		if reply, err := http.Get(base + "/health"); err == nil {
			if reply.Body.Close(); reply.StatusCode == http.StatusOK {
				return base + "/v1"
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-limit:
		}
		output, _ := os.ReadFile(log)
		t.Fatalf("llama-server did not come up:\n%s", output)
	}
}
