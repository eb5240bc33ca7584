package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/verifier/rules/transcript"
)

const (
	// A stream that ends is opened again after the server's own pause, within these bounds.
	defaultRetry, minRetry, maxRetry = time.Second, 10 * time.Millisecond, time.Minute
	// maxReconnects bounds the attempts in a row that fail to open a stream.
	maxReconnects = 3
)

// A stream is a series of events, which may span several connections.
type stream struct {
	remote  *Remote
	session session
	request rpc.Message // whose response ends the stream; zero for the server's own stream
	lastID  string
	retry   time.Duration
}

// await reads a reply up to the response to a request, and passes on what comes before that.
func (r *Remote) await(ctx context.Context, s session, m rpc.Message, reply *http.Response) ([]byte, error) {
	events := &stream{remote: r, session: s, request: m, retry: defaultRetry}
	if !isStream(reply) {
		return events.readWhole(reply)
	}
	response, err := events.read(reply)
	// Revision 2026-07-28 has no resumption.
	if response == nil && events.lastID != "" && statelessVersion(m) == "" && !errors.Is(err, errTooLong) {
		response, err = events.resume(ctx)
	}
	if response == nil {
		return nil, errors.Join(fmt.Errorf("the server's stream ended with no response to %s", m.Method), err)
	}
	return response, nil
}

// listen keeps open the stream on which a server may speak first. Not all offer one.
func (r *Remote) listen(s session) {
	events := &stream{remote: r, session: s, retry: defaultRetry}
	if reply, err := events.open(r.ctx); err == nil && isStream(reply) {
		events.read(reply)
		events.resume(r.ctx)
	} else if err == nil {
		reply.Body.Close()
	}
}

func isStream(reply *http.Response) bool {
	return reply.StatusCode/100 == 2 && transcript.IsEventStream(reply.Header.Get("Content-Type"))
}

func (s *stream) open(ctx context.Context) (*http.Response, error) {
	header := s.remote.headerFor(s.session, rpc.Message{})
	if s.lastID != "" {
		header.Set("Last-Event-ID", s.lastID)
	}
	return s.remote.send(ctx, http.MethodGet, header, nil)
}

// resume opens the stream again each time that it ends, until the response comes.
func (s *stream) resume(ctx context.Context) (response []byte, err error) {
	for failures := 0; failures < maxReconnects; failures++ {
		select {
		case <-time.After(s.retry):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var reply *http.Response
		if reply, err = s.open(ctx); err != nil {
			continue
		}
		if isStream(reply) {
			response, err = s.read(reply)
			if response != nil || errors.Is(err, errTooLong) {
				return response, err
			}
			failures = -1 // a server may close its streams as often as it likes
			continue
		}
		reply.Body.Close()
		err = httpError(reply, nil)
		if reply.StatusCode < http.StatusInternalServerError {
			break
		}
	}
	return nil, err
}

// read passes on the events of one connection, and returns the response if it was among them.
func (s *stream) read(reply *http.Response) ([]byte, error) {
	defer reply.Body.Close()
	events := transcript.NewEventScanner(reply.Body, MaxMessage)
	for events.Scan() {
		event := events.Bytes()
		data := transcript.EventData(event)
		messages, _, err := rpc.Split(data)
		if err != nil && len(data) > 0 {
			continue // it may have been cut off, so its id must not count
		}
		if id := transcript.EventField(event, "id"); id != "" {
			s.lastID = id
		}
		if ms, err := strconv.ParseUint(transcript.EventField(event, "retry"), 10, 31); err == nil {
			s.retry = min(max(time.Duration(ms)*time.Millisecond, minRetry), maxRetry)
		}
		if response := s.deliver(messages); response != nil {
			return response, nil
		}
	}
	if errors.Is(events.Err(), bufio.ErrTooLong) {
		return nil, errTooLong
	}
	return nil, events.Err()
}

// deliver passes on messages, but for the response that is awaited, which it returns.
func (s *stream) deliver(messages []rpc.Message) (response []byte) {
	for _, m := range messages {
		if m.IsResponse() && s.request.IsRequest() && rpc.Key(m.ID) == rpc.Key(s.request.ID) {
			response = m.Raw
		} else {
			s.remote.receive(m.Raw)
		}
	}
	return response
}

// readWhole returns the response in a reply that is no stream.
func (s *stream) readWhole(reply *http.Response) ([]byte, error) {
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, MaxMessage+1))
	if err != nil {
		return nil, err
	}
	if len(body) > MaxMessage {
		return nil, errTooLong
	}
	// A server that refuses a request before reading its id answers with none, or with one of its own.
	var failure struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   jsontext.Value `json:"error"`
	}
	if json.Unmarshal(body, &failure) == nil && failure.Version != "" && failure.Error.Kind() == '{' {
		failure.ID = s.request.ID
		return json.Marshal(failure)
	}
	if reply.StatusCode/100 == 2 {
		messages, _, _ := rpc.Split(body)
		if response := s.deliver(messages); response != nil {
			return response, nil
		}
	}
	return nil, httpError(reply, body)
}
