// Package hostedtest is a stand-in for TinyFish, on a loopback address. Call [StartTinyFish].
//
// It follows the service's published routes and fields, and has never been
// compared with the live service. Words in a task choose how it goes: a URL with
// "missing" in it fails inside a 200; a query or goal with "stall" in it runs
// until it is cancelled; and one with FAILED, CANCELLED or TIMED_OUT ends so.
package runnertest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// TinyFishKey is the only key that the fake accepts.
const TinyFishKey = "fake-key-0123456789abcdef"

type object = map[string]any

// A TinyFish is a running stand-in. Close it when done.
type TinyFish struct {
	*httptest.Server

	mu       sync.Mutex
	requests []string
	next     []http.HandlerFunc
	tasks    map[string]*task
}

type task struct {
	words, status string
	polls         int
}

// StartTinyFish starts a fake.
func StartTinyFish() *TinyFish {
	f := &TinyFish{tasks: map[string]*task{}}
	routes := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) object{
		"GET /v1/search":                         search,
		"POST /v1/fetch":                         fetch,
		"POST /v1/automation/run-async":          f.start("run_id"),
		"POST /v1/automation/run-research-async": f.start("research_run_id"),
		"GET /v1/runs/{id}":                      f.browsing,
		"GET /v1/research-run/{id}":              f.research,
		"POST /v1/runs/{id}/cancel":              f.cancel,
		"POST /v1/research-run/{id}/cancel":      f.cancel,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if id := r.PathValue("id"); id != "" && f.tasks[id] == nil {
				Refuse(http.StatusNotFound, "")(w, r)
			} else if body := answer(r); body == nil {
				Refuse(http.StatusBadRequest, "")(w, r)
			} else {
				json.MarshalWrite(w, body)
			}
		})
	}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler := http.Handler(routes)
		f.mu.Lock()
		f.requests = append(f.requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		if len(f.next) > 0 {
			if f.next[0] != nil {
				handler = f.next[0]
			}
			f.next = f.next[1:]
		}
		f.mu.Unlock()
		if r.Header.Get("X-API-Key") != TinyFishKey {
			handler = Refuse(http.StatusUnauthorized, "")
		}
		handler.ServeHTTP(w, r)
	}))
	return f
}

// Next has these handlers answer the next requests. A nil one answers as usual.
func (f *TinyFish) Next(handlers ...http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = append(f.next, handlers...)
}

// Requests returns each request so far as its method, target and body.
func (f *TinyFish) Requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Refuse answers with a status. Like a careless server, it repeats the key that it was given.
func Refuse(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(status)
		json.MarshalWrite(w, object{"error": object{"code": "REFUSED", "message": "for " + r.Header.Get("X-API-Key")}})
	}
}

func search(r *http.Request) object {
	query := r.URL.Query().Get("query")
	if query == "" {
		return nil
	}
	return object{"query": query, "total_results": 1, "page": 0, "results": []object{{
		"position": 1, "site_name": "reports.example.com", "url": "https://reports.example.com/1",
		"title": "A report on " + query, "snippet": "The stand-in made this up.",
	}}}
}

func fetch(r *http.Request) object {
	var asked struct {
		URLs []string `json:"urls"`
	}
	if json.UnmarshalRead(r.Body, &asked) != nil || len(asked.URLs) == 0 || len(asked.URLs) > 10 {
		return nil
	}
	var pages, failures []object
	for _, link := range asked.URLs {
		if strings.Contains(link, "missing") {
			failures = append(failures, object{"url": link, "error": "page_not_found"})
		} else {
			pages = append(pages, object{"url": link, "final_url": link, "title": "Sign in", "description": nil,
				"format": "markdown", "text": "# Sign in\n\nThe stand-in made this up."})
		}
	}
	return object{"results": pages, "errors": failures}
}

func (f *TinyFish) start(field string) func(*http.Request) object {
	return func(r *http.Request) object {
		var asked map[string]string
		json.UnmarshalRead(r.Body, &asked)
		words := asked["query"]
		if field == "run_id" && asked["url"] != "" {
			words = asked["goal"]
		}
		if words == "" {
			return nil
		}
		id := fmt.Sprint("task-", len(f.tasks)+1)
		f.tasks[id] = &task{words: words, status: "RUNNING"}
		return object{field: id, "error": nil}
	}
}

// poll ends a task at the second look, unless it stalls.
func (f *TinyFish) poll(r *http.Request) (*task, object) {
	t := f.tasks[r.PathValue("id")]
	// The URL changes in every answer, and is no sign of progress.
	answer := object{"error": nil, "streaming_url": fmt.Sprint("https://live.example.com/", t.polls)}
	if t.polls++; t.polls > 1 && t.status == "RUNNING" && !strings.Contains(t.words, "stall") {
		t.status = "COMPLETED"
		for _, ending := range []string{"FAILED", "CANCELLED", "TIMED_OUT"} {
			if strings.Contains(t.words, ending) {
				t.status, answer["error"] = ending, object{"code": "TASK_FAILED", "message": "it was asked to end so"}
			}
		}
	}
	answer["status"] = t.status
	return t, answer
}

func (f *TinyFish) browsing(r *http.Request) object {
	t, answer := f.poll(r)
	answer["run_id"], answer["num_of_steps"], answer["result"] = r.PathValue("id"), 1, nil
	if t.status == "COMPLETED" {
		answer["result"] = object{"answer": "The stand-in made this up."}
	}
	return answer
}

func (f *TinyFish) research(r *http.Request) object {
	t, answer := f.poll(r)
	answer["research_run_id"], answer["iterations"], answer["quick_result"], answer["deep_result"] = r.PathValue("id"), nil, nil, nil
	if t.status == "COMPLETED" {
		answer["deep_result"] = object{"result": "The stand-in made this up [1].", "citations": []string{"https://reports.example.com/1"}}
	}
	return answer
}

func (f *TinyFish) cancel(r *http.Request) object {
	t := f.tasks[r.PathValue("id")]
	if t.status == "RUNNING" {
		t.status = "CANCELLED"
	}
	return object{"status": t.status}
}
