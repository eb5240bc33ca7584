package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// A Model is the server behind a door's /v1/ routes, with its real keys.
type Model struct {
	base                    *url.URL
	openAIKey, anthropicKey string
}

// NewModel checks a base URL such as http://127.0.0.1:8080/v1. Either key may be empty.
func NewModel(baseURL, openAIKey, anthropicKey string) (*Model, error) {
	base, err := url.Parse(strings.TrimRight(baseURL, "/"))
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, errors.New("a model's URL looks like http://127.0.0.1:8080/v1 or https://api.openai.com/v1")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("a model's URL is recorded, so it may hold no password or query: " +
			"put the key in OPENAI_API_KEY or ANTHROPIC_API_KEY")
	case strings.HasSuffix(base.Path, "/completions") || strings.HasSuffix(base.Path, "/messages"):
		return nil, fmt.Errorf("%s is a route: give the base URL, which usually ends in /v1", base)
	}
	base.Path = cmp.Or(base.Path, "/v1")
	// The agent picks the route, and with it the key. One vendor must not get the other's.
	switch strings.ToLower(base.Hostname()) {
	case "api.openai.com":
		anthropicKey = ""
	case "api.anthropic.com":
		openAIKey = ""
	}
	return &Model{base, strings.TrimSpace(openAIKey), strings.TrimSpace(anthropicKey)}, nil
}

// URL returns the base URL.
func (m *Model) URL() string { return m.base.String() }

func (m *Model) authorize(out *http.Request) {
	if out.Header.Get("Anthropic-Version") != "" || strings.Contains(out.URL.Path, "/messages") {
		if key := cmp.Or(m.anthropicKey, m.openAIKey); key != "" {
			out.Header.Set("X-Api-Key", key)
		}
	} else if key := cmp.Or(m.openAIKey, m.anthropicKey); key != "" {
		out.Header.Set("Authorization", "Bearer "+key)
	}
}

// modelRoutes are the calls that get the real key. It also opens the account's
// files, batches and fine-tuning, and those stay shut.
var modelRoutes = regexp.MustCompile(`^(POST /(chat/completions|completions|embeddings|moderations` +
	`|responses(/input_tokens|/compact|/[\w-]+/cancel)?|messages(/count_tokens)?)` +
	`|GET /(models(/\w[\w.:@-]*){0,3}|responses/[\w-]+))$`)

func (x *exchange) callModel() {
	x.writeError = modelError
	model, route := x.config.Model, strings.TrimPrefix(x.r.URL.Path, "/v1")
	if model == nil {
		x.refuse(http.StatusNotFound, "this run has no model: start it with --model URL")
		return
	}
	if !modelRoutes.MatchString(x.r.Method + " " + route) {
		x.refuse(http.StatusNotFound, "%s /v1%.200s is not among the model's routes", x.r.Method, route)
		return
	}
	target := model.base.JoinPath(route)
	target.RawQuery = x.r.URL.RawQuery
	request, ok := x.request(policy.RouteModel, target)
	if !ok {
		return
	}
	for _, name := range [...]string{"Authorization", "X-Api-Key", "Api-Key", "Range"} {
		delete(request.Header, name) // a range could fetch an echoed key in parts
	}
	pass, err := x.config.Gate.Decide(x.ctx, x.party, request)
	if err != nil {
		x.stop(err)
		return
	}
	reply, err := x.model.send(x.ctx, model, request)
	if err != nil {
		x.fail(pass, fmt.Errorf("no reply from the model at %s: %w", model.URL(), err))
		return
	}
	defer reply.Body.Close()
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		x.fail(pass, fmt.Errorf("the model's reply is encoded as %.40q, which was not asked for", encoding))
		return
	}
	header, body := x.replyHeader(reply), x.config.Keys.Reader(reply.Body)
	screen := x.config.ScreenAnswers && reply.StatusCode/100 == 2
	if transcript.IsEventStream(header.Get("Content-Type")) {
		body = &events{scanner: transcript.NewEventScanner(body, MaxAnswer), deltas: x.config.Keys.Deltas()}
		if !screen {
			x.deliverStream(pass, reply.StatusCode, header, body)
			return
		}
	}
	whole, err := io.ReadAll(limit(body, MaxAnswer))
	if err != nil {
		x.fail(pass, fmt.Errorf("the model's reply could not be read: %w", err))
		return
	}
	x.deliverWhole(pass, reply.StatusCode, header, whole, screen)
}

// events reads a model's stream an event at a time, and scrubs across events.
type events struct {
	scanner *bufio.Scanner
	deltas  *secrets.Deltas
	rest    []byte
}

func (e *events) Read(p []byte) (int, error) {
	if len(e.rest) == 0 {
		if !e.scanner.Scan() {
			if errors.Is(e.scanner.Err(), bufio.ErrTooLong) {
				return 0, limitError(MaxAnswer)
			}
			return 0, cmp.Or(e.scanner.Err(), io.EOF)
		}
		e.rest = e.scanner.Bytes()
		e.deltas.Scrub(transcript.EventData(e.rest))
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}
