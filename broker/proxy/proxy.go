// Package proxy speaks an agent's protocols and puts every request through
// the gate. Call [New] once for a run, then [Proxy.Door] for each sandbox.
//
// A door is an HTTP proxy for HTTP, HTTPS and WebSocket, and itself serves:
//
//	/v1/, /v1beta/, /openai/   the models, in each vendor's form
//	/model/NAME/...            the same, for the model of that name
//	/mcp/NAME                  a server of [Config.MCP], over streamable HTTP
//	POST /tools/NAME           a tool of [Config.Tools]; the body is its JSON arguments
//	PUT /artifacts/NAME        a file to keep with the run, such as a screenshot
//
// The proxy turns what arrives into exactly what would be sent, asks the gate,
// and sends only that, with a key or a [Secret] in place of its placeholder.
package proxy

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
)

const (
	// MaxAnswer bounds a model's reply that is not a stream, or that a rule reads.
	MaxAnswer = 64 << 20
	// MaxDownload bounds any other reply.
	MaxDownload = 16 << 30
	// MaxUpload bounds a request's body that is a file, such as a git push.
	MaxUpload = 2 << 30
	// MaxArtifacts bounds the bytes that one party hands in as artifacts.
	MaxArtifacts = 1 << 30

	// Requests wait their turn once those in progress hold this much memory.
	// Each counts as its body and requestCost.
	memoryBudget = 512 << 20
	requestCost  = 256 << 10
	// Bodies that are too large for memory wait their turn once this many are on disk.
	maxUploads = 2

	maxHeader   = 64 << 10
	dialTimeout = 30 * time.Second
	idleTimeout = 90 * time.Second
)

// Config describes what lies beyond a proxy.
type Config struct {
	Gate *gate.Gate
	// Playback, in place of Gate, answers every request from a record.
	Playback Playback
	// Models may be empty. Each one's URL must be among the gate's upstreams.
	Models  []*model.Upstream
	Secrets []Secret
	// MCP lists servers by name. Each one's URL must be among the gate's upstreams too.
	MCP []MCPServer
	// Keys are scrubbed from all that passes. They must include those of Models and Secrets.
	Keys  secrets.Keys
	Tools map[string]Tool
	// Roots are the authorities that sites are checked against, or nil for the system's.
	Roots *x509.CertPool
	// Notice takes a line for the agent's owner. It may be nil.
	Notice func(string)
}

// A Proxy holds what the doors of one run share.
type Proxy struct {
	config    Config
	authority *Authority
	sites     *http.Transport
	models    *modelClient
	stored    storedSet
	uploads   *semaphore.Weighted
	memory    *semaphore.Weighted
}

// New returns a proxy with a fresh certificate authority.
func New(c Config) (*Proxy, error) {
	if err := c.checkKeys(); err != nil {
		return nil, err
	}
	ca, err := NewAuthority()
	if err != nil {
		return nil, err
	}
	if c.Notice == nil {
		c.Notice = func(string) {}
	}
	return &Proxy{
		config:    c,
		authority: ca,
		sites:     newWebTransport(c.Roots),
		models:    newModelClient(c.Roots),
		stored:    &storedIDs{ids: map[[16]byte]bool{}},
		uploads:   semaphore.NewWeighted(maxUploads),
		memory:    semaphore.NewWeighted(memoryBudget),
	}, nil
}

func (c Config) checkKeys() error {
	values := map[string]string{}
	for _, u := range c.Models {
		values[u.KeyVariable] = u.Key()
	}
	for _, s := range c.Secrets {
		values[s.Variable] = s.value
	}
	for _, s := range c.MCP {
		values[s.variable()] = s.key
	}
	for variable, value := range values {
		if len(value) >= secrets.MinLength && c.Keys.String(value) == value {
			return fmt.Errorf("the value of %s is not among the keys that are scrubbed", variable)
		}
	}
	return nil
}

// Authority returns the certificate, as PEM, that a sandbox must trust to use HTTPS.
func (p *Proxy) Authority() []byte { return p.authority.PEM() }

// AuthorityPin returns the SHA-256 of the authority's public key, in base64.
func (p *Proxy) AuthorityPin() string { return p.authority.Pin() }

// Door returns the handler through which one party acts.
func (p *Proxy) Door(party string) *Door {
	d := &Door{Proxy: p, party: party, tunnels: newTunnelListener()}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.tunnelServer = &http.Server{
		Handler:        http.HandlerFunc(d.ServeHTTP),
		ConnContext:    withTunnel,
		MaxHeaderBytes: maxHeader,
		IdleTimeout:    idleTimeout,
		ErrorLog:       log.New(io.Discard, "", 0),
		// Otherwise net/http itself answers "OPTIONS *", unrecorded.
		DisableGeneralOptionsHandler: true,
	}
	go d.tunnelServer.Serve(d.tunnels)
	return d
}

// Close drops idle connections. Close the doors first.
func (p *Proxy) Close() {
	p.sites.CloseIdleConnections()
	p.models.transport.CloseIdleConnections()
}
