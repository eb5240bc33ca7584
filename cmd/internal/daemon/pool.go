package daemon

import (
	"container/list"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
)

// A pool bounds connections or requests, without letting one client keep out the others.
//
// When it is full, a newcomer takes a slot from the client that holds most:
// the oldest whose connection only waits for that client. So idle connections
// and unfinished requests lose their places even to others from the same
// address, as behind a proxy. A request that is being worked on loses its
// place only to a client that holds fewer.
type pool struct {
	limit int

	mu      sync.Mutex
	used    int
	clients map[netip.Addr]*list.List // of *slot, the oldest first
}

type slot struct {
	conn    *connection
	element *list.Element // nil once released
}

func newPool(limit int) *pool { return &pool{limit: limit, clients: map[netip.Addr]*list.List{}} }

// take returns a slot for conn, unless nobody can be made to give one up.
func (p *pool) take(conn *connection) (*slot, bool) {
	s, evicted := p.replace(conn)
	if evicted != nil {
		evicted.conn.Close()
	}
	return s, s != nil
}

func (p *pool) replace(conn *connection) (s, evicted *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used == p.limit {
		evicted = p.victim(conn.client)
		if evicted == nil {
			return nil, nil
		}
		p.remove(evicted)
	}
	if p.clients[conn.client] == nil {
		p.clients[conn.client] = list.New()
	}
	s = &slot{conn: conn}
	s.element = p.clients[conn.client].PushBack(s)
	p.used++
	return s, evicted
}

func (p *pool) victim(newcomer netip.Addr) *slot {
	most := list.New()
	for _, slots := range p.clients {
		if slots.Len() > most.Len() {
			most = slots
		}
	}
	for e := most.Front(); e != nil; e = e.Next() {
		if s := e.Value.(*slot); !s.conn.working.Load() {
			return s
		}
	}
	held := 0
	if own := p.clients[newcomer]; own != nil {
		held = own.Len()
	}
	if most.Len() > held+1 {
		return most.Front().Value.(*slot)
	}
	return nil
}

// renew makes a slot its client's newest.
func (p *pool) renew(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.element != nil {
		p.clients[s.conn.client].MoveToBack(s.element)
	}
}

func (p *pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.element != nil {
		p.remove(s)
	}
}

func (p *pool) remove(s *slot) {
	slots := p.clients[s.conn.client]
	slots.Remove(s.element)
	if slots.Len() == 0 {
		delete(p.clients, s.conn.client)
	}
	s.element = nil
	p.used--
}

// A listener accepts only the connections that get a slot.
type listener struct {
	*net.TCPListener
	pool *pool
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		conn := &connection{TCPConn: tcp, client: clientOf(tcp.RemoteAddr().String()), pool: l.pool}
		if s, ok := l.pool.take(conn); ok {
			conn.slot = s
			return conn, nil
		}
		tcp.Close()
	}
}

// A connection carries one request at a time, since the servers speak only HTTP/1.
type connection struct {
	*net.TCPConn
	client netip.Addr
	pool   *pool
	slot   *slot
	// working is set while a request is being served and does not wait for its body.
	working atomic.Bool
}

func (c *connection) Close() error {
	c.pool.release(c.slot)
	return c.TCPConn.Close()
}

// serve has handler answer a request that came on this connection.
func (c *connection) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	c.pool.renew(c.slot)
	c.working.Store(true)
	defer c.working.Store(false)
	watched := *r // net/http still needs the request's own body
	watched.Body = &watchedBody{r.Body, c}
	handler.ServeHTTP(w, &watched)
}

type watchedBody struct {
	io.ReadCloser
	conn *connection
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.conn.working.Store(false)
	defer b.conn.working.Store(true)
	return b.ReadCloser.Read(p)
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, conn)
}

func connectionOf(r *http.Request) *connection {
	return r.Context().Value(connectionKey{}).(*connection)
}
