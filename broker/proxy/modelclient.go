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

	"example.com/hoplog/broker/model"
	"example.com/hoplog/verifier/rules/policy"
)

// maxUnanswered is how many calls in a row a model may fail to answer before
// it counts as gone. It leaves room for the retries of the usual clients.
const maxUnanswered = 5

// redials are the pauses before each new attempt to connect. Only connecting is
// tried again: a request that may have arrived is never sent twice.
var redials = []time.Duration{50 * time.Millisecond, 200 * time.Millisecond, 750 * time.Millisecond}

// A modelClient calls the models, and notices when one has gone.
type modelClient struct {
	transport *http.Transport
	gone      chan struct{}

	mu         sync.Mutex
	unanswered map[*model.Upstream]int
	lastErr    error
	final      bool // gone is closed
}

func newModelClient(roots *x509.CertPool) *modelClient {
	// The operator named these servers, so the host's proxy variables apply.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.MaxIdleConns = 512
	transport.MaxIdleConnsPerHost = 256
	transport.MaxResponseHeaderBytes = 4 * maxHeader
	return &modelClient{transport: transport, gone: make(chan struct{}), unanswered: map[*model.Upstream]int{}}
}

func (c *modelClient) send(ctx context.Context, to *model.Upstream, request policy.Request) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		out, err := outgoing(ctx, request)
		if err != nil {
			return nil, err
		}
		reply, err := c.transport.RoundTrip(out)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && attempt < len(redials) {
			select {
			case <-time.After(redials[attempt]):
				continue
			case <-ctx.Done():
			}
		}
		if err == nil || ctx.Err() == nil {
			c.note(to, err)
		}
		return reply, err
	}
}

func (c *modelClient) note(upstream *model.Upstream, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.final {
		return
	}
	if err == nil {
		c.lastErr = nil
		c.unanswered[upstream] = 0
		return
	}
	c.lastErr = fmt.Errorf("the model at %s does not answer: %w", upstream.URL, err)
	c.unanswered[upstream]++
	if c.unanswered[upstream] == maxUnanswered {
		c.final = true
		close(c.gone)
	}
}

// ModelGone is closed once a model has failed to answer several calls in a row.
func (p *Proxy) ModelGone() <-chan struct{} { return p.models.gone }

// ModelErr says why the latest call to a model got no answer, if it got none.
func (p *Proxy) ModelErr() error {
	p.models.mu.Lock()
	defer p.models.mu.Unlock()
	if p.models.lastErr == nil {
		return nil
	}
	return errors.New(p.config.Keys.String(p.models.lastErr.Error()))
}
