package mcp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARemoteServer(t *testing.T) {
	ended := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body := string(data)
		var seen []string
		for _, name := range []string{"Authorization", sessionHeader, versionHeader, "Mcp-Method", "Mcp-Name"} {
			seen = append(seen, r.Header.Values(name)...)
		}
		switch {
		case r.Method == http.MethodDelete:
			ended <- r.Header.Get(sessionHeader)
		case r.Method == http.MethodGet:
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, `data: {"jsonrpc":"2.0","method":"notifications/message"}`+"\n\n")
		case strings.Contains(body, `"initialize"`):
			w.Header().Set(sessionHeader, "s1")
			io.WriteString(w, "{\n"+`"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25"}`+"\n}")
		case strings.Contains(body, "broken"):
			http.Error(w, "no", http.StatusUnauthorized)
		case strings.Contains(body, "tools/call"):
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "id: 1\ndata:\n\nevent: message\ndata: %s\n\n", resultOf(1, strings.Join(seen, " ")))
		}
	}))
	t.Cleanup(server.Close)
	r := newRig(t, Dial(server.URL+"/mcp", http.Header{"Authorization": {"token"}}))
	r.client.say(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`)
	r.client.hears(`{"jsonrpc":"2.0","id":0,"result"`)
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	r.client.hears("notifications/message")
	r.client.say(callOf(1, "echo", ""))
	r.client.hears(`"token s1 2025-11-25"`)
	r.client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo",` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`)
	r.client.hears("2026-07-28 tools/call echo")
	r.client.say(callOf(2, "echo", "broken"))
	r.client.hears(`"id":2,"error"`, "HTTP 401")
	r.client.out.Close()
	if session := <-ended; session != "s1" {
		t.Errorf("the session %q was ended", session)
	}
}
