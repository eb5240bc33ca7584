package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/log/text"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	// noticeTimeout bounds the POST of a notification or a response, which later messages wait for.
	noticeTimeout = 30 * time.Second
	// maxErrorBody bounds what is read of an HTTP error.
	maxErrorBody = 64 << 10
)

// errExpired is the error for a message whose session the server no longer knows.
var errExpired = errors.New("the session has expired")

// A Remote is a server that speaks streamable HTTP, in any revision of the protocol.
// The client speaks stdio, so the remote does what only an HTTP client can: it keeps
// the session, resumes streams, and repeats parts of each message in its header.
type Remote struct {
	// Notice, if set, is told what the remote did by itself, and what it could not deliver.
	// Set it before the first Write.
	Notice func(string)

	url       string
	header    http.Header
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc
	read      *io.PipeReader
	received  *io.PipeWriter

	renewing sync.Mutex // held while a new session is opened

	mu         sync.Mutex
	session    session
	initialize rpc.Message // as the client sent it
	stateless  bool        // whether the latest request was of revision 2026-07-28 or later
	posts      map[string]*post
	params     map[string][]headerParam // by tool
}

// A session is what initialize agrees on. Both parts may be empty.
type session struct{ id, version string }

// A post is a request that awaits its response.
type post struct {
	abort     context.CancelFunc
	stateless bool
}

// Dial returns the server at url. The header, such as Authorization, goes with
// every request and is not recorded. No redirect is followed.
func Dial(url string, header http.Header) *Remote {
	r := &Remote{
		url: url, header: http.Header{}, transport: http.DefaultTransport.(*http.Transport).Clone(),
		posts: map[string]*post{}, params: map[string][]headerParam{},
	}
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
		r.start(m)
		return len(line), nil
	}
	if m.Method == methodCancelled {
		abort, stateless := r.findPost(m.Param("requestId"))
		defer abort()
		if stateless {
			return len(line), nil // closing the request's stream is the whole signal
		}
	}
	s := r.currentSession()
	if err := r.notify(s, m); err != nil && r.ctx.Err() == nil {
		r.notice("a message did not reach the server: %v", err)
	}
	if m.Method == methodInitialized {
		go r.listen(s)
	}
	return len(line), nil
}

// start sends a request in the background. Unless it is cancelled, it gets a response.
func (r *Remote) start(m rpc.Message) {
	ctx, abort := context.WithCancel(r.ctx)
	key := rpc.Key(m.ID)
	p := &post{abort: abort, stateless: statelessVersion(m) != ""}
	r.mu.Lock()
	r.posts[key] = p
	r.stateless = p.stateless
	if m.Method == methodInitialize {
		r.initialize = m
		r.session = session{}
	}
	r.mu.Unlock()
	go func() {
		defer abort()
		response, err := r.call(ctx, m)
		r.mu.Lock()
		if r.posts[key] == p {
			delete(r.posts, key)
		}
		r.mu.Unlock()
		switch {
		case err == nil:
			r.learnParams(m, response)
			r.receive(response)
		case ctx.Err() == nil:
			r.receive(rpc.Error(m.ID, rpc.CodeInternal, "hoplog: "+err.Error()))
		}
	}()
}

// findPost returns how to abort the request with this id, and whether it was stateless.
func (r *Remote) findPost(id jsontext.Value) (abort func(), stateless bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.posts[rpc.Key(id)]; p != nil {
		return p.abort, p.stateless
	}
	return func() {}, r.stateless
}

func (r *Remote) currentSession() session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.session
}

// call returns the response to a request. A server that has forgotten the session
// has not acted on the request, so that is sent once more in a new one.
func (r *Remote) call(ctx context.Context, m rpc.Message) ([]byte, error) {
	s := r.currentSession()
	response, err := r.exchange(ctx, s, m)
	if !errors.Is(err, errExpired) {
		return response, err
	}
	if s, err = r.renew(s); err != nil {
		return nil, fmt.Errorf("%w, and no new one could be opened: %w", errExpired, err)
	}
	return r.exchange(ctx, s, m)
}

// renew repeats the client's handshake, unless another request has just done so.
func (r *Remote) renew(expired session) (session, error) {
	r.renewing.Lock()
	defer r.renewing.Unlock()
	r.mu.Lock()
	current, initialize := r.session, r.initialize
	r.mu.Unlock()
	if current != expired {
		return current, nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, noticeTimeout)
	defer cancel()
	_, s, err := r.handshake(ctx, initialize)
	if err == nil && s.version == "" {
		err = errors.New("the server refused the handshake")
	}
	if err == nil {
		initialized := `{"jsonrpc":"2.0","method":"` + methodInitialized + `"}`
		err = r.notify(s, rpc.Message{Raw: []byte(initialized), Method: methodInitialized})
	}
	if err != nil {
		return session{}, err
	}
	r.setSession(s)
	r.notice("the server's session expired, and the handshake was repeated for a new one")
	go r.listen(s)
	return s, nil
}

func (r *Remote) setSession(s session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = s
}

// handshake sends initialize, and returns its response and what that agrees on.
func (r *Remote) handshake(ctx context.Context, m rpc.Message) ([]byte, session, error) {
	reply, err := r.send(ctx, http.MethodPost, r.headerFor(session{}, m), m.Raw)
	if err != nil {
		return nil, session{}, err
	}
	s := session{id: reply.Header.Get(sessionHeader)}
	response, err := r.await(ctx, s, m, reply)
	var agreed struct {
		Result struct {
			Version string `json:"protocolVersion"`
		} `json:"result"`
	}
	json.Unmarshal(response, &agreed) // an error agrees on no version
	s.version = agreed.Result.Version
	return response, s, err
}

// exchange posts a request once.
func (r *Remote) exchange(ctx context.Context, s session, m rpc.Message) ([]byte, error) {
	if m.Method == methodInitialize {
		response, agreed, err := r.handshake(ctx, m)
		r.setSession(agreed)
		return response, err
	}
	reply, err := r.send(ctx, http.MethodPost, r.headerFor(s, m), m.Raw)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusNotFound && s.id != "" && statelessVersion(m) == "" {
		reply.Body.Close()
		return nil, errExpired
	}
	return r.await(ctx, s, m, reply)
}

// notify posts a notification or a response.
func (r *Remote) notify(s session, m rpc.Message) error {
	ctx, cancel := context.WithTimeout(r.ctx, noticeTimeout)
	defer cancel()
	reply, err := r.send(ctx, http.MethodPost, r.headerFor(s, m), m.Raw)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBody))
		return httpError(reply, body)
	}
	return nil
}

// httpError words a reply that is no JSON-RPC response. The client has no other way to see it.
func httpError(reply *http.Response, body []byte) error {
	parts := []string{fmt.Sprintf("the server answered HTTP %d", reply.StatusCode)}
	for _, name := range []string{"WWW-Authenticate", "Retry-After", "Location"} {
		if value := reply.Header.Get(name); value != "" {
			parts = append(parts, name+": "+text.Short(value, 1000))
		}
	}
	body = bytes.TrimSpace(body)
	if len(body) > 0 {
		parts = append(parts, text.Short(string(body), 4000))
	}
	return errors.New(strings.Join(parts, "; "))
}

// CloseWrite ends the session, if the server gave one.
func (r *Remote) CloseWrite() error {
	defer r.Stop()
	s := r.currentSession()
	if s.id == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, lastWords)
	defer cancel()
	reply, err := r.send(ctx, http.MethodDelete, r.headerFor(s, rpc.Message{}), nil)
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

func (r *Remote) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	reply, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", request.URL.Host, err)
	}
	return reply, nil
}

func (r *Remote) receive(message []byte) { r.received.Write(append(message, '\n')) }

func (r *Remote) notice(format string, args ...any) {
	if r.Notice != nil {
		r.Notice(fmt.Sprintf(format, args...))
	}
}
