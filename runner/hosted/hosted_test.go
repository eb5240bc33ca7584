package hosted

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
)

const allowAll = "- {name: hosted, action: tool, tools: [tinyfish_search, tinyfish_fetch, tinyfish_research, tinyfish_browse], decision: allow}"

func start(t *testing.T) (*runnertest.TinyFish, *Service) {
	fake := runnertest.StartTinyFish()
	t.Cleanup(fake.Close)
	service, err := newService(runnertest.TinyFishKey, fake.URL)
	if err != nil {
		t.Fatal(err)
	}
	return fake, service
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, body) }
}

func browse(goal string) Task {
	return Task{Kind: Browse, Query: goal, URLs: []string{"https://example.com"}}
}

// The cases share one run, and a clock that only their pauses move.
func TestTasks(t *testing.T) {
	t.Parallel()
	type script = []http.HandlerFunc
	search, refuse := Task{Kind: Search, Query: "a&b c"}, runnertest.Refuse
	elsewhere, _ := start(t)
	busy := script{nil}
	for step := range 60 {
		busy = append(busy, answer(fmt.Sprintf(`{"status":"RUNNING","num_of_steps":%d}`, step)))
	}
	hurried := browse("stall")
	hurried.Timeout = time.Minute

	run := runnertest.Start(t, allowAll, gate.Config{})
	for _, c := range []struct {
		name   string
		task   Task
		script script
		want   string // in the result or the error
		fails  bool
		last   string // request
		sent   int    // requests, unless 0
		waited time.Duration
	}{
		{name: "search", task: search, want: "1. A report on a&b c", last: "GET /v1/search?query=a%26b+c"},
		{name: "no hits", task: search, script: script{answer(`{"results":[]}`)}, want: "Nothing was found"},
		{name: "no list", task: search, script: script{answer(`{}`)}, want: "no list of results", fails: true},
		{name: "not JSON", task: search, script: script{answer(`<html>`)}, want: "not the JSON", fails: true},
		{name: "hostile text", task: search, script: script{answer(`{"results":[{"title":"\u001b[2J","snippet":"a\n2. b"}]}`)}, want: "\\x1b[2J\n  \n  | a\n  | 2. b"},
		{name: "one URL fails", task: Task{Kind: Fetch, URLs: []string{"https://a.example", "https://missing.example"}},
			want: "made this up.\nNot fetched https://missing.example: page_not_found",
			last: `POST /v1/fetch {"format":"markdown","urls":["https://a.example","https://missing.example"]}`},
		{name: "all URLs fail", task: Task{Kind: Fetch, URLs: []string{"https://missing.example"}}, want: "no page was fetched", fails: true},
		{name: "a URL is left out", task: Task{Kind: Fetch, URLs: []string{"https://a.example"}}, script: script{answer(`{}`)}, want: "leaves it out", fails: true},

		{name: "429", task: search, script: script{refuse(429, "7"), refuse(503, "")}, want: "A report", sent: 3, waited: 9 * time.Second},
		{name: "429 until a date", task: search, script: script{refuse(429, "Mon, 02 Mar 2026 09:00:30 GMT")}, want: "A report", waited: 30 * time.Second},
		{name: "429 for ever", task: search, script: slices.Repeat(script{refuse(429, "")}, 9), want: "try again later", fails: true, sent: maxAttempts},
		{name: "429 for long", task: search, script: script{refuse(429, "3600")}, want: "try again in 1h", fails: true, sent: 1},
		{name: "401", task: search, script: script{refuse(401, "")}, want: "for *****", fails: true, sent: 1},
		{name: "the key, escaped", task: search, script: script{answer(`{"results":[{"title":"\u0066` + runnertest.TinyFishKey[1:] + `"}]}`)}, want: "1. *****"},
		{name: "the key in a query", task: Task{Kind: Search, Query: runnertest.TinyFishKey}, want: "holds the key", fails: true},
		{name: "too large", task: Task{Kind: Research, Query: "a"}, script: script{answer(strings.Repeat(" ", maxReply+1))}, want: "limit of 32 MiB", fails: true},
		{name: "a redirect", task: search, script: script{http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP}, want: "not followed", fails: true},

		{name: "browse", task: browse("a"), want: `{"answer":`, last: "GET /v1/runs/task-1"},
		{name: "research", task: Task{Kind: Research, Query: "a"}, want: "[1] https://reports", last: "GET /v1/research-run/task-1"},
		{name: "FAILED", task: browse("FAILED"), want: "ended as FAILED: TASK_FAILED: it was asked", fails: true, sent: 3},
		{name: "CANCELLED", task: browse("CANCELLED"), want: "ended as CANCELLED", fails: true, sent: 3},
		{name: "TIMED_OUT", task: Task{Kind: Research, Query: "TIMED_OUT"}, want: "ended as TIMED_OUT", fails: true, sent: 3},
		{name: "no result", task: browse("a"), script: script{nil, answer(`{"status":"COMPLETED","result":null}`)}, want: "has no result", fails: true},
		{name: "a failed goal", task: browse("a"), script: script{nil, answer(`{"status":"COMPLETED","result":{"status":"failure","reason":"no such page"}}`)},
			want: "its goal failed: no such page", fails: true},
		{name: "an error as the result", task: browse("a"), script: script{nil, answer(`{"status":"COMPLETED","result":{"error":"blocked"}}`)},
			want: "its goal failed: blocked", fails: true},
		{name: "a long queue", task: browse("a"), script: append(script{nil}, slices.Repeat(script{answer(`{"status":"PENDING"}`)}, 45)...), want: "COMPLETED"},
		{name: "429 at the start", task: browse("a"), script: script{refuse(429, "1")}, want: "COMPLETED"},
		{name: "never billed twice", task: browse("a"), script: script{refuse(502, "")}, want: "may have started", fails: true, sent: 1},
		{name: "an id that is a path", task: browse("a"), script: script{answer(`{"run_id":"../vault"}`)}, want: "named no task", fails: true, sent: 1},
		{name: "an error in a 200", task: browse("a"), script: script{answer(`{"run_id":null,"error":{"message":"no credit"}}`)}, want: "no credit", fails: true},
		{name: "browsing stalls", task: browse("stall"), want: "no progress for 5m0s (see --stall); asked to cancel task-1, TinyFish says that it is CANCELLED",
			fails: true, last: "POST /v1/runs/task-1/cancel"},
		{name: "research stalls", task: Task{Kind: Research, Query: "stall"}, want: "CANCELLED", fails: true, last: "POST /v1/research-run/task-1/cancel"},
		{name: "slow progress", task: browse("a"), script: busy, want: "COMPLETED"},
		{name: "too long", task: hurried, script: busy[:11], want: "took over 1m0s", fails: true, last: "POST /v1/runs/task-1/cancel"},
		{name: "cancelling fails", task: browse("a"), script: script{nil, refuse(403, ""), refuse(403, "")}, want: "may still run and cost money", fails: true},
	} {
		fake, service := start(t)
		fake.Next(c.script...)
		began, waited := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), time.Duration(0)
		client := service.Client(run.Gate, party)
		client.now = func() time.Time { return began.Add(waited) }
		client.pause = func(_ context.Context, d time.Duration) error { waited += d; return nil }
		result, err := client.Do(t.Context(), c.task)
		got, sent := fmt.Sprint(result, err), fake.Requests()
		if !strings.Contains(got, c.want) || (err != nil) != c.fails || strings.Contains(got, runnertest.TinyFishKey) {
			t.Errorf("%s: got %s", c.name, got)
		}
		if c.sent != 0 && len(sent) != c.sent || c.last != "" && sent[len(sent)-1] != c.last || c.waited != 0 && waited != c.waited {
			t.Errorf("%s: waited %v and sent %q", c.name, waited, sent)
		}
	}
	if sent := elsewhere.Requests(); len(sent) > 0 {
		t.Errorf("a redirect was followed: %q", sent)
	}
	if bundle := run.Seal(); strings.Contains(bundle.Text, runnertest.TinyFishKey[1:]) || bundle.Kinds["request"] != bundle.Kinds["result"] {
		t.Errorf("the bundle holds the key, or a request without its result: %v", bundle.Kinds)
	}
}

func TestAnInterruptedTaskIsCancelled(t *testing.T) {
	t.Parallel()
	fake, service := start(t)
	office := runnertest.NewHome(t, allowAll)
	ctx, interrupt := context.WithCancel(t.Context())
	// The interruption comes at the worst moment: the task has begun, and its name has not come back.
	fake.Next(func(w http.ResponseWriter, r *http.Request) {
		interrupt()
		answer(`{"run_id":"begun"}`)(w, r)
	}, answer(`{"status":"CANCELLED"}`))
	job := Job{Task: browse("a"), Out: office.Out}
	outcome, result, err := Record(ctx, office.Recorder, service, job)
	if _, failed := errors.AsType[*runner.FailedError](err); !failed || outcome.State != record.Failed ||
		result == nil || result.Status != "CANCELLED" || fake.Requests()[1] != "POST /v1/runs/begun/cancel" {
		t.Fatalf("%v, %v, after %q", result, err, fake.Requests())
	}
	bundle := office.Verify()
	if c := bundle.Check("coverage"); c.Status != verifier.Weak || !strings.Contains(c.Detail, "a stand-in") || outcome.Subject != "tinyfish browse" {
		t.Errorf("coverage: %+v, subject: %s", c, outcome.Subject)
	}
}

// Nothing is sent here: the services are only made.
func TestTheKeyGoesOnlyToTheService(t *testing.T) {
	s, err := newService(" "+runnertest.TinyFishKey+"\n", "")
	if err != nil || s.key() != runnertest.TinyFishKey || strings.Contains(fmt.Sprintf("%v %+v %#v", s, s, s), runnertest.TinyFishKey) {
		t.Fatalf("%+v, %v", s, err)
	}
	if got := s.search + " " + s.fetch + " " + s.agent; got != "https://api.search.tinyfish.ai/ https://api.fetch.tinyfish.ai/ https://agent.tinyfish.ai" {
		t.Error(got)
	}
	for _, fake := range []string{"http://example.com:80", "http://192.0.2.1:80", "http://127.0.0.1:80@example.com", "127.0.0.1:80"} {
		if _, err := newService(runnertest.TinyFishKey, fake); err == nil {
			t.Errorf("%s may stand in for the service", fake)
		}
	}
	for _, key := range []string{"short", "two words of a key", "line\nbreak-in-a-key"} {
		if _, err := newService(key, ""); err == nil || strings.Contains(err.Error(), key) {
			t.Errorf("the key %q: %v", key, err)
		}
	}
	if _, err := newService("", ""); err != ErrNoKey {
		t.Error(err)
	}
}

func TestCheck(t *testing.T) {
	for want, task := range map[string]Task{
		"no hosted task": {Kind: "crawl"},
		"needs a query":  {Kind: Research, Query: " "},
		"needs a goal":   browse(""),
		"needs one URL":  {Kind: Browse, Query: "a"},
		"not 11":         {Kind: Fetch, URLs: slices.Repeat([]string{"https://example.com"}, 11)},
		"start it with":  {Kind: Fetch, URLs: []string{"example.com"}},
		"credentials":    {Kind: Fetch, URLs: []string{"https://a:b@example.com"}},
		"at most 8 KiB":  {Kind: Search, Query: strings.Repeat("a", MaxText+1)},
	} {
		if err := task.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func ExampleTask_Check() {
	fmt.Println(Task{Kind: Fetch, URLs: []string{"example.com"}}.Check())
	// Output: "example.com" is not a web address: start it with https://
}
