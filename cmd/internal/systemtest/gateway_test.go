//go:build unix

package systemtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

const chatReply = `{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,` +
	`"finish_reason":"stop","message":{"role":"assistant","content":"Sunny."}}],` +
	`"usage":{"prompt_tokens":7,"completion_tokens":3,"total_tokens":10}}`

// chatRequest returns a request of 2 KB that carries a number.
func chatRequest(n int) []byte {
	const sentence = "The parcel left the depot on Tuesday, and the customer asks where it is now. "
	return fmt.Appendf(nil, `{"model":"m","messages":[{"role":"user","content":"Call %d. %s"}]}`,
		n, strings.Repeat(sentence, 26))
}

var callNumber = regexp.MustCompile(`Call (\d+)\.`)

func numberOf(request []byte) int {
	found := callNumber.FindSubmatch(request[:min(len(request), 200)])
	if found == nil {
		return -1
	}
	return must(strconv.Atoi(string(found[1])))
}

// A modelStub stands in for a paid model. It never answers call 0.
type modelStub struct {
	url   string
	mu    sync.Mutex
	heard map[int]int
}

func newModelStub(t testing.TB) *modelStub {
	m := &modelStub{heard: map[int]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		n := numberOf(body)
		m.mu.Lock()
		m.heard[n]++
		m.mu.Unlock()
		if n == 0 {
			<-r.Context().Done()
		}
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, chatReply)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *modelStub) timesHeard(n int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.heard[n]
}

// A caller calls a model, or what stands in front of one.
type caller struct {
	token  string
	client *http.Client
}

func newCaller(token string) caller {
	return caller{token, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
}

// call returns the status, which is zero unless a whole reply came. A 503 must say when to try again.
func (c caller) call(url, session string, n int) (status int, body string) {
	request := must(http.NewRequest("POST", url+"/v1/chat/completions", bytes.NewReader(chatRequest(n))))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}, "Hoplog-Session": {session},
	}
	reply, err := c.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	if reply.StatusCode == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
		panic("a 503 has no Retry-After: " + string(data))
	}
	return reply.StatusCode, string(data)
}

func (c caller) expect(t testing.TB, url, session string, n, status int, part string) {
	t.Helper()
	if got, body := c.call(url, session, n); got != status || !strings.Contains(body, part) {
		t.Fatalf("call %d got %d %s, want %d with %q", n, got, body, status, part)
	}
}

// prepareGateway writes a policy with these limits, and returns the
// arguments that run a gateway, and its client.
func (s *site) prepareGateway(model *modelStub, limits string, more ...string) ([]string, caller) {
	policy := "rules: [{name: chat, action: model, decision: allow, " + limits + "}]\n"
	must(0, os.WriteFile(s.path("policy.yaml"), []byte(policy), 0o600))
	token := regexp.MustCompile(`hoplog_gateway_\w+`).FindString(s.run(0, "gateway", "token", "bot"))
	args := []string{"gateway", "--policy", "policy.yaml", "--model", model.url + "/v1", "--out", "bundles"}
	return slices.Concat(args, more), newCaller(token)
}

func (s *site) stopGateway(p *process) {
	s.t.Helper()
	if status := p.end(syscall.SIGTERM); status != 0 {
		s.t.Fatalf("the gateway ended with %d:\n%s", status, p.said())
	}
}

func (s *site) bundles() []string { return must(filepath.Glob(s.path("bundles/*.hoplog"))) }

// evidence is what some bundles hold of the numbered calls.
type evidence struct {
	*verifier.Report
	requested, answered map[int]bool
	failed              int // runs
}

// readEvidence demands that the bundles make whole series, with no run missing.
func readEvidence(t testing.TB, pins *trust.Policy, bundles []string) evidence {
	t.Helper()
	e := evidence{requested: map[int]bool{}, answered: map[int]bool{}}
	numbers := map[uint64]int{} // by hop, in the current run
	e.Report = must(verifier.VerifyFiles(bundles, verifier.Options{Trust: pins, Visit: func(hop *record.Hop) {
		switch {
		case hop.Body.Kind == agentrules.KindRequest:
			numbers[hop.Leaf.Seq] = numberOf(must(hop.Content(agentrules.ContentBody)))
			e.requested[numbers[hop.Leaf.Seq]] = true
		case hop.Body.Kind == agentrules.KindResult && hop.Body.Decision == agentrules.Delivered:
			e.answered[numbers[hop.Body.Ref]] = string(must(hop.Content(agentrules.ContentReply))) == chatReply
		case hop.Leaf.State == record.Failed:
			e.failed++
		}
	}}))
	if e.Verdict != verifier.Valid {
		t.Fatalf("the bundles are %s: %s", e.Verdict, e.Why())
	}
	return e
}

func TestAKilledGatewayClosesItsRunsAndKeepsItsBudget(t *testing.T) {
	s, model := newSite(t), newModelStub(t)
	args, bot := s.prepareGateway(model, "max_calls: 4")
	gateway := s.serve(args...)
	bot.expect(t, gateway.url, "a", 1, 200, "Sunny")
	bot.expect(t, gateway.url, "b", 2, 200, "Sunny")
	go bot.call(gateway.url, "a", 0)
	s.eventually("the model holds a call", func() bool { return model.timesHeard(0) == 1 })
	gateway.end(syscall.SIGKILL)

	gateway = s.serve(args...)
	bot.expect(t, gateway.url, "a", 3, 200, "Sunny")
	bot.expect(t, gateway.url, "c", 4, 400, "limit of 4 calls")
	s.stopGateway(gateway)
	e := readEvidence(t, s.trust(), s.bundles())
	if series := e.Check("series"); series.Status != verifier.Pass ||
		!strings.Contains(series.Detail, "in 5 turns") {
		t.Errorf("the series is %+v", series)
	}
	if e.failed != 2 || len(e.requested) != 5 || len(e.answered) != 3 || model.timesHeard(0) != 1 {
		t.Errorf("%d runs failed, with the requests %v and the answers %v", e.failed, e.requested, e.answered)
	}
}
