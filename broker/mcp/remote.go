package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/verifier/rules/transcript"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A Remote is a server that speaks streamable HTTP.
type Remote struct {
	url       string
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc
	read      *io.PipeReader
	received  *io.PipeWriter

	mu     sync.Mutex
	header http.Header // grows by what initialize agrees on
}

// Dial returns the server at url. The header, such as Authorization, goes with
// every request and is not recorded. No redirect is followed.
func Dial(url string, header http.Header) *Remote {
	r := &Remote{url: url, transport: http.DefaultTransport.(*http.Transport).Clone(), header: http.Header{}}
	maps.Copy(r.header, header)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.read, r.received = io.Pipe()
	return r
}

func (r *Remote) Read(b []byte) (int, error) { return r.read.Read(b) }

// Write posts one message. A request's response comes later, so that a slow
// tool holds no other call back.
func (r *Remote) Write(line []byte) (int, error) {
	messages, _, err := rpc.Split(line)
	if err != nil {
		return 0, err
	}
	m := messages[0]
	if m.IsRequest() {
		go func() {
			if err := r.post(m); err != nil {
				r.receive(rpc.Error(m.ID, rpc.CodeInternal, "hoplog: "+err.Error()))
			}
		}()
		return len(line), nil
	}
	err = r.post(m)
	if m.Method == "notifications/initialized" {
		go r.listen()
	}
	return len(line), err
}

// CloseWrite ends the session, if the server gave one.
func (r *Remote) CloseWrite() error {
	ctx, cancel := context.WithTimeout(r.ctx, lastWords)
	defer cancel()
	defer r.Stop()
	request, err := r.request(ctx, http.MethodDelete, nil)
	if err != nil || request.Header.Get(sessionHeader) == "" {
		return err
	}
	reply, err := r.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// Stop drops every connection.
func (r *Remote) Stop() {
	r.received.Close()
	r.cancel()
	r.transport.CloseIdleConnections()
}

func (r *Remote) request(ctx context.Context, method string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	request.Header = r.header.Clone()
	request.Header.Set("Accept", "application/json, text/event-stream")
	return request, nil
}

func (r *Remote) post(m rpc.Message) error {
	request, err := r.request(r.ctx, http.MethodPost, m.Raw)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	mirror(request.Header, m)
	reply, err := r.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no reply from %s: %w", r.url, err)
	}
	defer reply.Body.Close()
	if !m.IsRequest() {
		return nil
	}
	answered := false
	err = eachMessage(reply, func(got rpc.Message) {
		if got.IsResponse() && rpc.Key(got.ID) == rpc.Key(m.ID) {
			if answered = true; m.Method == "initialize" {
				r.agree(reply.Header.Get(sessionHeader), got)
			}
		}
		r.receive(got.Raw)
	})
	if answered {
		return nil
	}
	return errors.Join(fmt.Errorf("%s gave no response to %s (HTTP %d)", r.url, m.Method, reply.StatusCode), err)
}

// listen opens the stream on which a server may speak first. Not all offer one.
func (r *Remote) listen() {
	request, err := r.request(r.ctx, http.MethodGet, nil)
	if err != nil {
		return
	}
	if reply, err := r.transport.RoundTrip(request); err == nil {
		defer reply.Body.Close()
		if transcript.IsEventStream(reply.Header.Get("Content-Type")) {
			eachMessage(reply, func(got rpc.Message) { r.receive(got.Raw) })
		}
	}
}

func (r *Remote) receive(message []byte) { r.received.Write(append(message, '\n')) }

func (r *Remote) agree(session string, response rpc.Message) {
	var agreed struct {
		Result struct {
			Version string `json:"protocolVersion"`
		} `json:"result"`
	}
	json.Unmarshal(response.Raw, &agreed)
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, value := range map[string]string{sessionHeader: session, versionHeader: agreed.Result.Version} {
		if value != "" {
			r.header.Set(name, value)
		}
	}
}

// mirror repeats parts of a message in the header. From version 2026-07-28 on
// there is no handshake: each message names its version, and servers want this.
func mirror(h http.Header, m rpc.Message) {
	var params struct {
		Name string `json:"name"`
		URI  string `json:"uri"`
		Meta struct {
			Version string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
	if json.Unmarshal(m.Params, &params) != nil || params.Meta.Version == "" {
		return
	}
	h.Set(versionHeader, params.Meta.Version)
	h.Set("Mcp-Method", m.Method)
	name := map[string]string{"tools/call": params.Name, "prompts/get": params.Name, "resources/read": params.URI}[m.Method]
	if strings.HasPrefix(name, "=?") || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		name = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?="
	}
	if name != "" {
		h.Set("Mcp-Name", name)
	}
}

// eachMessage visits the messages of a reply, which is JSON or a stream of events.
func eachMessage(reply *http.Response, visit func(rpc.Message)) error {
	split := func(data []byte) {
		messages, _, _ := rpc.Split(data)
		for _, m := range messages {
			visit(m)
		}
	}
	if !transcript.IsEventStream(reply.Header.Get("Content-Type")) {
		body, err := io.ReadAll(io.LimitReader(reply.Body, MaxMessage+1))
		if len(body) > MaxMessage {
			return errTooLong
		}
		split(body)
		return err
	}
	events := transcript.NewEventScanner(reply.Body, MaxMessage)
	for events.Scan() {
		split(transcript.EventData(events.Bytes()))
	}
	if errors.Is(events.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return events.Err()
}
