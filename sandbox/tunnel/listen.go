package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"
)

// spare is how many connections a listener keeps waiting at the pool.
const spare = 4

// Options say how to reach a pool. All are optional.
type Options struct {
	Header http.Header // sent with each request, such as a token
	TLS    *tls.Config // for an https URL
	Dial   func(ctx context.Context, network, addr string) (net.Conn, error)
}

// A RefusedError is a pool's answer other than an upgrade.
type RefusedError struct {
	Status int
	Body   string // its beginning; not escaped
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the tunnel was refused with status %d: %q", e.Status, e.Body)
}

// Listen returns a listener for the connections dialled through the pool at
// url. It replaces a waiting connection that drops. It ends with ctx, or when
// the pool refuses a connection or cannot be reached; Accept then says why.
func Listen(ctx context.Context, url string, opts Options) (net.Listener, error) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, opts.Header)
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", Protocol)
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	l := &listener{req: req, opts: opts, used: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancelCause(ctx)
	for range spare {
		conn, err := l.open()
		if err != nil {
			l.stop(err)
			return nil, err
		}
		l.addr = conn.LocalAddr()
		go func() { l.stop(l.keep(conn)) }()
	}
	return l, nil
}

type listener struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	req  *http.Request
	opts Options
	addr net.Addr
	used chan net.Conn
}

// keep has one connection waiting at all times, starting with conn.
func (l *listener) keep(conn net.Conn) error {
	for {
		held := conn
		release := context.AfterFunc(l.ctx, func() { held.Close() })
		if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
			conn.Close()
			time.Sleep(100 * time.Millisecond) // do not spin on a peer that drops everything
		} else {
			select {
			case l.used <- conn:
			case <-l.ctx.Done():
			}
		}
		if !release() {
			return context.Cause(l.ctx)
		}
		var err error
		conn, err = l.open()
		if err != nil {
			return err
		}
	}
}

func (l *listener) open() (_ net.Conn, err error) {
	ctx, cancel := context.WithTimeout(l.ctx, 30*time.Second)
	defer cancel()
	url, port := l.req.URL, "80"
	if url.Scheme == "https" {
		port = "443"
	}
	raw, err := l.opts.Dial(ctx, "tcp", net.JoinHostPort(url.Hostname(), cmp.Or(url.Port(), port)))
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { raw.Close() })
	defer func() {
		release()
		if err != nil {
			raw.Close()
		}
	}()
	conn := raw
	if url.Scheme == "https" {
		config := cmp.Or(l.opts.TLS, new(tls.Config)).Clone()
		config.ServerName = cmp.Or(config.ServerName, url.Hostname())
		config.NextProtos = []string{"http/1.1"} // HTTP/2 has no Upgrade
		conn = tls.Client(raw, config)
	}
	if err := l.req.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, l.req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusSwitchingProtocols {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 512))
		return nil, &RefusedError{resp.StatusCode, string(body)}
	}
	return &upgraded{conn, reader}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.used:
		return conn, nil
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	}
}

func (l *listener) Close() error   { l.stop(net.ErrClosed); return nil }
func (l *listener) Addr() net.Addr { return l.addr }

// An upgraded connection reads first what came in behind the 101.
type upgraded struct {
	net.Conn
	reader *bufio.Reader
}

func (c *upgraded) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c *upgraded) CloseWrite() error          { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Forward joins each connection of l to a new one to the TCP address addr,
// until l fails.
func Forward(l net.Listener, addr string) error {
	return ForwardTo(l, func() (net.Conn, error) { return net.Dial("tcp", addr) })
}

// ForwardTo is [Forward] with a dialer of the caller's.
func ForwardTo(l net.Listener, dial func() (net.Conn, error)) error {
	for {
		in, err := l.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer in.Close()
			out, err := dial()
			if err != nil {
				return // the caller sees its connection close
			}
			defer out.Close()
			done := make(chan struct{})
			go func() { pass(out, in); close(done) }()
			pass(in, out)
			<-done
		}()
	}
}

// pass copies one direction. It passes a half-close on, so that a peer that
// has finished sending still gets its reply.
func pass(to, from net.Conn) {
	if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
		to.Close()
		from.Close()
	}
}
