package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/hoplog/verifier/rules/policy"
)

// A Door serves one party. Whatever arrives at it is that party's doing.
type Door struct {
	*Proxy
	party string
	// Address is the host and port at which the party sees this door. Clients
	// that obey HTTP_PROXY ask the door to fetch its own URLs. Set it before
	// the first request.
	Address string

	tunnels       *tunnelListener
	tunnelServer  *http.Server
	artifactBytes atomic.Int64
	distrusted    sync.Once

	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex // orders active.Add before Close's active.Wait
	active sync.WaitGroup
}

// Close ends all that is in progress, and returns once its outcome is recorded.
func (d *Door) Close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.tunnels.Close()
	d.tunnelServer.Close()
	d.active.Wait()
}

func (d *Door) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return false
	}
	d.active.Add(1)
	return true
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !d.enter() {
		http.Error(w, "hoplog: the run is over", http.StatusServiceUnavailable)
		return
	}
	defer d.active.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()

	x := &exchange{Door: d, ctx: ctx, w: w, r: r, writeError: textError}
	if d.memory.Acquire(ctx, x.worstCase()) != nil {
		panic(http.ErrAbortHandler)
	}
	x.held = x.worstCase()
	defer func() { d.memory.Release(x.held) }()

	inside, _ := ctx.Value(tunnelKey{}).(*tunnel)
	switch {
	case r.Method == http.MethodConnect && inside == nil:
		x.connect()
	case r.Method == http.MethodConnect:
		x.refuse(http.StatusBadRequest, "CONNECT inside a tunnel")
	case inside != nil && inside.address != d.Address:
		if target, err := inside.target(r); err != nil {
			x.refuse(http.StatusMisdirectedRequest, "%v", err)
		} else {
			x.web(target)
		}
	case r.URL.IsAbs() && r.URL.Host != d.Address:
		x.web(r.URL)
	case strings.HasPrefix(r.URL.Path, "/v1/"):
		x.callModel()
	case strings.HasPrefix(r.URL.Path, "/tools/") && r.Method == http.MethodPost:
		x.callTool(strings.TrimPrefix(r.URL.Path, "/tools/"))
	case strings.HasPrefix(r.URL.Path, "/artifacts/") && r.Method == http.MethodPut:
		x.keepArtifact(strings.TrimPrefix(r.URL.Path, "/artifacts/"))
	default:
		x.refuse(http.StatusNotFound, "the door has no %s %.200s; it is a proxy, and serves the model under /v1/",
			r.Method, r.URL.Path)
	}
}

// An exchange is one request and its reply.
type exchange struct {
	*Door
	ctx  context.Context
	w    http.ResponseWriter
	r    *http.Request
	held int64 // of the gateway's memory
	// writeError answers in the form that this route's clients understand.
	writeError func(w http.ResponseWriter, status int, message string)
}

// worstCase returns the memory that the request may need, judging by its header.
func (x *exchange) worstCase() int64 {
	if n := x.r.ContentLength; n >= 0 {
		return requestCost + min(n, policy.MaxBody)
	}
	return requestCost + policy.MaxBody
}

// request reads what the party wants sent to target. If it cannot, it answers
// the party and reports false.
func (x *exchange) request(route policy.Route, target *url.URL) (policy.Request, bool) {
	var body []byte
	var err error
	switch n := x.r.ContentLength; {
	case n > policy.MaxBody:
		err = &http.MaxBytesError{}
	case n >= 0:
		body = make([]byte, n)
		_, err = io.ReadFull(x.r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, policy.MaxBody))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		x.refuse(http.StatusRequestEntityTooLarge, "the body of %s %.200s is over the limit of %d MiB",
			x.r.Method, target.Host, policy.MaxBody>>20)
		return policy.Request{}, false
	} else if err != nil {
		x.refuse(http.StatusBadRequest, "the body of %s %.200s is incomplete", x.r.Method, target.Host)
		return policy.Request{}, false
	}
	needed := requestCost + int64(len(body))
	x.memory.Release(x.held - needed)
	x.held = needed

	// A party should hold no key. If it found one, that goes no further.
	keys, header := x.config.Keys, endToEnd(x.r.Header)
	keys.Header(header)
	header.Del("Expect")
	// Replies are read, scrubbed and recorded as plain bytes. With no such
	// header the transport asks for gzip itself, and undoes it.
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		header.Del("Accept-Encoding")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
	return policy.Request{
		Route: route, Method: x.r.Method, URL: keys.String(target.String()), Header: header, Body: keys.Bytes(body),
	}, true
}

// refuse records and answers something that never became a request.
func (x *exchange) refuse(status int, format string, args ...any) {
	reason := x.config.Keys.String(fmt.Sprintf(format, args...))
	if err := x.config.Gate.Refuse(x.party, reason); err != nil {
		x.stop(err)
		return
	}
	x.writeError(x.w, status, "hoplog refused this: "+reason)
}
