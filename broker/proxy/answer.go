package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/verifier/rules/transcript"
)

// An answer is a model's reply on its way to the party. The record has the
// reply as the model gave it, and the party gets it without the denied calls.
type answer struct {
	*exchange
	upstream *model.Upstream
	route    model.Route
	pass     *gate.Pass
}

func (a *answer) deliver(reply *http.Response) {
	status, header, body := reply.StatusCode, a.replyHeader(reply), a.replyBody(reply)
	if !transcript.IsEventStream(header.Get("Content-Type")) {
		a.deliverAtOnce(status, header, body)
		return
	}
	scanner := transcript.NewEventScanner(body, MaxAnswer)
	events := &events{answer: a, scanner: scanner, deltas: a.config.Keys.Deltas()}
	switch {
	case !a.config.Gate.HoldsCalls():
		a.deliverStream(a.pass, status, header, events)
	case a.config.Gate.HoldsText() || status/100 != 2:
		a.deliverAtOnce(status, header, events)
	default:
		a.deliverText(status, header, events)
	}
}

// deliverAtOnce delivers nothing until the whole reply is recorded and decided.
func (a *answer) deliverAtOnce(status int, header http.Header, from io.Reader) {
	body, err := io.ReadAll(limit(from, MaxAnswer))
	if err != nil {
		a.fail(a.pass, fmt.Errorf("the model's reply could not be read: %w", err))
		return
	}
	a.remember(body)
	setLength(header, body)
	if err := a.pass.Finish(status, header, body); err != nil {
		a.stop(err)
		return
	}
	body, err = a.screen(status, body)
	if err != nil {
		a.stop(err)
		return
	}
	a.writeWhole(status, header, body)
}

// screen returns what may be delivered of a whole reply.
func (a *answer) screen(status int, body []byte) ([]byte, error) {
	if !a.config.Gate.HoldsCalls() {
		return body, nil
	}
	if status/100 != 2 {
		// The gate decides only answers, so an error must not smuggle a call past it.
		if reply, err := transcript.ReadReply("", body); err == nil && reply.Calls() != nil {
			return []byte("hoplog: this error held a tool call, and was withheld\n"), nil
		}
		return body, nil
	}
	denied, err := a.pass.ScreenReply(a.ctx, body)
	if err != nil || len(denied) == 0 && a.route.API == transcript.Plain {
		return body, err
	}
	return transcript.Without(body, denied)
}

// deliverText passes a stream's text on as it arrives. Its calls and its end
// follow once the whole is recorded and they are decided.
func (a *answer) deliverText(status int, header http.Header, events *events) {
	var stream transcript.Stream
	header.Del("Content-Length") // a call may be taken out
	a.relayStream(a.pass, status, header, func(recorded, party io.Writer) error {
		for {
			event, err := events.next()
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
			if len(stream.Body())+len(event) > MaxAnswer {
				return limitError(MaxAnswer)
			}
			if _, err := recorded.Write(event); err != nil {
				return err
			}
			if !stream.Add(event) {
				continue
			}
			if _, err := party.Write(event); err != nil {
				return err
			}
		}
	})
	denied, err := a.pass.ScreenReply(a.ctx, stream.Body())
	var rest []byte
	if err == nil {
		rest, err = stream.Rest(denied)
	}
	if err != nil {
		_, body := a.route.Error(explain(err))
		rest = append([]byte("\n\n"), transcript.Event(marshal(body))...)
	}
	a.w.Write(rest)
}

// remember notes the ids that a reply, or one event of it, has made.
func (a *answer) remember(data []byte) {
	if stores(a.route.API) && bytes.Contains(data, []byte(`"id"`)) {
		a.stored.add(a.upstream, transcript.StoredIDs(data))
	}
}

// events reads a model's stream an event at a time, and scrubs across events.
type events struct {
	answer  *answer
	scanner *bufio.Scanner
	deltas  *secrets.Deltas
	rest    []byte
}

// next returns an event that lasts until the next call.
func (e *events) next() ([]byte, error) {
	event, err := nextEvent(e.scanner)
	if err == nil {
		data := transcript.EventData(event)
		e.deltas.Scrub(data)
		e.answer.remember(data)
	}
	return event, err
}

func (e *events) Read(p []byte) (int, error) {
	if len(e.rest) == 0 {
		event, err := e.next()
		if err != nil {
			return 0, err
		}
		e.rest = event
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func nextEvent(scanner *bufio.Scanner) ([]byte, error) {
	switch {
	case scanner.Scan():
		return scanner.Bytes(), nil
	case errors.Is(scanner.Err(), bufio.ErrTooLong):
		return nil, limitError(MaxAnswer)
	}
	return nil, cmp.Or(scanner.Err(), io.EOF)
}
