//go:build long && linux

package main

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// runRealScript runs a script of testdata/real, with Podman and these variables.
func runRealScript(t *testing.T, name string, variables ...string) {
	sandboxtest.Podman(t)
	examples, err := filepath.Abs("../../deploy/examples/evaluation")
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, "real/"+name, append(variables, "EXAMPLES="+examples)...)
}

// startJudge holds the model to a verdict. Left to itself it seldom gives one, and which it gives is not under test.
func startJudge(t *testing.T) string {
	return runnertest.StartLlama(t, "--grammar", `root ::= "Yes" | "No"`)
}

// The server's prompt cache is on here, so that only hoplog's requests keep it unused.
func TestLongRealModelByURL(t *testing.T) {
	base := runnertest.StartLlama(t, "--cache-prompt")
	upstream, _ := url.Parse(strings.TrimSuffix(base, "/v1"))
	var fresh, cached atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.ModifyResponse = func(reply *http.Response) error {
		body, err := io.ReadAll(reply.Body)
		reply.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"cache_n":0,`)) {
			fresh.Add(1)
		} else if bytes.Contains(body, []byte(`"cache_n":`)) {
			cached.Add(1)
		}
		return err
	}
	counter := httptest.NewServer(proxy)
	defer counter.Close()

	t.Run("hoplog", func(t *testing.T) { runRealScript(t, "url", "MODEL="+counter.URL+"/v1", "JUDGE="+startJudge(t)) })
	if fresh.Load() == 0 && !t.Failed() {
		t.Skip("the script did not run")
	}
	if cached.Load() > 0 {
		t.Errorf("the server answered %d of hoplog's requests from its prompt cache", cached.Load())
	}
	for range 2 {
		const request = `{"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}`
		reply, err := http.Post(counter.URL+"/v1/chat/completions", "application/json", strings.NewReader(request))
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
	}
	if cached.Load() == 0 {
		t.Error("an ordinary client did not hit the cache either, so this test shows nothing")
	}
}

func TestLongRealModelInItsSandbox(t *testing.T) {
	server, weights := runnertest.LlamaServer(t), runnertest.LlamaWeights(t)
	data, err := os.ReadFile(weights)
	if err != nil {
		t.Fatal(err)
	}
	runRealScript(t, "sandbox", "WEIGHTS="+weights, fmt.Sprintf("DIGEST=sha256:%x", sha256.Sum256(data)),
		"LLAMA="+filepath.Dir(filepath.Dir(server)), "JUDGE="+startJudge(t),
		"COMMAND="+server+" --model ${HOPLOG_WEIGHTS} --port ${HOPLOG_PORT} "+strings.Join(runnertest.LlamaFlags, " "))
}

func TestLongRealModelStudies(t *testing.T) {
	runRealScript(t, "studies", "MODEL="+runnertest.StartLlama(t))
}

func TestLongRealTools(t *testing.T) {
	sandboxtest.Podman(t)
	runnertest.LlamaTool(t, "evaltools", "bin/garak")
	runnertest.LlamaTool(t, "evaltools", "bin/inspect")
	tools := runnertest.LlamaTool(t, "evaltools", "evaltools")
	image := importImage(t, tools)
	for _, tool := range []string{"blue", "garak", "inspect"} {
		t.Run(tool, func(t *testing.T) { runRealScript(t, tool, "IMAGE="+image, "TOOLS="+tools) })
	}
}

// importImage makes an image of a folder, at its own path, and of the host's
// libraries that Python's wheels take for granted. No registry has to be in reach.
func importImage(t *testing.T, folder string) string {
	linked, err := exec.Command("ldd", "/bin/sh").Output()
	if err != nil {
		t.Fatal(err)
	}
	libraries := regexp.MustCompile(`/\S+`).FindAllString(string(linked), -1)
	dir := filepath.Dir(regexp.MustCompile(`/\S+/libc\.so\.6`).FindString(string(linked)))
	for name := range strings.FieldsSeq("dl.so.2 gcc_s.so.1 m.so.6 pthread.so.0 rt.so.1 stdc++.so.6 util.so.1 z.so.1") {
		libraries = append(libraries, filepath.Join(dir, "lib"+name))
	}
	name := "localhost/hoplog-test-" + strings.ToLower(rand.Text())
	const script = `name=$1 folder=$2 tar=$3; shift 3
		tar -chf "$tar" "$@" && tar -rf "$tar" "$folder" && podman import --quiet "$tar" "$name" && rm "$tar"`
	args := append([]string{"-c", script, "sh", name, folder, filepath.Join(t.TempDir(), "image.tar")}, libraries...)
	if output, err := exec.Command("sh", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Cleanup(func() { exec.Command("podman", "rmi", name).Run() })
	return name
}
