package hosted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	maxReply    = 32 << 20
	maxAttempts = 4
	maxPause    = time.Minute
	// The service allows itself 110 seconds for one page.
	requestTimeout = 150 * time.Second
)

// A redirect would carry the key to whichever host it names.
var web = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A Client asks the service through one run's gate.
type Client struct {
	// Notice, if set, gets a line for each retry and each step of progress, safe for a terminal.
	Notice func(string)

	service *Service
	gate    *gate.Gate
	party   string
	keys    secrets.Keys
	now     func() time.Time
	pause   func(context.Context, time.Duration) error
}

// Client returns a client whose requests are recorded as the party's.
func (s *Service) Client(g *gate.Gate, party string) *Client {
	return &Client{service: s, gate: g, party: party, keys: secrets.NewKeys(s.key()), now: time.Now, pause: pause}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func (c *Client) notice(format string, args ...any) {
	if c.Notice != nil {
		c.Notice(text.Short(fmt.Sprintf(format, args...), 300))
	}
}

// A call is one HTTP request, as the arguments of its tool call record it.
type call struct {
	Method string         `json:"method"`
	URL    string         `json:"url"`
	Body   map[string]any `json:"body,omitempty"`

	kind Kind
	// billed calls are sent again only if the service said that it did not take them.
	billed bool
}

// A refusal is any answer but 2xx, or with a zero status, no whole answer.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	if r.status == 0 {
		return "TinyFish gave no whole answer: " + r.message
	}
	message := strings.TrimSpace(fmt.Sprintf("TinyFish answered %d %s", r.status, http.StatusText(r.status)))
	if r.message != "" {
		message += " (" + text.Short(r.message, 200) + ")"
	}
	switch {
	case r.status == http.StatusUnauthorized:
		message += ": check " + KeyVariable
	case r.status == http.StatusPaymentRequired || r.status == http.StatusForbidden:
		message += ": check the account's credit and plan"
	case r.status == http.StatusTooManyRequests && r.retryAfter > 0:
		message += fmt.Sprintf(": try again in %v", r.retryAfter.Round(time.Second))
	case r.status == http.StatusTooManyRequests:
		message += ": try again later"
	case r.status/100 == 3:
		message += ": redirects are not followed, so that the key goes nowhere else"
	}
	return message
}

// isTemporary reports whether the same request might fare better later.
func (r *refusal) isTemporary() bool {
	return r.status == 0 || r.status == http.StatusTooManyRequests || r.status >= 500
}

// ask sends a call, again if that is safe, and decodes the answer into v.
func (c *Client) ask(ctx context.Context, request call, v any) error {
	for attempt := 1; ; attempt++ {
		reply, err := c.send(ctx, request)
		if err == nil {
			if err := json.Unmarshal(reply, v, jsontext.AllowInvalidUTF8(true)); err != nil {
				return fmt.Errorf("TinyFish's answer is not the JSON that was expected: %w", err)
			}
			return nil
		}
		refused, ok := errors.AsType[*refusal](err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !ok || !refused.isTemporary() || attempt == maxAttempts || refused.retryAfter > maxPause:
			return err
		case request.billed && refused.status != http.StatusTooManyRequests:
			return fmt.Errorf("%w. The task may have started, so it is not sent again: look in the account's list of runs", err)
		}
		wait := refused.retryAfter
		if wait < 0 {
			wait = time.Second << (attempt - 1)
		}
		c.notice("%v; waiting %v", err, wait.Round(time.Second))
		if err := c.pause(ctx, wait); err != nil {
			return err
		}
	}
}

// send records a call, sends it, and records the answer with the key scrubbed.
func (c *Client) send(ctx context.Context, request call) ([]byte, error) {
	recorded, err := policy.ToolCall(request.kind.tool(), request)
	if err != nil {
		return nil, err
	}
	if c.keys.String(string(recorded.Body)) != string(recorded.Body) {
		return nil, errors.New("the task holds the key, which must stay out of the record: remove it")
	}
	pass, err := c.gate.Decide(ctx, c.party, recorded)
	if err != nil {
		return nil, err
	}
	if request.billed {
		// Only the answer names the task, and without its name it cannot be cancelled.
		ctx = context.WithoutCancel(ctx)
	}
	response, reply, err := c.exchange(ctx, request)
	if err != nil {
		refused := &refusal{message: c.keys.String(err.Error()), retryAfter: -1}
		return nil, cmp.Or(pass.Fail(refused), error(refused))
	}
	reply = c.scrub(reply)
	if err := pass.Finish(response.StatusCode, nil, reply); err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
		return reply, nil
	}
	var body struct {
		Error problem `json:"error"`
	}
	json.Unmarshal(reply, &body) // a proxy's page says no more than its status
	return nil, &refusal{response.StatusCode, body.Error.String(), c.retryAfter(response.Header.Get("Retry-After"))}
}

func (c *Client) exchange(ctx context.Context, request call) (*http.Response, []byte, error) {
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = json.Marshal(request.Body, json.Deterministic(true)); err != nil {
			return nil, nil, err
		}
	}
	r, err := http.NewRequestWithContext(ctx, request.Method, request.URL, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	r.Header.Set("X-API-Key", c.service.key())
	r.Header.Set("Accept", "application/json")
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	response, err := web.Do(r)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if len(reply) > maxReply {
		err = fmt.Errorf("it is over the limit of %d MiB", maxReply>>20)
	}
	return response, reply, err
}

// scrub masks the key in a reply, also where JSON escapes spell it.
func (c *Client) scrub(reply []byte) []byte {
	reply = c.keys.Bytes(reply)
	unescaped := jsontext.Value(bytes.Clone(reply))
	if unescaped.Format(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil &&
		bytes.Contains(unescaped, []byte(c.service.key())) {
		return c.keys.Bytes(unescaped)
	}
	return reply
}

// retryAfter reads the header, as seconds or as a date. It is negative if there is none.
func (c *Client) retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return max(when.Sub(c.now()), 0)
	}
	return -1
}

// A problem is the service's error: an object with a code and a message, or plain text.
type problem struct{ jsontext.Value }

func (p problem) String() string {
	var object struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	if json.Unmarshal(p.Value, &object.Message) != nil {
		json.Unmarshal(p.Value, &object)
	}
	return strings.Trim(object.Code+": "+object.Message, ": ")
}
