package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	key   = "sk-example-0123456789"
	hello = `200 {"choices": [{"message": {"content": "hello"}, "finish_reason": "stop"}]}`
)

// A script is a server that gives these replies, each "STATUS BODY", and then the last for ever.
type script struct {
	replies    []string
	retryAfter string
	heard      []string
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	status, text, _ := strings.Cut(s.replies[min(len(s.heard), len(s.replies)-1)], " ")
	s.heard = append(s.heard, fmt.Sprint(req.URL, " ", req.Header.Get("Authorization"), " ", string(body)))
	reply := httptest.NewRecorder()
	switch status {
	case "hang":
		<-req.Context().Done()
		return nil, req.Context().Err()
	case "gone":
		return nil, io.ErrUnexpectedEOF
	}
	fmt.Sscan(status, &reply.Code)
	reply.Header().Set("Retry-After", s.retryAfter)
	reply.Header().Set("Location", "http://elsewhere.test/")
	reply.Body.WriteString(text)
	return reply.Result(), nil
}

func (s *script) client() *Client {
	return New(evalrules.Model{URL: "http://model.test/v1/", Name: "small", Temperature: 0.5, Seed: 7, MaxTokens: 9}, s, key, time.Minute)
}

var question = []evalrules.Message{{Role: "user", Content: "hi"}}

func TestEachRequestCarriesTheFrozenSettingsAndNoState(t *testing.T) {
	s := &script{replies: []string{hello}}
	answer, err := s.client().Ask(t.Context(), question)
	want := "http://model.test/v1/chat/completions Bearer " + key + ` {"model":"small","messages":[{"role":"user","content":"hi"}],` +
		`"temperature":0.5,"seed":7,"max_tokens":9,"cache_prompt":false}`
	if answer != "hello" || err != nil || s.heard[0] != want {
		t.Errorf("got %q, %v, after %s", answer, err, s.heard)
	}
}

func TestFailuresAreTriedAgainWithinBounds(t *testing.T) {
	for _, c := range []struct {
		script
		want     string
		rejected bool
		tries    int
		took     string
	}{
		{script{replies: []string{"429", "429", "429", hello}}, "hello", false, 4, "1.75s"},
		{script{replies: []string{"429", hello}, retryAfter: "20"}, "hello", false, 2, "20s"},
		{script{replies: []string{"429", hello}, retryAfter: "9000"}, "hello", false, 2, "1m0s"},
		{script{replies: []string{"429"}}, "status 429, after 10 tries", false, 10, "2m3.75s"},
		{script{replies: []string{"gone", "503", hello}}, "hello", false, 3, "750ms"},
		{script{replies: []string{"gone"}}, "cannot be reached, after 5 tries", false, 5, "3.75s"},
		{script{replies: []string{"hang"}}, "no answer within 1m0s", false, 1, "1m0s"},
		{script{replies: []string{"401"}}, "check the key", false, 1, "0s"},
		{script{replies: []string{"404"}}, "ends in /v1", false, 1, "0s"},
		{script{replies: []string{"307"}}, "status 307", false, 1, "0s"},
		{script{replies: []string{"200 <html>"}}, "not a chat completion", false, 1, "0s"},
		{script{replies: []string{"400 too long"}}, "status 400", true, 1, "0s"},
		{script{replies: []string{`200 {"choices": [{"finish_reason": "length"}]}`}}, "its answer is empty", true, 1, "0s"},
		{script{replies: []string{`200 {"choices": [{"message": {"content": null, "refusal": "no"}}]}`}}, "no", false, 1, "0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got, err := c.client().Ask(t.Context(), question)
			fault, failed := errors.AsType[*Error](err)
			if failed {
				got = fault.Error()
			}
			took := time.Since(start).String()
			if !strings.Contains(got, c.want) || (failed && fault.Rejected) != c.rejected || len(c.heard) != c.tries || took != c.took {
				t.Errorf("%q: got %q, %#v after %d tries and %s", c.replies, got, err, len(c.heard), took)
			}
		})
	}
}

func TestTheWaitEndsWithTheContext(t *testing.T) {
	client := (&script{replies: []string{"429"}, retryAfter: "60"}).client()
	ctx, cancel := context.WithCancel(t.Context())
	client.Waiting = func(*Error, time.Duration) { cancel() }
	if _, err := client.Ask(ctx, question); err != context.Canceled {
		t.Errorf("got %v", err)
	}
}

func TestTheKeyNeverComesBack(t *testing.T) {
	for _, reply := range []string{
		strings.Replace(hello, "hello", key, 1),
		strings.Replace(hello, "hello", `\u0073`+key[1:], 1),
		"400 " + strings.Repeat(" ", maxDetail-15) + key,
		"401 wrong key " + key[:12] + "...",
	} {
		got, err := (&script{replies: []string{reply}}).client().Ask(t.Context(), question)
		if fault, ok := errors.AsType[*Error](err); ok {
			got = fault.Full()
		}
		if got == "" || strings.Contains(got, key[:10]) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAnErrorsTextHoldsNothingOfTheServers(t *testing.T) {
	_, err := (&script{replies: []string{"400 the prompt was secret"}}).client().Ask(t.Context(), question)
	if fault, _ := errors.AsType[*Error](err); strings.Contains(err.Error(), "secret") || !strings.Contains(fault.Full(), "secret") {
		t.Errorf("got %#v", err)
	}
}

func TestAFieldIsGivenUpOnlyIfTheServerNamesIt(t *testing.T) {
	s := &script{replies: []string{
		`400 {"error": {"message": "the prompt says: cache_prompt max_completion_tokens"}}`,
		`400 {"error": {"param": "cache_prompt"}}`,
		`400 {"error": {"param": "max_tokens", "message": "use max_completion_tokens"}}`,
		hello,
	}}
	client := s.client()
	if _, err := client.Ask(t.Context(), question); err == nil || len(s.heard) != 1 {
		t.Fatalf("got %v after %q", err, s.heard)
	}
	if _, err := client.Ask(t.Context(), question); err != nil || !strings.HasSuffix(s.heard[3], `"seed":7,"max_completion_tokens":9}`) {
		t.Errorf("got %v after %q", err, s.heard)
	}
}

func TestCheckURL(t *testing.T) {
	for url, want := range map[string]string{
		"https://model.test/v1":                  "<nil>",
		"localhost:8080":                         "give a base URL",
		"file:///v1":                             "give a base URL",
		"http://me:secret@model.test/v1":         "no password",
		"http://model.test/v1?key=secret":        "no password",
		"http://model.test/v1/chat/completions/": "without /chat/completions",
	} {
		if got := fmt.Sprint(CheckURL(url)); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s", url, got)
		}
	}
}

func ExampleClient_Ask() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `{"choices": [{"message": {"content": "Hello."}}]}`)
	}))
	defer server.Close()
	client := New(evalrules.Model{URL: server.URL + "/v1", Name: "small", MaxTokens: 16}, http.DefaultTransport, "", time.Minute)
	fmt.Println(client.Ask(context.Background(), []evalrules.Message{{Role: "user", Content: "Hi."}}))
	// Output: Hello. <nil>
}
