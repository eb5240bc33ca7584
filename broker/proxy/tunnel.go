package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"example.com/hoplog/log/text"
)

// A tunnel is a connection after CONNECT. It leads nowhere: the door answers
// as the site, and decides each request inside.
type tunnel struct {
	net.Conn
	scheme     string
	host, port string
	address    string // as CONNECT gave it
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, tunnelKey{}, conn)
}

// The first byte that a TLS client sends.
const tlsHandshake = 0x16

func (x *exchange) connect() {
	host, port, err := net.SplitHostPort(x.r.URL.Host)
	if n, _ := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strconv.FormatUint(n, 10) != port {
		x.refuse(http.StatusBadRequest, "CONNECT needs a host and a port, not %.200q", x.r.RequestURI)
		return
	}
	conn, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		x.refuse(http.StatusBadRequest, "CONNECT needs HTTP/1.1")
		return
	}
	// From here only closing the connection interrupts a read.
	stop := context.AfterFunc(x.Door.ctx, func() { conn.Close() })
	defer stop()
	t := &tunnel{Conn: peeked{conn, buffered.Reader}, scheme: "http", host: host, port: port, address: x.r.URL.Host}
	if !x.open(t, buffered.Reader) || !x.tunnels.hand(t) {
		conn.Close()
	}
}

// open finds out what the party speaks in a new tunnel, and reports whether to go on.
func (x *exchange) open(t *tunnel, from *bufio.Reader) bool {
	refuse := func(format string, args ...any) {
		x.recordRefusal(x.config.Keys.String(fmt.Sprintf(format, args...)))
	}
	io.WriteString(t, "HTTP/1.1 200 Connection established\r\n\r\n")
	first, err := from.Peek(1)
	if err != nil {
		return false // browsers open tunnels in advance, and drop some unused
	}
	if first[0] != tlsHandshake {
		if !startsAsHTTP(from) {
			refuse("the tunnel to %.200q carries neither HTTP nor TLS", t.address)
			return false
		}
		return true
	}
	var otherName string
	secure := tls.Server(t.Conn, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName != "" && !sameHost(hello.ServerName, t.host) {
				otherName = hello.ServerName
				return nil, errors.New("another name")
			}
			return x.authority.Certificate(strings.TrimSuffix(t.host, "."))
		},
	})
	err = secure.Handshake()
	if otherName != "" {
		refuse("the tunnel to %.200q asks TLS for %.200q", t.address, otherName)
	} else if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		x.distrusted.Do(func() {
			x.config.Notice(fmt.Sprintf("a client broke off TLS for %s (%v); it must trust $SSL_CERT_FILE",
				text.Short(t.host, 80), alert.Err))
		})
	}
	t.Conn = secure
	t.scheme = "https"
	return err == nil
}

// startsAsHTTP reports whether the next bytes are a method and a space.
func startsAsHTTP(r *bufio.Reader) bool {
	for n := 1; n <= len("VERSION-CONTROL "); n++ {
		start, err := r.Peek(n)
		if err != nil {
			return false
		}
		if c := start[n-1]; (c < 'A' || c > 'Z') && c != '-' {
			return c == ' ' && n > 1
		}
	}
	return false
}

func sameHost(a, b string) bool {
	return strings.EqualFold(strings.TrimSuffix(a, "."), strings.TrimSuffix(b, "."))
}

// target returns the URL that a request in the tunnel asks for. A Host field
// that names another site could reach it through a server that the two share.
func (t *tunnel) target(r *http.Request) (*url.URL, error) {
	named := url.URL{Host: r.Host}
	port := named.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[t.scheme]
	}
	if !sameHost(named.Hostname(), t.host) || port != t.port || r.URL.IsAbs() && r.URL.Scheme != t.scheme {
		return nil, fmt.Errorf("the tunnel to %.200q carries a request for %.200q", t.address, r.Host)
	}
	target := *r.URL
	target.Scheme = t.scheme
	target.Host = r.Host
	return &target, nil
}

// peeked is a connection of which some bytes are already in a buffer.
type peeked struct {
	net.Conn
	buffer *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) {
	if p.buffer.Buffered() > 0 {
		return p.buffer.Read(b)
	}
	return p.Conn.Read(b)
}

// A tunnelListener gives open tunnels to an HTTP server.
type tunnelListener struct {
	tunnels chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newTunnelListener() *tunnelListener {
	return &tunnelListener{tunnels: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) hand(t *tunnel) bool {
	select {
	case l.tunnels <- t:
		return true
	case <-l.closed:
		return false
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case t := <-l.tunnels:
		return t, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return &net.UnixAddr{Name: "tunnels"} }
