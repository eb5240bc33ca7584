package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
)

const (
	realKey   = "sk-real-0123456789abcdefghijklmnopqrstuvwxyz"
	chatPath  = "/v1/chat/completions"
	allowChat = "rules:\n  - {name: chat, action: model, decision: allow}\n"
	chatReply = `{"id":"c1","model":"m-1","choices":[{"index":0,"finish_reason":"stop",` +
		`"message":{"role":"assistant","content":"Sunny."}}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is a gateway on loopback, with a stand-in for a paid model behind it.
type rig struct {
	*testing.T
	*Gateway
	config   Config
	registry *prometheus.Registry
	front    *httptest.Server
	upstream *httptest.Server
	token    string // of the name bot

	// release lets go of each request whose body says "slow".
	release chan struct{}
	heard   atomic.Int64
	mu      sync.Mutex
	last    *http.Request
	said    bytes.Buffer
}

func newRig(t *testing.T, policy string, edits ...func(*rig)) *rig {
	r := prepare(t, policy, edits...)
	r.start()
	return r
}

func prepare(t *testing.T, policy string, edits ...func(*rig)) *rig {
	dir := t.TempDir()
	r := &rig{T: t, release: make(chan struct{})}
	r.upstream = httptest.NewServer(http.HandlerFunc(r.answer))
	t.Cleanup(r.upstream.Close)
	r.config = Config{
		PoolConfig: PoolConfig{
			Logger: slog.New(slog.NewTextHandler(r, nil)), Out: filepath.Join(dir, "out"), Subject: "gateway",
			Rotation: Rotation{Age: DefaultAge, Idle: DefaultIdle, Size: DefaultSize},
		},
		PolicyFile: filepath.Join(dir, "policy.yaml"), Models: []string{r.upstream.URL + "/v1"},
		Keys: model.Keys{"OPENAI_API_KEY": realKey}, Drain: DefaultDrain,
	}
	r.setPolicy(policy)
	for _, edit := range edits {
		edit(r)
	}
	if r.config.Recorder == nil {
		r.config.Recorder = must(runner.Connect(t.Context(), runner.Config{Home: filepath.Join(dir, "home")}))
	}
	t.Cleanup(func() { r.config.Recorder.Close() })
	r.token = r.issue("bot", time.Hour)
	return r
}

// Write takes what the gateway logs.
func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.said.Write(p)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.said.String()
}

func (r *rig) lastHeard() *http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *rig) answer(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.last = request
	r.mu.Unlock()
	r.heard.Add(1)
	if bytes.Contains(body, []byte("slow")) {
		select {
		case <-r.release:
		case <-request.Context().Done():
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set(RunHeader, "the upstream's")
	switch {
	case request.URL.Path == "/mcp" && request.Method == http.MethodGet:
		w.Header().Set("Content-Type", "text/event-stream")
		http.NewResponseController(w).Flush()
		<-request.Context().Done()
	case request.URL.Path == "/mcp":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":%q}]}}`,
			request.Header.Get("Authorization"))
	case request.URL.Path == "/v1/responses":
		fmt.Fprintf(w, `{"id":"resp_%d","object":"response","status":"completed","output":[]}`, r.heard.Load())
	default:
		io.WriteString(w, chatReply)
	}
}

func (r *rig) setPolicy(text string) { must(0, os.WriteFile(r.config.PolicyFile, []byte(text), 0o600)) }

func (r *rig) start() {
	r.T.Helper()
	r.front = httptest.NewUnstartedServer(nil)
	r.config.URL = "http://" + r.front.Listener.Addr().String()
	r.registry = prometheus.NewRegistry()
	r.config.Metrics = r.registry
	g, err := New(context.Background(), r.config)
	if err != nil {
		r.Fatal(err)
	}
	r.Gateway = g
	r.front.Config.Handler = g
	r.front.Start()
	r.Cleanup(func() {
		if r.Gateway == g {
			g.end(context.Canceled)
			r.stop()
		}
	})
}

func (r *rig) stop() error {
	err := r.Gateway.Close()
	r.front.Close()
	r.Gateway = nil
	return err
}

func (r *rig) changeTokens(change func(*Tokens) error) {
	must(0, ChangeTokens(r.config.Recorder.Home, change))
}

func (r *rig) issue(name string, ttl time.Duration) (secret string) {
	r.changeTokens(func(all *Tokens) (err error) {
		secret, _, err = all.Issue(name, ttl)
		return err
	})
	return secret
}

type reply struct {
	status int // zero if the connection broke
	header http.Header
	body   string
}

func send(client *http.Client, method, url, body string, header ...string) reply {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(data)}
}

// post sends a request with the rig's token, unless the header replaces it.
func (r *rig) post(path, body string, header ...string) reply {
	header = append([]string{"Authorization", "Bearer " + r.token}, header...)
	return send(r.front.Client(), http.MethodPost, r.config.URL+path, body, header...)
}

func prompt(text string) string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q}]}`, text)
}

func (r *rig) chat(session, text string) reply {
	return r.post(chatPath, prompt(text), SessionHeader, session)
}

// later sends a request in the background.
func later(do func() reply) <-chan reply {
	answered := make(chan reply, 1)
	go func() { answered <- do() }()
	return answered
}

// slow returns once the model holds a request.
func (r *rig) slow(session string) <-chan reply {
	before := r.heard.Load()
	answered := later(func() reply { return r.chat(session, "slow") })
	r.eventually("the model has the request", func() bool { return r.heard.Load() > before })
	return answered
}

func (r *rig) expect(got reply, status int, part string) reply {
	r.T.Helper()
	if got.status != status || !strings.Contains(got.body, part) {
		r.Fatalf("got %d %s, want %d with %q\n%s", got.status, got.body, status, part, r.logged())
	}
	return got
}

func (r *rig) ok(got reply) (run string) {
	r.T.Helper()
	return r.expect(got, http.StatusOK, "").header.Get(RunHeader)
}

func (r *rig) eventually(what string, holds func() bool) {
	r.T.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			r.Fatalf("never came true: %s\n%s", what, r.logged())
		}
	}
}

func (r *rig) bundles() []string { return must(filepath.Glob(filepath.Join(r.config.Out, "*.hoplog"))) }

func (r *rig) bundleOf(run string) string { return filepath.Join(r.config.Out, run+".hoplog") }

// verify returns the report on some bundles, and all the content that they disclose.
func (r *rig) verify(paths ...string) (*verifier.Report, string) {
	var content strings.Builder
	options := verifier.Options{Trust: r.config.Recorder.Trust, Visit: func(hop *record.Hop) {
		for _, opening := range hop.Openings {
			content.Write(opening.Data)
		}
	}}
	return must(verifier.VerifyFiles(paths, options)), content.String()
}

func (r *rig) expectSeries(report *verifier.Report, verdict verifier.Verdict, status verifier.Status,
	part string) {
	r.T.Helper()
	c := report.Check("series")
	if report.Verdict != verdict || c.Status != status || !strings.Contains(c.Detail, part) {
		r.Fatalf("got %s (%s) with series %s: %s\nwant %s with %s: %s",
			report.Verdict, report.Why(), c.Status, c.Detail, verdict, status, part)
	}
}

// finish stops the gateway, demands that all its bundles make whole series, and returns their content.
func (r *rig) finish(part string) string {
	r.T.Helper()
	if err := r.stop(); err != nil {
		r.Fatalf("%v\n%s", err, r.logged())
	}
	report, content := r.verify(r.bundles()...)
	r.expectSeries(report, verifier.Valid, verifier.Pass, part)
	return content
}

// metric returns the sum of a counter or a gauge over the labels that have these values.
func (r *rig) metric(name string, values ...string) (sum float64) {
	for _, family := range must(r.registry.Gather()) {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if family.GetName() == "hoplog_gateway_"+name &&
				strings.HasPrefix(strings.Join(labels, " "), strings.Join(values, " ")) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}
