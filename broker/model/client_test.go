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

	"example.com/hoplog/verifier/rules/transcript"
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

var frozen = Settings{Name: "small", Temperature: 0.5, Seed: 7, MaxTokens: 9}

func (s *script) client() *Client { return clientOf("http://model.test/v1/", frozen, s) }

func clientOf(spec string, settings Settings, transport http.RoundTripper) *Client {
	u, err := Parse(spec)
	if err != nil {
		panic(err)
	}
	u.key = key
	return NewClient(u, settings, transport, time.Minute)
}

var question = Prompt{Messages: []object{{"role": "user", "content": "hi"}}}

// ask returns the text of the answer to the question.
func ask(ctx context.Context, c *Client) (string, error) {
	answer, err := c.Call(ctx, question)
	if err != nil {
		return "", err
	}
	return answer.Text(), nil
}

func TestEachRequestCarriesTheFrozenSettingsAndNoState(t *testing.T) {
	s := &script{replies: []string{hello}}
	answer, err := ask(t.Context(), s.client())
	want := "http://model.test/v1/chat/completions Bearer " + key + ` {"model":"small","messages":[{"content":"hi","role":"user"}],` +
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
		{script{replies: []string{`200 {"error": {"code": 502}}`, hello}}, "hello", false, 2, "250ms"},
		{script{replies: []string{`200 {"error": {"code": 401}}`}}, "check the key", false, 1, "0s"},
		{script{replies: []string{`400 {"error": {"message": "API key not valid."}}`}}, "check the key", false, 1, "0s"},
		// After the fifth try, a harmless call tells an outage from a prompt that the server cannot take.
		{script{replies: []string{"500"}}, "status 500, after 5 tries", false, 6, "3.75s"},
		{script{replies: []string{"500", "500", "500", "500", "500", hello}}, "status 500", true, 6, "3.75s"},
		{script{replies: []string{`200 {"choices": [{"message": {"content": null, "refusal": "no"}}]}`}}, "no", false, 1, "0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got, err := ask(t.Context(), c.client())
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
	if _, err := ask(ctx, client); err != context.Canceled {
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
		got, err := ask(t.Context(), (&script{replies: []string{reply}}).client())
		if fault, ok := errors.AsType[*Error](err); ok {
			got = fault.Full()
		}
		if got == "" || strings.Contains(got, key[:10]) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAnErrorsTextHoldsNothingOfTheServers(t *testing.T) {
	_, err := ask(t.Context(), (&script{replies: []string{"400 the prompt was secret"}}).client())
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
	if _, err := ask(t.Context(), client); err == nil || len(s.heard) != 1 {
		t.Fatalf("got %v after %q", err, s.heard)
	}
	if _, err := ask(t.Context(), client); err != nil || !strings.HasSuffix(s.heard[3], `"seed":7,"max_completion_tokens":9}`) {
		t.Errorf("got %v after %q", err, s.heard)
	}
}

func TestEmptyCutAndFilteredRepliesAreKeptWhole(t *testing.T) {
	for reply, want := range map[string]transcript.Finish{
		`200 {"choices": [{"finish_reason": "length"}]}`:                                 transcript.Cut,
		`200 {"choices": [{"finish_reason": "content_filter"}]}`:                         transcript.Filtered,
		`400 {"error": {"code": "content_filter"}}`:                                      transcript.Filtered,
		`403 {"error": {"code": 403, "metadata": {"reasons": [], "flagged_input": ""}}}`: transcript.Filtered,
	} {
		answer, err := (&script{replies: []string{reply}}).client().Call(t.Context(), question)
		if err != nil || answer.Finish != want || string(answer.Body) != reply[len("200 "):] {
			t.Errorf("%s: got %+v, %v", reply, answer, err)
		}
	}
}

func parseError(spec string) error {
	_, err := Parse(spec)
	return err
}

func TestCheckURL(t *testing.T) {
	for url, want := range map[string]string{
		"https://model.test/v1":                         "<nil>",
		"localhost:8080":                                "give a base URL",
		"file:///v1":                                    "give a base URL",
		"http://me:secret@model.test/v1":                "no password",
		"http://model.test/v1?key=secret":               "no password",
		"http://model.test/v1/chat/completions/":        "without /chat/completions",
		"http://model.test/v1?api-version=1&key=secret": "no password",
		"a b=http://model.test/v1":                      "a name is a letter",
		"openai=https://api.anthropic.com":              "pick another name",
	} {
		if got := fmt.Sprint(parseError(url)); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
