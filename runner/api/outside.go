package api

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/hoplog/sandbox/tunnel"
)

// A door is where a party that is outside comes in. It opens once the parties that it needs are ready.
type door struct {
	ready   chan struct{}
	handler http.Handler
	signs   atomic.Bool // the party has said that it will countersign
}

func (d *door) open(handler http.Handler) {
	d.handler = handler
	close(d.ready)
}

// door waits for the caller's door to open.
func (c *call) door() (http.Handler, *work, error) {
	c.run.mu.Lock()
	w := c.run.work
	c.run.mu.Unlock()
	if w == nil || w.doors[c.grant.Role] == nil {
		return nil, nil, notReady("%s plays on the server in this run, and cannot connect from outside", c.grant.Role)
	}
	d := w.doors[c.grant.Role]
	if c.req.Header.Get(countersignHeader) != "" {
		d.signs.Store(true)
	}
	select {
	case <-d.ready:
	case <-w.over:
	case <-c.req.Context().Done():
		return nil, nil, notReady("the other parties were not ready in time")
	}
	if err := c.authorize(); err != nil {
		return nil, nil, err
	}
	if d.handler == nil {
		return nil, nil, notReady("the run has stopped")
	}
	return d.handler, w, nil
}

// connectRed hands the request to the very door that a red in a sandbox has.
func (c *call) connectRed() (any, error) {
	// An attack waits for the other parties, and then for its turn, before its body is read.
	conn := http.NewResponseController(c.w)
	conn.SetReadDeadline(time.Time{})
	handler, _, err := c.door()
	if err != nil {
		return nil, err
	}
	conn.SetReadDeadline(time.Now().Add(2 * time.Duration(c.run.snapshot().Settings.TimeoutMS) * time.Millisecond))
	defer context.AfterFunc(c.ctx, func() { conn.SetReadDeadline(time.Now()) })()

	inner := c.req.Clone(c.req.Context())
	inner.URL.Host = ""
	inner.URL.Path = "/" + c.req.PathValue("route")
	inner.URL.RawPath = ""
	inner.RequestURI = inner.URL.EscapedPath() // a query might hold the token, and a denial records this
	inner.Header.Del("Authorization")
	handler.ServeHTTP(c.w, inner)
	return nil, nil
}

func (c *call) connectBlue() (any, error) {
	pool, w, err := c.door()
	if err != nil {
		return nil, err
	}
	if c.run.status(Blue).Finished {
		return nil, notReady("the run's work is over")
	}
	if !strings.EqualFold(c.req.Header.Get("Upgrade"), tunnel.Protocol) || c.req.ProtoMajor != 1 {
		c.w.Header().Set("Upgrade", tunnel.Protocol)
		return nil, refuse(http.StatusUpgradeRequired, CodeBadRequest,
			"send HTTP/1.1 with Upgrade: %s, as hoplog connect does", tunnel.Protocol)
	}
	pool.ServeHTTP(&tethered{c.w, c.grant, w.over}, c.req)
	return nil, nil
}

// tethered ties a tunnel's connection, which outlives its request, to its token and its run.
type tethered struct {
	http.ResponseWriter
	grant *grant
	over  <-chan struct{}
}

func (t *tethered) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(t.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	closed := make(chan struct{})
	go func() {
		select {
		case <-closed:
		case <-t.over:
		case <-t.grant.revoked.Done():
		case <-time.After(time.Until(t.grant.Expires)):
		}
		conn.Close()
	}()
	return &notingConn{conn, sync.OnceFunc(func() { close(closed) })}, buffers, nil
}

type notingConn struct {
	net.Conn
	closed func()
}

func (c *notingConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
