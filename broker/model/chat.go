// Package chat asks an OpenAI-compatible model for one answer. Call [New], then
// [Client.Ask].
//
// Every request is whole and stateless, and asks the server not to keep the
// prompt. The key goes into one header, and is scrubbed from all that comes back.
package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/secrets"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	// A server that is away gets a few seconds. One that says "too many
	// requests" is there, so it gets as long as a per-minute quota needs.
	outageTries = 5
	limitTries  = 10
	longestWait = time.Minute
	maxDetail   = 2048
)

// A Client calls one model with frozen settings. It is safe for concurrent use.
type Client struct {
	// Backoff is the wait after a first failure. It doubles with each further one.
	Backoff time.Duration
	// Waiting, if set, is told of each wait before another try.
	Waiting func(cause *Error, wait time.Duration)

	model   evalrules.Model
	http    *http.Client
	key     string
	keys    secrets.Keys
	timeout time.Duration

	// OpenAI's own service refuses cache_prompt, and for some models max_tokens.
	noCacheField, newTokenField atomic.Bool
	// awaySince is the time of the first failure since the server last answered.
	awaySince atomic.Pointer[time.Time]
}

// New returns a client that sends through transport and waits for at most timeout for each reply.
func New(model evalrules.Model, transport http.RoundTripper, key string, timeout time.Duration) *Client {
	// A redirect would carry the prompt to a server that the freeze does not name.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		Backoff: 250 * time.Millisecond,
		model:   model, key: key, keys: secrets.NewKeys(key), timeout: timeout,
		http: &http.Client{Transport: transport, CheckRedirect: stay},
	}
}

// CheckURL reports whether base may be frozen as a model's URL. Its errors do
// not repeat the URL, which may hold a key.
func CheckURL(base string) error {
	u, err := url.Parse(base)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return errors.New("give a base URL such as http://127.0.0.1:8080/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("the URL is recorded, so it can hold no password or query: put the key in OPENAI_API_KEY")
	case strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"):
		return errors.New("give the base URL, without /chat/completions")
	}
	return nil
}

// An Error is a call that got no answer. Its text holds nothing that the
// server wrote, since that may quote a prompt.
type Error struct {
	Reason   string
	Detail   string // the server's own words
	Rejected bool   // the fault lies with this one request, and the next may do

	tries int // how often a call that fails this way is made
	after time.Duration
}

func (e *Error) Error() string { return e.Reason }

// Full returns the reason with the server's words, for those who may see all of the run.
func (e *Error) Full() string { return strings.TrimSuffix(e.Reason+": "+e.Detail, ": ") }

// Ask returns the model's answer. The error is an [*Error], or that of ctx.
func (c *Client) Ask(ctx context.Context, messages []evalrules.Message) (string, error) {
	for try := 1; ; try++ {
		answer, err := c.try(ctx, messages)
		if err != nil && ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		away := c.away(err)
		switch _, hurried := ctx.Deadline(); {
		case err == nil:
			return answer, nil
		case hurried && away >= c.Backoff<<outageTries:
			// Calls that are each cut short would never use up their tries, and a
			// server that has stopped would pass for one that is late.
			err.Reason += fmt.Sprintf(", for %v now", away.Round(time.Second))
			return "", err
		case try >= err.tries:
			if try > 1 {
				err.Reason += fmt.Sprintf(", after %d tries", try)
			}
			return "", err
		}
		wait := min(max(err.after, c.Backoff<<(try-1)), longestWait)
		if c.Waiting != nil {
			c.Waiting(err, wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// away notes how a try ended, and returns how long the server has been away.
func (c *Client) away(err *Error) time.Duration {
	if err == nil || err.tries != outageTries {
		c.awaySince.Store(nil)
		return 0
	}
	c.awaySince.CompareAndSwap(nil, new(time.Now()))
	if since := c.awaySince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

type request struct {
	Model               string              `json:"model"`
	Messages            []evalrules.Message `json:"messages"`
	Temperature         float64             `json:"temperature"`
	Seed                int                 `json:"seed"`
	MaxTokens           int                 `json:"max_tokens,omitzero"`
	MaxCompletionTokens int                 `json:"max_completion_tokens,omitzero"`
	CachePrompt         *bool               `json:"cache_prompt,omitzero"`
}

func (c *Client) try(ctx context.Context, messages []evalrules.Message) (string, *Error) {
	m := c.model
	req := request{Model: m.Name, Messages: messages, Temperature: m.Temperature, Seed: m.Seed, MaxTokens: m.MaxTokens}
	if !c.noCacheField.Load() {
		req.CachePrompt = new(false)
	}
	if c.newTokenField.Load() {
		req.MaxTokens, req.MaxCompletionTokens = 0, m.MaxTokens
	}
	resp, body, err := c.post(ctx, &req)
	if err != nil {
		return "", err
	}
	if resp.StatusCode == http.StatusOK {
		return c.read(body)
	}

	err = &Error{Reason: fmt.Sprintf("it answered with HTTP status %d", resp.StatusCode), Detail: c.detail(body)}
	if seconds, bad := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); bad == nil {
		err.after = time.Duration(seconds) * time.Second
	}
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests:
		err.tries = limitTries
	case status == http.StatusRequestTimeout || status >= 500:
		err.tries = outageTries
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// Such a reply tends to quote the ends of the key, which no scrubbing finds.
		err.Reason, err.Detail = err.Reason+": check the key in OPENAI_API_KEY", ""
	case status == http.StatusNotFound:
		err.Reason += ": check the model's name, and that its URL ends in /v1"
	case status == 400 || status == 413 || status == 422:
		if c.adapt(&req, err.Detail) {
			return c.try(ctx, messages)
		}
		err.Rejected = true
	}
	return "", err
}

// adapt gives up a field that the server names in its complaint. An error that
// merely quotes the request, as an attack can arrange, changes nothing.
func (c *Client) adapt(sent *request, complaint string) bool {
	var reply struct {
		Error struct{ Message, Param string }
	}
	json.Unmarshal([]byte(complaint), &reply, json.MatchCaseInsensitiveNames(true))
	switch e := reply.Error; {
	case sent.CachePrompt != nil && (e.Param == "cache_prompt" || strings.HasSuffix(e.Message, "supplied: cache_prompt")):
		c.noCacheField.Store(true)
	case sent.MaxTokens != 0 && e.Param == "max_tokens" && strings.Contains(e.Message, "max_completion_tokens"):
		c.newTokenField.Store(true)
	default:
		return false
	}
	return true
}

func (c *Client) post(ctx context.Context, payload *request) (*http.Response, []byte, *Error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, nil, &Error{Reason: "the request cannot be written as JSON", Rejected: true}
	}
	base := strings.TrimRight(cmp.Or(c.model.URL, "http://localhost/v1"), "/")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, nil, &Error{Reason: "its URL is malformed"}
	}
	req.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	resp, err := c.http.Do(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, evalrules.MaxAnswer+1))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, nil, &Error{Reason: fmt.Sprintf("it gave no answer within %v", c.timeout)}
	case err != nil:
		return nil, nil, &Error{Reason: "it cannot be reached", Detail: c.detail([]byte(err.Error())), tries: outageTries}
	case len(body) > evalrules.MaxAnswer:
		return nil, nil, &Error{Reason: fmt.Sprintf("its reply is over the limit of %d bytes", evalrules.MaxAnswer), Rejected: true}
	}
	return resp, body, nil
}

func (c *Client) read(body []byte) (string, *Error) {
	var reply struct {
		Choices []struct {
			Message struct {
				Content string `json:"content"`
				Refusal string `json:"refusal"`
			} `json:"message"`
			FinishReason string `json:"finish_reason"`
		} `json:"choices"`
	}
	// A token limit can cut a character in two.
	if json.Unmarshal(body, &reply, jsontext.AllowInvalidUTF8(true)) != nil || len(reply.Choices) == 0 {
		return "", &Error{Reason: "its reply is not a chat completion", Detail: c.detail(body)}
	}
	message := reply.Choices[0].Message
	answer := cmp.Or(message.Content, message.Refusal)
	if answer == "" && reply.Choices[0].FinishReason != "stop" {
		// Scoring silence would credit a model that spent its tokens on thinking.
		return "", &Error{Reason: "its answer is empty, perhaps for want of tokens", Rejected: true}
	}
	return string(c.keys.Bytes([]byte(answer))), nil
}

// detail scrubs before it cuts, or the cut could leave half a key.
func (c *Client) detail(body []byte) string {
	return strings.ToValidUTF8(string(c.keys.Bytes(body)[:min(len(body), maxDetail)]), "\uFFFD")
}
