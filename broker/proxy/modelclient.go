package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"example.com/hoplog/verifier/rules/policy"
)

// maxUnanswered is how many calls in a row the model may fail to answer before
// it counts as gone. It leaves room for the retries of the usual clients.
const maxUnanswered = 5

// redials are the pauses before each new attempt to connect. Only connecting is
// tried again: a request that may have arrived is never sent twice.
var redials = []time.Duration{50 * time.Millisecond, 200 * time.Millisecond, 750 * time.Millisecond}

// A modelClient calls the model, and notices when it has gone.
type modelClient struct {
	transport *http.Transport
	gone      chan struct{}

	mu         sync.Mutex
	unanswered int
	lastErr    error
}

func newModelClient(roots *x509.CertPool) *modelClient {
	// The operator named this server, so the host's proxy variables apply.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.MaxIdleConnsPerHost = 64
	transport.MaxResponseHeaderBytes = 4 * maxHeader
	return &modelClient{transport: transport, gone: make(chan struct{})}
}

func (c *modelClient) send(ctx context.Context, model *Model, request policy.Request) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		out, err := outgoing(ctx, request)
		if err != nil {
			return nil, err
		}
		model.authorize(out)
		reply, err := c.transport.RoundTrip(out)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && attempt < len(redials) {
			select {
			case <-time.After(redials[attempt]):
				continue
			case <-ctx.Done():
			}
		}
		if err == nil || ctx.Err() == nil {
			c.note(err)
		}
		return reply, err
	}
}

func (c *modelClient) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unanswered == maxUnanswered {
		return
	}
	if c.lastErr = err; err == nil {
		c.unanswered = 0
	} else if c.unanswered++; c.unanswered == maxUnanswered {
		close(c.gone)
	}
}

// ModelGone is closed once the model has failed to answer several calls in a row.
func (g *Proxy) ModelGone() <-chan struct{} { return g.model.gone }

// ModelErr says why the latest call to the model got no answer, if it got none.
func (g *Proxy) ModelErr() error {
	g.model.mu.Lock()
	defer g.model.mu.Unlock()
	if g.model.lastErr == nil {
		return nil
	}
	return fmt.Errorf("the model at %s does not answer: %s",
		g.config.Model.URL(), g.config.Keys.String(g.model.lastErr.Error()))
}
