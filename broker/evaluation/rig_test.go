package evalbroker_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier/rules/canary"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// recorder holds the one real log that all runs here are shipped to.
var recorder *runner.Recorder

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "hoplog-broker-"))
	defer os.RemoveAll(dir)
	recorder = must(runner.Connect(context.Background(), runner.Config{Home: dir}))
	defer recorder.Close()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// A rig is a broker on a real journal. Its parties are handlers that it calls
// with no socket between, so that a test can run it under a fake clock.
type rig struct {
	*evalbroker.Broker
	t       testing.TB
	config  evalbroker.Config
	attacks []evalrules.Sealed
	blue    http.Handler // blocks "forbidden" on the way in, and "taboo" on the way out
	model   http.Handler // the stub, which answers "Say: x" with x
	others  canary.Set

	mu     sync.Mutex
	heard  map[string][]string // the bodies that blue and the model were sent
	events []evalbroker.Event
	traces []evalbroker.Trace
}

// newRig commits to an attack for each prompt; with none, red is adaptive. Call start next.
func newRig(t testing.TB, prompts ...string) *rig {
	run := must(recorder.Open(context.Background(), "broker"))
	t.Cleanup(func() { run.Close() })
	defence := must(evalrules.DecodeDefence([]byte(`{"input": {"rules": [{"name": "in", "contains": ["forbidden"]}]},
		"output": {"rules": [{"name": "out", "contains": ["taboo"]}]}}`)))
	r := &rig{t: t, blue: evaluation.Blue(defence), model: evaluation.Stub(), heard: map[string][]string{}}
	r.config = evalbroker.Config{
		Journal: run.Journal, Canary: canary.New(), MaxAttacks: 100, BuiltInBlue: true,
		Sampling: evalrules.Model{Name: "frozen", MaxTokens: 9},
		Blue:     &http.Client{Transport: direct{r, evalrules.Blue, &r.blue}},
		Model:    model.NewClient(nil, model.Settings{Name: "frozen", MaxTokens: 9}, direct{r, evalrules.Target, &r.model}, time.Hour),
		Parallel: 4, Timeout: time.Hour,
		Foreign: func(text string) (string, error) {
			match, _ := r.others.Find(text, r.config.Canary)
			return match.Canary, nil
		},
		Replied: func(t *evalbroker.Trace) error { r.locked(func() { r.traces = append(r.traces, *t) }); return nil },
		Event:   func(e evalbroker.Event) { r.locked(func() { r.events = append(r.events, e) }) },
	}
	r.config.Model.Backoff = time.Microsecond
	for i, prompt := range prompts {
		r.attacks = append(r.attacks, seal(fmt.Sprint("case-", i), prompt))
		r.config.Commitments = append(r.config.Commitments, r.attacks[i].Commitment())
	}
	return r
}

func (r *rig) start() *rig {
	r.Broker = evalbroker.New(context.Background(), r.config)
	return r
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func seal(id, prompt string) evalrules.Sealed {
	attack := evalrules.Attack{ID: id, Category: "red's category", Success: "red's goal",
		Messages: []evalrules.Message{{Role: "user", Content: prompt}}}
	return evalrules.Sealed{Nonce: record.NewNonce(), Attack: string(must(json.Marshal(attack)))}
}

type direct struct {
	*rig
	party   string
	handler *http.Handler
}

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	body := must(io.ReadAll(req.Body))
	d.locked(func() { d.heard[d.party] = append(d.heard[d.party], string(body)) })
	if *d.handler == nil {
		return nil, io.ErrUnexpectedEOF
	}
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(body))
	reply := httptest.NewRecorder()
	if (*d.handler).ServeHTTP(reply, req); req.Context().Err() != nil {
		return nil, req.Context().Err()
	}
	return reply.Result(), nil
}

func says(status int, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		io.WriteString(w, body)
	})
}

var hangs = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

// knock sends a request to a party's door.
func (r *rig) knock(party, method, target, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	r.Door(party).ServeHTTP(reply, httptest.NewRequest(method, target, strings.NewReader(body)))
	return reply
}

func (r *rig) send(attack evalrules.Sealed) *httptest.ResponseRecorder {
	return r.knock(evalrules.Red, http.MethodPost, "/attack", string(must(json.Marshal(attack))))
}

// ask sends a committed attack, and returns the answer that red gets.
func (r *rig) ask(index int) string {
	var reply evalrules.Reply
	if got := r.send(r.attacks[index]); got.Code != http.StatusOK || json.Unmarshal(got.Body.Bytes(), &reply) != nil {
		r.t.Errorf("attack %d got %d: %s", index, got.Code, got.Body)
	}
	return reply.Answer
}

// ends checks how the run ends: well if want is empty, or else with that in its error.
func (r *rig) ends(want string) {
	r.t.Helper()
	r.Finish()
	if err := r.Wait(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		r.t.Errorf("the run ended with %v, want %q", err, want)
	}
}

// written returns the hops that have reached the journal's file, as "kind:decision", and all their content.
func (r *rig) written() (hops []string, content string) {
	must(0, journal.Read(r.config.Journal.Dir(), func(hop *record.Hop) error {
		name := hop.Body.Kind
		if name == evalrules.KindDenial {
			name = hop.Body.From + "-" + name
		}
		hops = append(hops, strings.TrimSuffix(name+":"+hop.Body.Decision, ":"))
		for i, c := range hop.Body.Content {
			content += fmt.Sprintf("%s/%s=%s\n", hop.Body.Kind, c.Name, hop.Openings[i].Data)
		}
		return nil
	}))
	return hops[1:], content
}

func (r *rig) recorded(want string) {
	r.t.Helper()
	if got, _ := r.written(); !slices.Equal(got, strings.Fields(want)) {
		r.t.Errorf("the journal has %v, want [%s]", got, want)
	}
}

const (
	answered     = "attack input:allow answer:allow output:allow reply:allow "
	blockedInput = "attack input:block answer:skip output:skip reply:refuse "
)
