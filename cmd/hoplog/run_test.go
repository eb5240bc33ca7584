package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hoplog/runner/evaluation"
)

// serveStub is "stubserver N hang|404". It serves the stub at $MODEL, to the
// key in $OPENAI_API_KEY, for N requests beside the harmless first calls. A
// request that then hangs makes the file "hanging".
func serveStub(ts *testscript.TestScript, _ bool, args []string) {
	limit, err := strconv.ParseInt(args[0], 10, 64)
	ts.Check(err)
	var served atomic.Int64
	key, hanging := strings.TrimSpace("Bearer "+ts.Getenv("OPENAI_API_KEY")), ts.MkAbs("hanging")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(request))
		switch {
		case key != "Bearer" && r.Header.Get("Authorization") != key:
			w.WriteHeader(http.StatusUnauthorized)
		case bytes.Contains(request, []byte("Reply with the word OK")) || served.Add(1) <= limit:
			evaluation.Stub().ServeHTTP(w, r)
		case args[1] == "hang":
			os.WriteFile(hanging, nil, 0o600)
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	ts.Defer(func() { server.CloseClientConnections(); server.Close() })
	ts.Setenv("MODEL", server.URL+"/v1")
}

// waitForFile is "waitfile NAME".
func waitForFile(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		} else if time.Since(start) > 3*time.Minute {
			ts.Fatalf("%v", err)
		}
	}
}

// countContainers is "containers N". It checks how many containers, running or
// not, belong to the hoplog that has $TMPDIR to itself. Their names share the id of its folder there.
func countContainers(ts *testscript.TestScript, _ bool, args []string) {
	if ts.Getenv("SESSION") == "" {
		entries, err := os.ReadDir(ts.Getenv("TMPDIR"))
		ts.Check(err)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, "hoplog-") {
				ts.Setenv("SESSION", name[strings.LastIndexByte(name, '-'):])
			}
		}
	}
	out, err := exec.Command("podman", "ps", "--all", "--quiet", "--filter", "name=hoplog"+ts.Getenv("SESSION")).Output()
	ts.Check(err)
	if got := fmt.Sprint(len(strings.Fields(string(out)))); got != args[0] {
		ts.Fatalf("there are %s containers", got)
	}
}

// findFirstRun sets $RUN to the first run id in the last command's output.
func findFirstRun(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("RUN", regexp.MustCompile(`[0-9a-f]{32}`).FindString(ts.ReadFile("stdout")))
}
