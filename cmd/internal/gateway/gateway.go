// Package gateway records agents that run as a service. Call [New], serve the
// [Gateway] over HTTP, then call [Gateway.Drain] and [Gateway.Close].
//
// A client's API key is a [Token]. All the runs of a token's name are a series, and share
// their limits. A client names its session, and a [Pool] keeps one run open for each session
// that is in use. It ends that run when it is idle, old or large, and the next run cites its head.
// Each request passes the same proxy and gate as under hoplog record.
//
// In a home, the folder gateway holds:
//
//	tokens.json     the hashes of the tokens, and which are stopped
//	authority.pem   the certificate and key that the web proxy signs with
//	notify.secret   the key of the webhook's signatures
//	series/         for each token's name, its account and the last run of each session
//	served/         for each token, the digests of its model calls, from which receipts are signed
//	open/           an empty file for each run whose bundle is not yet written
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/home"
)

// DefaultDrain is how long the requests under way get to finish, once a gateway is stopping.
const DefaultDrain = 30 * time.Second

// A Config says what a gateway serves. The gateway chooses the pool's Dir.
type Config struct {
	PoolConfig
	PolicyFile string
	// Models are each [NAME=]URL, MCP each NAME=URL, and Secrets each VARIABLE=HOST.
	Models, MCP, Secrets []string
	Keys                 model.Keys
	// URL is where clients and approvers reach the gateway.
	URL string
	// Notify is the URL of a webhook, or empty.
	Notify         string
	AllowPlainHTTP bool
	Drain          time.Duration
	Metrics        prometheus.Registerer
}

// A Gateway is an HTTP handler and an HTTP proxy. It is safe for concurrent use.
type Gateway struct {
	config   Config
	url      *url.URL
	maxOpen  time.Duration
	pool     *Pool
	proxy    *proxy.Proxy
	clients  *clients
	served   *servedByToken
	policy   *policyFile
	queue    *approvals.Queue
	listing  sync.Mutex // held while the waiting actions are in memory
	metrics  *metrics
	spans    *spans    // nil unless a collector is named
	notifier *notifier // nil unless a webhook is named

	// draining ends when the gateway starts to stop, and life when its requests must end.
	draining, life  context.Context
	startDrain, end context.CancelCauseFunc
	watchers        sync.WaitGroup
}

// New checks a configuration, and closes the runs that an earlier process left.
func New(ctx context.Context, c Config) (_ *Gateway, err error) {
	g := &Gateway{config: c, maxOpen: MaxOpen}
	h := c.Recorder.Home
	g.url, err = url.Parse(c.URL)
	if err != nil || g.url.Scheme != "http" && g.url.Scheme != "https" || g.url.Hostname() == "" {
		return nil, errors.New("--url looks like https://gateway.example.com:7391")
	}
	if c.Drain < 0 {
		return nil, errors.New("--drain cannot be negative")
	}
	g.queue, err = approvals.Open(h.Path(approvals.Folder))
	if err != nil {
		return nil, err
	}
	upstreams, keys, err := g.openProxy()
	if err != nil {
		return nil, err
	}
	g.policy = &policyFile{
		path: c.PolicyFile, logger: c.Logger, base: gate.Config{Upstreams: upstreams, Approvals: g.queue},
	}
	terms, err := g.policy.load()
	if err != nil {
		return nil, err
	}
	if err := terms.Gate.Check(""); err != nil {
		return nil, err
	}
	g.life, g.end = context.WithCancelCause(context.WithoutCancel(ctx))
	g.draining, g.startDrain = context.WithCancelCause(g.life)
	g.clients = &clients{home: h, realKeys: keys, life: g.life, inUse: map[record.Hash]*client{}}
	g.metrics = newMetrics(c.Metrics)
	if err := g.openOutputs(ctx, terms); err != nil {
		g.end(err)
		g.closeOutputs()
		return nil, err
	}
	g.metrics.watch(g.pool)
	// An error in the tokens shows in Health, and in the answer to each request.
	g.watchers.Go(func() { every(g.life, sweepEvery, func() { g.clients.sweep() }) })
	g.watchers.Go(func() { every(g.life, policyEvery, func() { g.policy.poll(g.pool.setTerms) }) })
	return g, nil
}

// openProxy returns the URLs that the operator named, and the real keys.
func (g *Gateway) openProxy() (upstreams, keys []string, err error) {
	c := g.config
	config := proxy.Config{Notice: func(line string) { c.Logger.Warn(text.Line(line)) }}
	config.Models, err = c.Keys.Upstreams(c.Models)
	if err != nil {
		return nil, nil, err
	}
	keys = c.Keys.Values(config.Models...)
	for _, upstream := range config.Models {
		upstreams = append(upstreams, upstream.URL)
	}
	for _, spec := range c.MCP {
		server, err := proxy.ParseMCPServer(spec)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(config.MCP, func(s proxy.MCPServer) bool { return s.Name == server.Name }) {
			return nil, nil, fmt.Errorf("two MCP servers are named %s: rename one", server.Name)
		}
		config.MCP = append(config.MCP, server)
		upstreams = append(upstreams, server.URL)
		keys = append(keys, server.Key())
	}
	for _, spec := range c.Secrets {
		secret, err := proxy.ParseSecret(spec)
		if err != nil {
			return nil, nil, err
		}
		config.Secrets = append(config.Secrets, secret)
		keys = append(keys, secret.Value())
		c.Logger.Info("clients use a placeholder", "for", secret.String(), "placeholder", secret.Placeholder)
	}
	config.Keys = secrets.NewKeys(keys...)
	authority, err := Authority(c.Recorder.Home)
	if err != nil {
		return nil, nil, err
	}
	g.proxy, err = proxy.New(config)
	if err != nil {
		return nil, nil, err
	}
	g.proxy.UseAuthority(authority)
	return upstreams, keys, nil
}

// openOutputs opens all that the gateway writes to. The pool comes last, since it may take long.
func (g *Gateway) openOutputs(ctx context.Context, terms *Terms) (err error) {
	c := g.config
	if err := g.clients.sweep(); err != nil {
		return err
	}
	tokens, err := ReadTokens(c.Recorder.Home)
	if err != nil {
		return err
	}
	g.served = openServedByToken(c.Recorder.Home.Path(Folder, servedFolder), tokens)
	if c.Notify != "" {
		g.notifier, err = newNotifier(c, g.metrics.notifications)
		if err != nil {
			return err
		}
	}
	g.spans, err = newSpans(ctx, c.Logger)
	if err != nil {
		return err
	}
	pool := c.PoolConfig
	pool.Dir = c.Recorder.Home.Path(Folder)
	pool.Ended = g.metrics.counting(c.Ended)
	g.pool, err = OpenPool(ctx, pool, terms)
	return err
}

func (g *Gateway) closeOutputs() {
	g.notifier.close()
	g.spans.close()
	g.proxy.Close()
}

// Authority returns the authority that signs for the sites behind a
// home's web proxy. It is made on first use.
func Authority(h *home.Home) (*proxy.Authority, error) {
	path := h.Path(Folder, "authority.pem")
	file, err := readOrMake(path, proxy.NewAuthorityFile)
	if err != nil {
		return nil, err
	}
	authority, err := proxy.ParseAuthority(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w. Remove it, and give the clients the new one", path, err)
	}
	return authority, nil
}

// Reload reads the policy now. The gateway also notices a change by itself.
func (g *Gateway) Reload() { g.policy.reload(g.pool.setTerms) }

// Health says why a new session would be refused now. It names none of the host's files.
func (g *Gateway) Health() error {
	if g.draining.Err() != nil {
		return proxy.ErrStopping
	}
	if g.clients.sweep() != nil {
		return errors.New("the gateway cannot read its tokens")
	}
	h := &g.pool.health
	for _, err := range []error{h.disk.get(), h.log.get(), h.recentFailure()} {
		if told, ok := errors.AsType[*refusal](err); ok {
			return errors.New(told.message)
		}
	}
	return nil
}

// Warning says what is amiss although requests are served, or is empty.
func (g *Gateway) Warning() string {
	switch {
	case g.policy.refused.get() != nil:
		return "the policy's file is refused, and the policy before it holds"
	case g.pool.health.publishing.get() != nil:
		return "the latest attempt to write or archive a bundle failed"
	}
	return ""
}

// Drain refuses new requests, and ends those that only wait. The others get the configured time.
func (g *Gateway) Drain() {
	g.pool.drain()
	g.startDrain(proxy.ErrStopping)
	time.AfterFunc(g.config.Drain, func() { g.end(proxy.ErrStopping) })
}

// Close drains the gateway, seals every run and writes its bundle.
func (g *Gateway) Close() error {
	g.Drain()
	// A server's shutdown does not wait for the requests in its tunnels.
	for g.life.Err() == nil && g.pool.counts().requests > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	g.end(proxy.ErrStopping)
	g.watchers.Wait()
	err := errors.Join(g.pool.Close(), g.served.close())
	g.closeOutputs()
	return err
}
