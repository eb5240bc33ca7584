package tunnel_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"example.com/hoplog/sandbox/tunnel"
)

// A server that only dials out answers a request.
func Example() {
	pool := tunnel.NewPool()
	defer pool.Close()
	front := httptest.NewServer(pool)
	defer front.Close()

	// The server's side.
	listener, err := tunnel.Listen(context.Background(), front.URL, tunnel.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "blue got ", r.URL.Path)
	}))

	// The caller's side. Whatever its host, a request goes through the tunnel.
	reply, err := pool.Client().Get("http://localhost/check")
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	if _, err := io.Copy(os.Stdout, reply.Body); err != nil {
		log.Fatal(err)
	}
	// Output: blue got /check
}
