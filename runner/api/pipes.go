package api

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// pipes is a listener with no address. Callers in the server's own process
// speak real HTTP through it, so no route has a second way in.
type pipes struct {
	server    *http.Server
	transport *http.Transport
	conns     chan net.Conn
	closed    chan struct{}
	once      sync.Once
}

func servePipes(handler http.Handler) *pipes {
	p := &pipes{server: &http.Server{Handler: handler}, conns: make(chan net.Conn), closed: make(chan struct{})}
	p.transport = &http.Transport{DialContext: p.dial, MaxIdleConnsPerHost: 16}
	go p.server.Serve(p)
	return p
}

// Client returns a client that calls this server from within the process.
func (s *Server) Client(token string) *Client {
	return &Client{url: "http://localhost", token: token, transport: s.pipes.transport}
}

func (p *pipes) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) close() {
	p.Close()
	p.server.Close()
}
