package mcp

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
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

// dial returns the client's end of a remote whose server is the handler.
func dial(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) end {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, string(body))
	}))
	remote := Dial(server.URL, nil)
	t.Cleanup(func() { remote.Stop(); server.Close() })
	return end{t, bufio.NewReader(remote), writeCloser{remote}}
}

type writeCloser struct{ *Remote }

func (w writeCloser) Close() error { return w.CloseWrite() }

func events(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

const (
	stateless   = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize"}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	agreement   = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25"}}`
	cancelFirst = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
)

func TestCancellingClosesTheStreamOrIsPosted(t *testing.T) {
	for meta, want := range map[string]string{stateless: "closed", "": "posted"} {
		t.Run(want, func(t *testing.T) {
			seen := make(chan string, 3)
			client := dial(t, func(w http.ResponseWriter, r *http.Request, body string) {
				if body == cancelFirst {
					seen <- "posted"
					return
				}
				events(w, "")
				seen <- "called"
				<-r.Context().Done()
				seen <- "closed"
			})
			client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + meta + `}}`)
			<-seen
			client.say(cancelFirst)
			if got := <-seen; got != want {
				t.Errorf("the server saw it %s", got)
			}
		})
	}
}

func TestArgumentsAreRepeatedInHeaders(t *testing.T) {
	client := dial(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		if r.Header.Get("Mcp-Method") == "tools/list" {
			io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a b","inputSchema":{"properties":{`+
				`"region":{"x-mcp-header":"Region"},"absent":{"x-mcp-header":"Absent"},"bad":{"x-mcp-header":"a\r\nb"},`+
				`"deep":{"properties":{"n":{"x-mcp-header":"N"},"on":{"x-mcp-header":"On"}}}}}}]}}`)
			return
		}
		var seen []string
		for name, values := range r.Header {
			if strings.HasPrefix(name, "Mcp-Param-") || name == "Mcp-Name" {
				seen = append(seen, name+"="+values[0])
			}
		}
		slices.Sort(seen)
		io.WriteString(w, resultOf(2, strings.Join(seen, ", ")))
	})
	client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{` + stateless + `}}`)
	client.hears("tools")
	client.say(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"a b",` + stateless +
		`,"arguments":{"region":"Zürich","absent":null,"bad":"x","deep":{"n":7,"on":true}}}}`)
	client.hears(`"Mcp-Name=a b, Mcp-Param-N=7, Mcp-Param-On=true, Mcp-Param-Region==?base64?WsO8cmljaA==?="`)
}

func TestAnExpiredSessionIsOpenedAgain(t *testing.T) {
	var sessions, ready, calls atomic.Int32
	client := dial(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch session := r.Header.Get(sessionHeader); {
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case body == initialize && session == "":
			w.Header().Set(sessionHeader, fmt.Sprint(sessions.Add(1)))
			io.WriteString(w, agreement)
		case body == initialized:
			ready.Add(1)
		case session != "2" || ready.Load() != 2:
			http.NotFound(w, r)
		default:
			io.WriteString(w, resultOf(1, fmt.Sprint("call ", calls.Add(1))))
		}
	})
	client.say(initialize)
	client.hears(agreement)
	client.say(initialized)
	client.say(callOf(1, "echo", ""))
	client.hears(resultOf(1, "call 1"))
}

func TestABrokenStreamIsResumed(t *testing.T) {
	client := dial(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch last := r.Header.Get("Last-Event-ID"); {
		case body == initialized:
		case r.Method == http.MethodPost:
			events(w, "id: a\nretry: 10\ndata:\n\nid: b\ndata: {\"cut")
		case last == "a":
			events(w, "id: b\ndata: "+resultOf(1, "resumed")+"\n\n")
		case last == "":
			events(w, "id: c\nretry: 10\ndata:\n\n")
		case last == "c":
			events(w, "id: d\ndata: "+`{"jsonrpc":"2.0","method":"notifications/message"}`+"\n\n")
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})
	client.say(callOf(1, "echo", ""))
	client.hears(resultOf(1, "resumed"))
	client.say(initialized)
	client.hears("notifications/message")
}

func TestAnHTTPErrorReachesTheClient(t *testing.T) {
	client := dial(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		w.Header().Set("WWW-Authenticate", "Bearer scope=files")
		w.WriteHeader(http.StatusUnauthorized)
		if strings.Contains(body, "as JSON-RPC") {
			io.WriteString(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"sign in","data":1}}`)
		} else {
			io.WriteString(w, `{"error":"the token has expired"}`)
		}
	})
	client.say(callOf(1, "echo", ""))
	client.hears(`"id":1,"error"`, "HTTP 401", "Bearer scope=files", "the token has expired")
	client.say(callOf(2, "echo", "as JSON-RPC"))
	client.hears(`{"jsonrpc":"2.0","id":2,"error":{"code":-32001,"message":"sign in","data":1}}`)
}
