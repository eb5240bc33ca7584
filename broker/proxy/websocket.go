package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/verifier/rules/policy"
)

// webSocket opens a WebSocket if the gate allows it. Each message that the
// party sends is then a decision of its own. Those that it receives are the
// reply to the opening request, one JSON object a line.
func (x *exchange) webSocket(target *url.URL) {
	if x.r.Method != http.MethodGet || x.r.Header.Get("Sec-WebSocket-Key") == "" || x.r.ContentLength != 0 {
		x.refuse(http.StatusBadRequest, "a malformed WebSocket handshake for %.200s", target.Host)
		return
	}
	socketURL := *target
	socketURL.Scheme = strings.Replace(target.Scheme, "http", "ws", 1)
	request, ok := x.request(policy.RouteHTTP, &socketURL)
	if !ok {
		return
	}
	// Each of the two connections has its own handshake, and neither is compressed.
	header := http.Header(request.Header)
	dropHandshake(header)
	if x.config.Playback != nil {
		x.playBackWeb(request)
		return
	}
	pass, err := x.config.Gate.Decide(x.ctx, x.party, request)
	if err != nil {
		x.stop(err)
		return
	}
	request.Address = pass.Address
	sent := x.withSecrets(request)
	site, reply, err := websocket.Dial(x.ctx, sent.URL, &websocket.DialOptions{
		HTTPHeader:   sent.Header,
		Subprotocols: strings.Fields(strings.ReplaceAll(strings.Join(header[subprotocol], ","), ",", " ")),
		HTTPClient: &http.Client{
			Transport:     pinned{x.sites, pass.Address},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	if err != nil && reply != nil && reply.StatusCode >= http.StatusOK {
		// The library keeps only the start of the body, so none of it is passed on.
		header := x.replyHeader(reply)
		header.Del("Content-Length")
		x.deliverWhole(pass, reply.StatusCode, header, nil)
		return
	} else if err != nil {
		x.fail(pass, fmt.Errorf("no WebSocket at %s: %w", target.Host, errors.Unwrap(err)))
		return
	}
	defer site.CloseNow()

	header = x.replyHeader(reply)
	dropHandshake(header)
	maps.Copy(x.w.Header(), header)
	received := pass.Stream(http.StatusSwitchingProtocols, header)
	// The site has seen the Origin field, and it is the site's to judge.
	party, err := websocket.Accept(x.w, x.r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		received.Close(x.scrubbed(err))
		return
	}
	defer party.CloseNow()

	sending := make(chan struct{})
	go func() {
		defer close(sending)
		x.relay(party, site, func(_ websocket.MessageType, data []byte, write func() error) error {
			return x.send(policy.Request{
				Route: policy.RouteHTTP, Method: policy.MethodSend, URL: request.URL,
				Address: pass.Address, Body: data,
			}, write)
		})
	}()
	err = x.relay(site, party, func(kind websocket.MessageType, data []byte, write func() error) error {
		if err := writeMessage(received, kind, data); err != nil {
			return err
		}
		return write()
	})
	<-sending
	received.Close(x.scrubbed(err))
}

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

const subprotocol = "Sec-Websocket-Protocol"

func dropHandshake(h http.Header) {
	maps.DeleteFunc(h, func(name string, _ []string) bool {
		return strings.HasPrefix(name, "Sec-Websocket-") && name != subprotocol
	})
}

// send decides one message, sends it with write, and records how that went.
func (x *exchange) send(message policy.Request, write func() error) error {
	pass, err := x.config.Gate.Decide(x.ctx, x.party, message)
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		pass.Fail(x.scrubbed(err))
		return err
	}
	return pass.Finish(0, nil, nil)
}

func writeMessage(w io.Writer, kind websocket.MessageType, data []byte) error {
	line, err := json.Marshal(map[string]string{"text": string(data)})
	if kind != websocket.MessageText || err != nil {
		line, _ = json.Marshal(map[string][]byte{"binary": data})
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// relay gives each message from one side to pass, until that side closes.
// It returns nil if it closed in good order.
func (x *exchange) relay(from, to *websocket.Conn,
	pass func(kind websocket.MessageType, data []byte, write func() error) error) error {
	from.SetReadLimit(policy.MaxBody)
	for {
		kind, data, err := from.Read(x.ctx)
		if err == nil {
			data = x.encodedSecrets.Bytes(x.config.Keys.Bytes(data))
			err = pass(kind, data, func() error { return to.Write(x.ctx, kind, data) })
		}
		if err == nil {
			continue
		}
		closed, orderly := errors.AsType[websocket.CloseError](err)
		_, denied := errors.AsType[*gate.Denial](err)
		switch {
		case orderly:
			// Its reason is free text, which no rule has seen.
			to.Close(closed.Code, "")
			return nil
		case denied:
			from.Close(websocket.StatusPolicyViolation, "hoplog denied a message")
			to.Close(websocket.StatusGoingAway, "")
		case errors.Is(err, websocket.ErrMessageTooBig):
			err = fmt.Errorf("a WebSocket message: %w", limitError(policy.MaxBody))
			x.config.Gate.Refuse(x.party, err.Error())
			to.Close(websocket.StatusMessageTooBig, err.Error())
		case errors.Is(err, context.Canceled):
			to.CloseNow()
		default:
			to.Close(websocket.StatusGoingAway, "")
		}
		return err
	}
}
