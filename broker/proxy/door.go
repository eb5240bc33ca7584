package proxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
)

// A Door serves one party. Whatever arrives at it is that party's doing.
type Door struct {
	*Proxy
	party string
	// Address is the host and port at which the party sees this door. Clients
	// that obey HTTP_PROXY ask the door to fetch its own URLs. Set it before
	// the first request.
	Address string

	// shared is set if later requests may reach another run, so that a failure is worth a retry.
	shared        bool
	tunnels       *tunnelListener
	tunnelServer  *http.Server
	artifactBytes atomic.Int64
	// Each of these is reported once.
	distrusted, declined sync.Once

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
	defer x.release()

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
	case model.IsModelPath(r.URL.Path) || strings.HasPrefix(r.URL.Path, model.NamedPrefix):
		x.callDoorModel()
	case strings.HasPrefix(r.URL.Path, MCPPrefix):
		x.callMCP(strings.TrimPrefix(r.URL.Path, MCPPrefix))
	case strings.HasPrefix(r.URL.Path, "/tools/") && r.Method == http.MethodPost:
		x.callTool(strings.TrimPrefix(r.URL.Path, "/tools/"))
	case strings.HasPrefix(r.URL.Path, "/artifacts/") && r.Method == http.MethodPut:
		x.keepArtifact(strings.TrimPrefix(r.URL.Path, "/artifacts/"))
	default:
		if d.shared {
			x.writeError = modelError(model.Route{})
		}
		x.refuse(http.StatusNotFound, "the door has no %s %.200s; it is a proxy, and serves the model under /v1/",
			r.Method, r.URL.Path)
	}
}

// An exchange is one request and its reply.
type exchange struct {
	*Door
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	held   int64   // of the proxy's memory
	upload *upload // the body, if it is too large for memory

	writeError errorWriter
	// credited says that the host may get secrets, and encodedSecrets holds the
	// further spellings in which it was sent them.
	credited       bool
	encodedSecrets secrets.Keys
}
