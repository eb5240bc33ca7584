package proxy

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

func TestWebSocketMessagesAreDecidedAndRecorded(t *testing.T) {
	t.Parallel()
	var messages atomic.Int64
	r := newRig(t, "- {name: chat, "+site+", paths: [/chat, /moved], decision: allow}\n"+
		`- {name: secret, action: http, methods: [SEND], when: "text.contains('secret')", decision: deny}`+"\n",
		func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/moved" {
				http.Redirect(w, req, "/other", http.StatusFound)
				return
			}
			conn := must(websocket.Accept(w, req, &websocket.AcceptOptions{Subprotocols: []string{"b"}}))
			defer conn.CloseNow()
			for {
				kind, data, err := conn.Read(req.Context())
				if err != nil {
					return
				}
				messages.Add(1)
				conn.Write(req.Context(), kind, []byte(strings.ToUpper(string(data))+realKey))
			}
		})
	ctx := t.Context()
	options := &websocket.DialOptions{
		HTTPClient: r.client, Subprotocols: []string{"a", "b"}, CompressionMode: websocket.CompressionContextTakeover,
	}
	for path, status := range map[string]int{"/other": http.StatusForbidden, "/moved": http.StatusFound} {
		if _, reply, err := websocket.Dial(ctx, r.https+path, options); err == nil || reply.StatusCode != status {
			t.Errorf("%s: got %v", path, err)
		}
	}
	for _, base := range []string{r.http, r.https} {
		conn, _, err := websocket.Dial(ctx, base+"/chat", options)
		if err != nil {
			t.Fatal(err)
		}
		conn.Write(ctx, websocket.MessageText, []byte("ping"))
		if _, data, err := conn.Read(ctx); !strings.HasPrefix(string(data), "PING****") || conn.Subprotocol() != "b" {
			t.Errorf("got %q, %v, with subprotocol %q", data, err, conn.Subprotocol())
		}
		conn.Write(ctx, websocket.MessageText, []byte("a secret"))
		if _, _, err := conn.Read(ctx); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
			t.Errorf("after a denied message: %v", err)
		}
	}
	want(t, r.Seal().Text, "ping", `{"text":"PING***`, "wss://site.test")
	r.wantHeard("GET /moved", "GET /chat", "GET /chat")
	if n := messages.Load(); n != 2 {
		t.Errorf("the site got %d messages, want 2", n)
	}
}
