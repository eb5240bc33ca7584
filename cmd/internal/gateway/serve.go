package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
)

// MaxOpen is how long a request or a stream may stay open. One that may wait
// for approval gets the policy's approval_timeout on top.
const MaxOpen = time.Hour

// party is the name under which hops record every client. The run's freeze names the token.
const party = "agent"

var errOpenTooLong = errors.New("it has been open for as long as the gateway allows")

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if isProxied(r) {
		w.Header().Del("X-Content-Type-Options") // a site's reply is delivered as it is recorded
	} else if r.URL.Path == approvalsPath {
		g.serveApprover(w, r)
		return
	} else if r.URL.Path == model.ReceiptsPath {
		g.serveReceipts(w, r)
		return
	}
	g.serve(w, r, credentials{})
}

// serve answers a client's request. One in a tunnel has the credentials that opened that tunnel.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, inherited credentials) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	seen := g.observe(w, r, cancel)

	sender, err := takeCredentials(r, inherited)
	if err != nil {
		seen.refuse(err)
		return
	}
	holder, err := g.clients.authenticate(sender.secret)
	if err != nil {
		seen.refuse(err)
		return
	}
	defer cancelWith(holder.life, cancel)()
	served, err := g.served.of(holder.Token)
	if err != nil {
		seen.refuse(err)
		return
	}
	run, err := g.pool.acquire(ctx, holder.Name, sender.session)
	if err != nil {
		seen.refuse(err)
		return
	}
	body := &countedBody{ReadCloser: r.Body}
	defer func() { g.pool.release(run, body.count.Load()+seen.replyBytes()) }()
	numbered := &receiptWriter{ResponseWriter: w, seen: seen, token: holder.Token, calls: served}
	defer numbered.finish()
	defer seen.finish()

	limit := g.maxOpen
	if onlyListens(r) {
		defer cancelWith(g.draining, cancel)()
	} else {
		limit += run.terms.Gate.Policy.ApprovalTimeout()
	}
	timer := time.AfterFunc(limit, func() { cancel(errOpenTooLong) })
	defer timer.Stop()
	defer interruptOnEnd(ctx, w)()

	r = r.WithContext(gate.WithTrace(ctx, seen.trace(run)))
	r.Body = body
	g.proxy.Serve(proxy.Caller{
		Gate: run.gate, Party: party, Keys: holder.keys, Made: run.session.series.made, Address: g.url.Host,
		Life:   holder.life,
		Inside: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, sender) }),
	}, numbered, r)
}

// cancelWith passes the end of parent on, with its cause, until stop is called.
func cancelWith(parent context.Context, cancel context.CancelCauseFunc) (stop func() bool) {
	return context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
}

// onlyListens reports whether a request opens a stream with no end of its
// own, which its client will open again.
func onlyListens(r *http.Request) bool {
	return r.Method == http.MethodGet &&
		(r.Header.Get("Upgrade") != "" || strings.Contains(r.Header.Get("Accept"), "text/event-stream"))
}

// interruptOnEnd keeps a client that neither sends nor reads from holding its
// run open once ctx has ended. Call stop before the handler returns.
func interruptOnEnd(ctx context.Context, w http.ResponseWriter) (stop func()) {
	const lastWords = time.Second
	done := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(done)
		control := http.NewResponseController(w)
		// These fail only if the connection has gone already.
		control.SetReadDeadline(time.Now().Add(lastWords))
		control.SetWriteDeadline(time.Now().Add(lastWords))
	})
	return func() {
		if !forget() {
			<-done
		}
	}
}

type countedBody struct {
	io.ReadCloser
	count atomic.Int64
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}
