package proxy

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

func TestAnArtifactsNameIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, hello)
	want(t, r.do("PUT", r.url+"/artifacts/"+strings.Repeat("n", 255), "x"), "201 ")
	want(t, r.do("PUT", r.url+"/artifacts/"+strings.Repeat("n", 256), "x"), "400 ", "1 to 255 bytes")
	if n := r.Seal().Kinds["refusal"]; n != 1 {
		t.Errorf("%d refusals are recorded, want 1", n)
	}
}

func TestAReplysHeadersAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel+"- {name: read, "+site+", decision: allow}\n", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 256<<10))
	})
	want(t, r.do("GET", r.http, ""), "502 ", "exceeded 262144 bytes")
	want(t, r.chat(question), "502 ", "exceeded 262144 bytes")
}

// writeMiB writes n mebibytes with no line break, or until the reader has gone.
func writeMiB(w io.Writer, n int) {
	chunk := []byte(strings.Repeat("x", 1<<20))
	for range n {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestAModelsReplyIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "x")
		writeMiB(w, 64)
	})
	want(t, r.chat(question), "502 ", "limit of 64 MiB")
}

func TestAnEventOfAModelsStreamIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		io.WriteString(w, "data: first\n\ndata: ")
		writeMiB(w, 64)
		io.WriteString(w, "\n\n")
	})
	reply := r.open("POST", r.url+"/v1/chat/completions", streamed, "Content-Type", "application/json")
	defer reply.Body.Close()
	if got, err := io.ReadAll(reply.Body); err == nil || string(got) != "data: first\n\n" {
		t.Errorf("got %.40q and %v, want the first event and a broken connection", got, err)
	}
	want(t, r.Seal().Text, "limit of 64 MiB")
}

func TestAWebSocketMessageIsBounded(t *testing.T) {
	t.Parallel()
	long := make([]byte, 15<<20+1)
	var arrived atomic.Int64
	closed := make(chan error, 1)
	r := newRig(t, "- {name: chat, "+site+", decision: allow}\n", func(w http.ResponseWriter, req *http.Request) {
		conn := must(websocket.Accept(w, req, nil))
		defer conn.CloseNow()
		conn.SetReadLimit(-1)
		if req.URL.Path == "/talks" {
			conn.Write(req.Context(), websocket.MessageBinary, long)
		}
		_, data, err := conn.Read(req.Context())
		arrived.Add(int64(len(data)))
		closed <- err
	})
	dial := func(path string) *websocket.Conn {
		conn, _, err := websocket.Dial(t.Context(), r.http+path, &websocket.DialOptions{HTTPClient: r.client})
		if err != nil {
			t.Fatal(err)
		}
		conn.SetReadLimit(-1)
		return conn
	}
	wantTooBig := func(who string, err error) {
		t.Helper()
		if websocket.CloseStatus(err) != websocket.StatusMessageTooBig || !strings.Contains(err.Error(), "limit of 15 MiB") {
			t.Errorf("%s got %v", who, err)
		}
	}

	conn := dial("/listens")
	conn.Write(t.Context(), websocket.MessageBinary, long)
	wantTooBig("the site", <-closed)
	conn.CloseNow()

	conn = dial("/talks")
	_, _, err := conn.Read(t.Context())
	wantTooBig("the agent", err)
	conn.CloseNow()
	<-closed

	if n := r.Seal().Kinds["refusal"]; n != 2 || arrived.Load() > 0 {
		t.Errorf("%d refusals are recorded, and the site got %d bytes", n, arrived.Load())
	}
}
