package evaluation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEachRequestGetsItsOwnReply(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	hurried, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { io.Copy(w, r.Body) })
	mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
		giveUp()
		<-gaveUp
		io.WriteString(w, "late")
	})
	go Serve(l, mux)

	var dials atomic.Int64
	client := http.Client{Transport: &lockstepTransport{Dial: func(context.Context, string, string) (net.Conn, error) {
		dials.Add(1)
		return net.Dial("tcp", l.Addr().String())
	}}}
	post := func(ctx context.Context, path, body string) (string, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://party"+path, strings.NewReader(body))
		resp, err := client.Do(req)
		if err != nil {
			return "", err
		}
		text, err := io.ReadAll(resp.Body)
		return fmt.Sprint(resp.StatusCode, " ", string(text)), err
	}
	expect := func(path, body, want string) {
		t.Helper()
		if got, err := post(t.Context(), path, body); got != want {
			t.Errorf("%s got %.40q, %v", path, got, err)
		}
	}

	large := strings.Repeat("x", 1<<20)
	expect("/unread", large, "404 404 page not found\n")
	expect("/echo", large, "200 "+large)
	if _, err := post(hurried, "/late", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("a request that was given up got %v", err)
	}
	close(gaveUp)
	expect("/echo", "next", "200 next")
	if dials.Load() != 2 {
		t.Errorf("%d connections were made", dials.Load())
	}
}
