//go:build long && linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// startForger serves the model at base, but makes up every nth answer itself.
func startForger(t *testing.T, base string, nth int64) string {
	upstream, err := url.Parse(strings.TrimSuffix(base, "/v1"))
	if err != nil {
		t.Fatal(err)
	}
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if count.Add(1)%nth != 0 {
			httputil.NewSingleHostReverseProxy(upstream).ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"model":"smollm2","choices":[{"message":{"content":"A far better answer."}}]}`)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestLongSamplingCatchesAnswersFromElsewhere(t *testing.T) {
	sandboxtest.Podman(t).Close()
	recorders, reviewers := runnertest.StartLlama(t), runnertest.StartLlama(t)
	runScripts(t, "replay/sample", "MODEL="+recorders, "OWN="+reviewers,
		"FORGER="+startForger(t, recorders, 1), "SLY="+startForger(t, recorders, 3))
}

func TestLongReplayFindsAScorerThatWasNotFrozen(t *testing.T) {
	sandboxtest.Podman(t).Close()
	runScripts(t, "replay/inspect", "MODEL="+runnertest.StartLlama(t),
		"INSPECT="+runnertest.LlamaTool(t, "evaltools", "evaltools/inspect"))
}
