// Package gateway speaks an agent's protocols and puts every request through
// the gate. Call [New] once for a run, then [Proxy.Door] for each sandbox.
//
// A door is an HTTP proxy for HTTP, HTTPS and WebSocket, and itself serves:
//
//	/v1/...               the model, in OpenAI's and Anthropic's forms
//	POST /tools/NAME      a tool of [Config.Tools]; the body is its JSON arguments
//	PUT /artifacts/NAME   a file to keep with the run, such as a screenshot
//
// The gateway decides nothing. It turns what arrives into exactly what would be
// sent, asks the gate, and sends only that.
package proxy

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/secrets"
)

const (
	// MaxAnswer bounds a model's reply that is not a stream, or that a rule reads.
	MaxAnswer = 64 << 20
	// MaxDownload bounds any other reply.
	MaxDownload = 16 << 30
	// MaxArtifacts bounds the bytes that one party hands in as artifacts.
	MaxArtifacts = 1 << 30

	// Requests wait their turn once those in progress hold this much memory.
	// Each counts as its body and requestCost.
	memoryBudget = 512 << 20
	requestCost  = 256 << 10

	maxHeader   = 64 << 10
	dialTimeout = 30 * time.Second
	idleTimeout = 90 * time.Second
)

// Config describes what lies beyond a gateway.
type Config struct {
	Gate *gate.Gate
	// Model is optional. Its URL must be among the gate's upstreams.
	Model *Model
	// ScreenAnswers holds each of the model's replies back until the gate has
	// passed it. Set it if the policy reads answers.
	ScreenAnswers bool
	// Keys are scrubbed from all that passes. They must include the model's.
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
	web       *http.Transport
	model     *modelClient
	memory    *semaphore.Weighted
}

// New returns a gateway with a fresh certificate authority.
func New(c Config) (*Proxy, error) {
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
		web:       newWebTransport(c.Roots),
		model:     newModelClient(c.Roots),
		memory:    semaphore.NewWeighted(memoryBudget),
	}, nil
}

// Authority returns the certificate, as PEM, that a sandbox must trust to use HTTPS.
func (g *Proxy) Authority() []byte { return g.authority.PEM() }

// AuthorityPin returns the SHA-256 of the authority's public key, in base64.
func (g *Proxy) AuthorityPin() string { return g.authority.Pin() }

// Door returns the handler through which one party acts.
func (g *Proxy) Door(party string) *Door {
	d := &Door{Proxy: g, party: party, tunnels: newTunnelListener()}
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
func (g *Proxy) Close() {
	g.web.CloseIdleConnections()
	g.model.transport.CloseIdleConnections()
}
