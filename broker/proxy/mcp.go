package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/verifier/rules/transcript"
)

// stopWeb answers a web request that the gate did not let through. An MCP client
// takes 403 for a failed login and drops its session, so it gets JSON-RPC's error.
func (x *exchange) stopWeb(request []byte, err error) {
	if reply := rpc.Denied(request, err); reply != nil {
		x.w.Header().Set("Content-Type", "application/json")
		x.w.Write(reply)
		return
	}
	x.stop(err)
}

// deliverMCP delivers an MCP server's reply, each message once the gate has seen it.
func (x *exchange) deliverMCP(pass *gate.Pass, request []byte, status int, header http.Header, from io.Reader) {
	if transcript.IsEventStream(header.Get("Content-Type")) {
		x.streamMCP(pass, request, status, header, from)
		return
	}
	body, err := io.ReadAll(limit(from, MaxAnswer))
	if err != nil {
		x.fail(pass, fmt.Errorf("the MCP server's reply could not be read: %w", err))
		return
	}
	var denied error
	if status/100 == 2 {
		denied = pass.ScreenMCP(x.ctx, bytes.TrimSpace(body))
	}
	setLength(header, body)
	if err := pass.Finish(status, header, body); err != nil {
		x.stop(err)
		return
	}
	if denied != nil {
		x.stopWeb(request, denied)
		return
	}
	x.writeWhole(status, header, body)
}

// streamMCP ends the stream at a denied message, with an error for the request that began it.
func (x *exchange) streamMCP(pass *gate.Pass, request []byte, status int, header http.Header, from io.Reader) {
	scanner := transcript.NewEventScanner(limit(from, MaxDownload), MaxAnswer)
	header.Del("Content-Length")
	var denied error
	x.relayStream(pass, status, header, func(recorded, party io.Writer) error {
		for {
			event, err := nextEvent(scanner)
			if err == io.EOF {
				return nil
			}
			if err != nil {
				return err
			}
			denied = pass.ScreenMCP(x.ctx, bytes.TrimSpace(transcript.EventData(event)))
			if _, err := recorded.Write(event); err != nil || denied != nil {
				return err
			}
			if _, err := party.Write(event); err != nil {
				return err
			}
		}
	})
	if reply := rpc.Denied(request, denied); reply != nil {
		x.w.Write(transcript.Event(reply))
	}
}
