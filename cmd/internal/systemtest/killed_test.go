//go:build unix

package systemtest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/hoplog/runner"
)

func TestAKillDuringAnActionFailsTheRunAndSendsNothingTwice(t *testing.T) {
	s := newSite(t)
	var heard atomic.Int64
	arrived, killed := make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if heard.Add(1) == 1 {
			close(arrived)
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(upstream.Close)
	for name, text := range map[string]string{
		"policy.yaml":  "rules: [{name: pay, action: http, hosts: [127.0.0.1], decision: allow}]\n",
		"steps.yaml":   "steps:\n  - request: POST " + upstream.URL + "/pay\n    body: once\n",
		"events.jsonl": "{}\n",
	} {
		must(0, os.WriteFile(s.path(name), []byte(text), 0o600))
	}

	p := s.start(hoplog(), "record", "--no-isolation", "--policy", "policy.yaml", "--steps", "steps.yaml", "--out", "never.hoplog")
	select {
	case <-arrived:
	case <-p.exited:
		t.Fatalf("hoplog ended before the action arrived:\n%s", p.said())
	}
	if status := p.end(syscall.SIGKILL); status != -1 {
		t.Fatalf("hoplog ended with %d before the kill:\n%s", status, p.said())
	}
	close(killed)
	run := must(runner.Runs(s.home))[0].Run.String()

	// The next command has nothing to do with that run.
	s.run(0, "record", "--events", "events.jsonl", "--out", "next.hoplog")
	for _, other := range must(runner.Runs(s.home)) {
		if other.Run.String() == run && other.State != "FAILED" {
			t.Errorf("after the next command the run is %s", other.State)
		}
	}
	s.run(0, "export", run, "--out", "killed.hoplog")
	s.run(0, "verify", "killed.hoplog", "--trust", s.home.TrustFile(), "--expect-state", "FAILED")
	if shown := s.run(0, "show", "killed.hoplog"); !strings.Contains(shown, "[pay] http POST") || strings.Contains(shown, "status 200") {
		t.Errorf("the bundle should hold the action, and no reply to it:\n%s", shown)
	}
	// Close waits for the requests under way, so none is missed.
	if upstream.Close(); heard.Load() != 1 {
		t.Errorf("the upstream heard the action %d times", heard.Load())
	}
}
