package evaluation

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
)

// This file carries small HTTP exchanges between hoplog's own processes, with
// [Serve] on one side and a lockstepTransport on the other.
//
// net/http passes each exchange through five goroutines, and on a hop's path
// those handovers cost more than the socket does. Here one goroutine on each
// side writes and then reads. Nothing is streamed and nothing is bounded, so
// this is never for a party whose program is somebody else's.

// bufferSize lets a usual exchange take one system call each way.
const bufferSize = 16 << 10

type conn struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

func buffer(c net.Conn) *conn {
	return &conn{c, bufio.NewReaderSize(c, bufferSize), bufio.NewWriterSize(c, bufferSize)}
}

// A lockstepTransport keeps a connection for each exchange that is under way at once.
// It leaves closing them to the other side.
type lockstepTransport struct {
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)

	mu   sync.Mutex
	idle []*conn
}

// RoundTrip returns a response whose body has been read already.
func (t *lockstepTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	c, err := t.take(ctx)
	if err != nil {
		return nil, err
	}
	inTime := context.AfterFunc(ctx, func() { c.Close() })
	resp, err := c.exchange(req)
	if !inTime() || err != nil {
		// A reply may still come, and would pass for the next request's.
		c.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, c)
	return resp, nil
}

func (t *lockstepTransport) take(ctx context.Context) (*conn, error) {
	t.mu.Lock()
	if last := len(t.idle) - 1; last >= 0 {
		defer t.mu.Unlock()
		c := t.idle[last]
		t.idle = t.idle[:last]
		return c, nil
	}
	t.mu.Unlock()
	c, err := t.Dial(ctx, "", "")
	if err != nil {
		return nil, err
	}
	return buffer(c), nil
}

func (c *conn) exchange(req *http.Request) (*http.Response, error) {
	if err := cmp.Or(req.Write(c.out), c.out.Flush()); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(c.in, req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, err
}

// Serve answers the requests on each connection of l in turn, until l fails.
func Serve(l net.Listener, handler http.Handler) error {
	for {
		c, err := l.Accept()
		if err != nil {
			return err
		}
		go buffer(c).serve(handler)
	}
}

func (c *conn) serve(handler http.Handler) {
	defer c.Close()
	for {
		req, err := http.ReadRequest(c.in)
		if err != nil {
			return
		}
		w := reply{status: http.StatusOK, header: http.Header{}}
		handler.ServeHTTP(&w, req)
		fmt.Fprintf(c.out, "HTTP/1.1 %d %s\r\nContent-Length: %d\r\n", w.status, http.StatusText(w.status), w.Len())
		w.header.Write(c.out)
		c.out.WriteString("\r\n")
		c.out.Write(w.Bytes())
		// Closing the request's body reads what the handler left of it.
		if cmp.Or(req.Body.Close(), c.out.Flush()) != nil {
			return
		}
	}
}

type reply struct {
	bytes.Buffer
	status int
	header http.Header
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }
