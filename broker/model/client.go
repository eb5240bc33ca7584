package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/verifier/rules/transcript"
)

// MaxReply bounds a reply to a [Client], in bytes.
const MaxReply = 1 << 20

const (
	// A server that is unavailable gets a few seconds. One that says "too many
	// requests" is there, so it gets as long as a per-minute quota needs.
	outageTries = 5
	limitTries  = 10
	longestWait = time.Minute
	maxDetail   = 2048
)

// A Client calls one model with frozen settings. It is safe for concurrent use.
//
// Every request is whole and stateless, and asks the server not to keep the
// prompt. The key goes into one header, and is scrubbed from all that comes back.
type Client struct {
	// Backoff is the wait after a first failure. It doubles with each further one.
	Backoff time.Duration
	// Waiting, if set, is told of each wait before another try.
	Waiting func(cause *Error, wait time.Duration)

	upstream *Upstream
	dialect  dialect
	model    string
	http     *http.Client
	keys     secrets.Keys
	timeout  time.Duration
	// failingSince is the time of the first failure since the server last answered.
	failingSince atomic.Pointer[time.Time]

	mu       sync.Mutex
	settings []setting // replaced, and never changed in place
	checked  bool
}

// NewClient returns a client that sends through transport, and waits for at most
// timeout for each reply. A nil upstream is a chat server at the other end of transport.
func NewClient(u *Upstream, s Settings, transport http.RoundTripper, timeout time.Duration) *Client {
	if u == nil {
		u, _ = Parse("http://localhost/v1")
	}
	// A redirect would carry the prompt to a server that the freeze does not name.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		Backoff:  250 * time.Millisecond,
		upstream: u,
		dialect:  dialects[u.API],
		model:    s.Name,
		http:     &http.Client{Transport: transport, CheckRedirect: stay},
		keys:     secrets.NewKeys(u.key),
		timeout:  timeout,
		settings: withParams(dialects[u.API].settings(s), s.Params),
	}
}

// An Answer is a model's whole reply. It may be empty, cut off, or the work of the provider's filter.
type Answer struct {
	// Body is what the server sent, with the key scrubbed.
	Body []byte
	*transcript.Reply
	// Offer is the id under which the host offers a receipt, or "". The receipt is for Request, in API.
	Offer   string
	Request []byte
	API     transcript.API
}

// An Error is a call that got no answer. Its text holds nothing that the
// server wrote, since that may quote a prompt.
type Error struct {
	Reason   string
	Detail   string // the server's own words
	Rejected bool   // the fault lies with this one request, and the next may do

	status    int
	complaint transcript.Error
	tries     int // how often a call that fails this way is made
	after     time.Duration
}

func (e *Error) Error() string { return e.Reason }

// Full returns the reason with the server's words, for those who may see all of the run.
func (e *Error) Full() string { return strings.TrimSuffix(e.Reason+": "+e.Detail, ": ") }

// Upstream returns the server that the client calls.
func (c *Client) Upstream() *Upstream { return c.upstream }

// Sent returns the settings that go with each request, by their names on the wire.
func (c *Client) Sent() map[string]jsontext.Value {
	settings, _ := c.current()
	sent := map[string]jsontext.Value{}
	for _, s := range settings {
		sent[s.name] = s.value
	}
	return sent
}

func (c *Client) current() (settings []setting, checked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.settings, c.checked
}

// Call returns the model's answer. The error is an [*Error], or that of ctx.
func (c *Client) Call(ctx context.Context, p Prompt) (*Answer, error) {
	settings, checked := c.current()
	answer, err := c.retry(ctx, p, settings)
	fault, failed := errors.AsType[*Error](err)
	switch {
	case !failed:
	case fault.status >= 500:
		// A server that answers something else is up, and fails on this prompt alone.
		_, down := c.try(ctx, harmless, settings)
		if down != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		fault.Rejected = down == nil
		c.failingFor(down)
	case !checked && c.adapt(settings, fault):
		return c.Call(ctx, p)
	}
	return answer, err
}

func (c *Client) retry(ctx context.Context, p Prompt, settings []setting) (*Answer, error) {
	for try := 1; ; try++ {
		answer, err := c.try(ctx, p, settings)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failing := c.failingFor(err)
		_, hurried := ctx.Deadline()
		switch {
		case err == nil:
			return answer, nil
		case hurried && failing >= c.Backoff<<outageTries:
			// Calls that are each cut short would never use up their tries, and a
			// server that has stopped would pass for one that is late.
			err.Reason += fmt.Sprintf(", for %v now", failing.Round(time.Second))
			return nil, err
		case try >= err.tries:
			if try > 1 {
				err.Reason += fmt.Sprintf(", after %d tries", try)
			}
			return nil, err
		}
		wait := min(max(err.after, c.Backoff<<(try-1)), longestWait)
		if c.Waiting != nil {
			c.Waiting(err, wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// failingFor notes how a try ended, and returns how long the server has been unavailable.
func (c *Client) failingFor(err *Error) time.Duration {
	if err == nil || err.tries != outageTries {
		c.failingSince.Store(nil)
		return 0
	}
	c.failingSince.CompareAndSwap(nil, new(time.Now()))
	if since := c.failingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func (c *Client) try(ctx context.Context, p Prompt, settings []setting) (*Answer, *Error) {
	payload, err := c.write(p, settings)
	if err != nil {
		return nil, &Error{Reason: "the request cannot be written for its API", Detail: err.Error(), Rejected: true}
	}
	response, body, fault := c.post(ctx, payload)
	if fault != nil {
		return nil, fault
	}
	answer, err := c.read(body)
	answer.Offer = c.upstream.NoteOffer(response.Header)
	answer.Request = payload
	status := response.StatusCode
	switch {
	case err != nil && status == http.StatusOK:
		what := fmt.Sprintf("a reply of the %s API", c.upstream.API)
		if c.upstream.API == transcript.Chat {
			what = "a chat completion"
		}
		return nil, &Error{Reason: "its reply is not " + what, Detail: c.detail(body)}
	case err == nil && answer.Finish == transcript.Filtered:
		return answer, nil
	case status == http.StatusOK && answer.Error == nil:
		return answer, nil
	}

	fault = &Error{Reason: fmt.Sprintf("it answered with HTTP status %d", status), Detail: c.detail(body)}
	if err == nil && answer.Error != nil {
		fault.complaint = *answer.Error
	}
	if status == http.StatusOK {
		status = cmp.Or(fault.complaint.Status, http.StatusBadGateway)
		fault.Reason = fmt.Sprintf("its reply holds an error with status %d", status)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		fault.after = time.Duration(seconds) * time.Second
	}
	c.classify(fault, status)
	return nil, fault
}

// classify says what a status means for this call and for the next.
func (c *Client) classify(fault *Error, status int) {
	fault.status = status
	// Google gives a wrong key the status of a wrong request.
	wrongKey := status == http.StatusBadRequest && strings.HasPrefix(fault.complaint.Message, "API key ")
	switch {
	case status == http.StatusTooManyRequests:
		fault.tries = limitTries
	case status == http.StatusRequestTimeout || status >= 500:
		fault.tries = outageTries
	case status == http.StatusUnauthorized || status == http.StatusForbidden || wrongKey:
		fault.Reason += ": check the key in " + c.upstream.KeyVariable
		fault.Detail = "" // such a reply tends to quote the ends of the key, which no scrubbing finds
	case status == http.StatusNotFound && c.upstream.API == transcript.Chat:
		fault.Reason += ": check the model's name, and that its URL ends in /v1"
	case status == http.StatusNotFound:
		fault.Reason += ": check the model's name and its URL"
	case status == 400 || status == 413 || status == 422:
		fault.Rejected = true
	}
}

func (c *Client) write(p Prompt, settings []setting) ([]byte, error) {
	fields, err := c.dialect.write(c.model, p)
	if err != nil {
		return nil, err
	}
	var all []setting
	for _, f := range fields {
		if raw, isRaw := f.value.(jsontext.Value); isRaw && len(raw) == 0 {
			continue
		}
		value, err := json.Marshal(f.value, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		if f.name == "model" || !slices.Contains([]string{`""`, "[]", "{}", "null"}, string(value)) {
			all = append(all, setting{name: f.name, value: value})
		}
	}
	return writeFields(append(all, settings...)), nil
}

func (c *Client) post(ctx context.Context, payload []byte) (*http.Response, []byte, *Error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	route, ok := ParseRoute(http.MethodPost, c.dialect.path(c.model))
	if !ok {
		return nil, nil, &Error{Reason: "its name cannot be a part of a URL: give one such as gemini-2.5-flash"}
	}
	target := c.upstream.Target(route, nil, "")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(payload))
	if err != nil {
		return nil, nil, &Error{Reason: "its URL is malformed"}
	}
	request.Header.Set("Content-Type", "application/json")
	if route.style == anthropic {
		request.Header.Set("Anthropic-Version", "2023-06-01")
	}
	c.upstream.Authorize(route, request.Header)
	var body []byte
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, nil, &Error{Reason: fmt.Sprintf("it gave no answer within %v", c.timeout)}
	case err != nil:
		detail := c.detail([]byte(err.Error()))
		return nil, nil, &Error{Reason: "it cannot be reached", Detail: detail, tries: outageTries}
	case len(body) > MaxReply:
		reason := fmt.Sprintf("its reply is over the limit of %d bytes", MaxReply)
		return nil, nil, &Error{Reason: reason, Rejected: true}
	}
	return response, body, nil
}

func (c *Client) read(body []byte) (*Answer, error) {
	body = c.keys.Bytes(body)
	// With its escapes undone, JSON may turn out to hold the key after all.
	plain := jsontext.Value(bytes.Clone(body))
	if plain.Format(jsontext.AllowInvalidUTF8(true)) == nil {
		if scrubbed := c.keys.Bytes(bytes.Clone(plain)); !bytes.Equal(scrubbed, plain) {
			body = scrubbed
		}
	}
	reply, err := transcript.ReadReply(c.upstream.API, body)
	return &Answer{Body: body, Reply: reply, API: c.upstream.API}, err
}

// detail scrubs before it cuts, or the cut could leave half a key.
func (c *Client) detail(body []byte) string {
	return strings.ToValidUTF8(string(c.keys.Bytes(body)[:min(len(body), maxDetail)]), "\uFFFD")
}
