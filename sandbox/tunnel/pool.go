// Package tunnel carries connections to a server that can only dial out, such
// as a party in a sandbox or behind a firewall. The caller's side calls
// [NewPool] and serves the [Pool] over HTTP; the server's side calls [Listen].
//
// The server keeps a few connections waiting at the pool. It opens each with
//
//	GET <path> HTTP/1.1
//	Connection: Upgrade
//	Upgrade: hoplog-tunnel/1
//
// and the pool answers 101. When the pool puts a connection to use it sends
// one zero byte. From then on the connection is a plain byte stream from the
// caller, and the server opens another to take its place.
package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Protocol is the value of the Upgrade header.
const Protocol = "hoplog-tunnel/1"

// MaxWaiting is how many unused connections a pool holds. It refuses more.
const MaxWaiting = 64

// ErrClosed is the error of dialling through a closed pool.
var ErrClosed = errors.New("the party is no longer serving")

// A Pool takes a server's connections as an [http.Handler], and hands them out
// from DialContext. Whoever mounts it decides who may connect.
type Pool struct {
	slots     chan struct{}
	offers    chan *waiting
	closed    chan struct{}
	close     sync.Once
	transport *http.Transport
}

// NewPool returns an empty pool.
func NewPool() *Pool {
	p := &Pool{
		slots:  make(chan struct{}, MaxWaiting),
		offers: make(chan *waiting),
		closed: make(chan struct{}),
	}
	p.transport = &http.Transport{
		DialContext:            p.DialContext,
		MaxIdleConnsPerHost:    128,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true, // a small reply must not unpack into a huge one
	}
	return p
}

// ServeHTTP upgrades the request's connection and holds it until it is used.
func (p *Pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.EqualFold(r.Header.Get("Upgrade"), Protocol) || r.ProtoMajor != 1 {
		w.Header().Set("Upgrade", Protocol)
		http.Error(w, "send an HTTP/1.1 request with Upgrade: "+Protocol, http.StatusUpgradeRequired)
		return
	}
	select {
	case <-p.closed:
		http.Error(w, "the tunnel is closed", http.StatusGone)
		return
	default:
	}
	select {
	case p.slots <- struct{}{}:
	default:
		http.Error(w, "too many connections are waiting", http.StatusTooManyRequests)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		<-p.slots
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// A failed write shows again as a failed read in hold.
	io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+Protocol+"\r\n\r\n")
	go p.hold(conn)
}

// hold offers conn to dialers. The server sends nothing while it waits, so a
// read that returns means that the connection is of no more use.
func (p *Pool) hold(conn net.Conn) {
	defer func() { <-p.slots }()
	conn.SetDeadline(time.Time{})
	w := &waiting{Conn: conn, gone: make(chan struct{})}
	go func() {
		conn.Read(make([]byte, 1))
		close(w.gone)
	}()
	select {
	case p.offers <- w:
	case <-w.gone:
		conn.Close()
	case <-p.closed:
		conn.Close()
	}
}

type waiting struct {
	net.Conn
	gone chan struct{} // closed when the watching read has returned
}

// DialContext returns a connection to the server, waiting for one if need be.
// It ignores network and addr.
func (p *Pool) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	for {
		select {
		case w := <-p.offers:
			w.SetReadDeadline(time.Unix(1, 0))
			<-w.gone
			w.SetReadDeadline(time.Time{})
			if _, err := w.Write([]byte{0}); err == nil {
				return w.Conn, nil
			}
			w.Close()
		case <-p.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Client returns a client that sends every http:// URL to the server. It
// follows no redirect and unpacks no reply.
func (p *Pool) Client() *http.Client {
	return &http.Client{
		Transport:     p.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close drops the unused connections and fails every later dial.
func (p *Pool) Close() error {
	p.close.Do(func() { close(p.closed) })
	p.transport.CloseIdleConnections()
	return nil
}
