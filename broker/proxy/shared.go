package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
)

const (
	// tunnelOpening is how long a new tunnel of a [Caller] may stay silent.
	tunnelOpening = 30 * time.Second
	// ReadTimeout is how long a [Caller] may take to send a request.
	ReadTimeout = 5 * time.Minute
	// RetryAfter is how many seconds a [Caller] is asked to wait after a 503.
	RetryAfter = "2"
)

// ErrStopping, as the cause of a request's context, tells a [Caller] to send that request again later.
var ErrStopping = errors.New("the gateway is stopping")

// A Caller is whom a proxy serves for one request. A proxy that many runs
// share has no gate of its own and no doors: call [Proxy.Serve] instead.
type Caller struct {
	Gate  *gate.Gate
	Party string
	// Keys replace those of the proxy's configuration, and must include them.
	Keys secrets.Keys
	// Made remembers the responses that this caller may refer to.
	Made Made
	// Address is the host and port at which the caller sees the proxy.
	Address string
	// Inside serves the requests in a tunnel, until the tunnel or Life ends. It must hand
	// each to [Proxy.Serve] with its context, and may choose another gate each time.
	Inside http.Handler
	Life   context.Context
}

// Made remembers which of a provider's stored responses a caller has made, by digests of their ids.
type Made interface {
	Has(digest [16]byte) bool
	Add(digest [16]byte)
}

// storedSet is what the proxy asks of the ids that it remembers.
type storedSet interface {
	has(upstream *model.Upstream, id string) bool
	add(upstream *model.Upstream, ids []string)
}

type madeSet struct{ Made }

func (m madeSet) has(upstream *model.Upstream, id string) bool { return m.Has(storedKey(upstream, id)) }

func (m madeSet) add(upstream *model.Upstream, ids []string) {
	for _, id := range ids {
		m.Add(storedKey(upstream, id))
	}
}

// Serve answers one request as a door does, until that is done or its context ends.
func (p *Proxy) Serve(c Caller, w http.ResponseWriter, r *http.Request) {
	own := *p
	own.config.Gate = c.Gate
	own.config.Keys = c.Keys
	own.stored = madeSet{c.Made}
	d := &Door{Proxy: &own, party: c.Party, Address: c.Address, shared: true, ctx: context.Background()}
	if r.Method != http.MethodConnect || InTunnel(r) {
		d.ServeHTTP(w, r)
		return
	}
	d.ctx, d.cancel = context.WithTimeout(r.Context(), tunnelOpening)
	defer d.cancel()
	d.tunnels = newTunnelListener()
	defer d.tunnels.Close() // the one connection that it has given out stays open
	go serveTunnel(c, d.tunnels)
	d.ServeHTTP(w, r)
}

func serveTunnel(c Caller, tunnels *tunnelListener) {
	server := &http.Server{
		Handler:                      c.Inside,
		BaseContext:                  func(net.Listener) context.Context { return c.Life },
		ConnContext:                  withTunnel,
		MaxHeaderBytes:               maxHeader,
		ReadHeaderTimeout:            tunnelOpening,
		ReadTimeout:                  ReadTimeout,
		IdleTimeout:                  idleTimeout,
		ErrorLog:                     log.New(io.Discard, "", 0),
		DisableGeneralOptionsHandler: true,
	}
	var forget func() bool
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			forget = context.AfterFunc(c.Life, func() { conn.Close() })
		case http.StateClosed, http.StateHijacked:
			forget()
		}
	}
	server.Serve(tunnels)
}

// InTunnel reports whether a request came through a tunnel that a proxy has opened.
func InTunnel(r *http.Request) bool { return r.Context().Value(tunnelKey{}) != nil }

// WriteModelError answers a request for a model's route in the form that its client reads.
// For any other path, the form is OpenAI's, which Anthropic's clients read too.
func WriteModelError(w http.ResponseWriter, r *http.Request, status int, message string) {
	path := r.URL.Path
	if rest, named := strings.CutPrefix(path, model.NamedPrefix); named {
		name, _, _ := strings.Cut(rest, "/")
		path = rest[len(name):]
	}
	route, _ := model.ParseRoute(r.Method, path)
	modelError(route)(w, status, message)
}

// UseAuthority replaces the proxy's fresh authority with one that its clients already
// trust. Call it before the first request.
func (p *Proxy) UseAuthority(a *Authority) { p.authority = a }
