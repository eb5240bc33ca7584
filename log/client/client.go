// Package client talks to a hoplog log, and believes nothing that the pinned
// keys do not vouch for.
//
// Call [New] for a log behind a URL, [InProcess] for an embedded one, or
// [Folder] for a copy on disk. A recorder then calls [Client.Append] and
// [Client.Await]. A reader calls [Client.Checkpoint], and takes entries and
// proofs from its [Client.Tree].
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/trust"
)

// ErrRefused marks an error that trying again cannot mend.
var ErrRefused = errors.New("refused")

// A Client is safe for concurrent use.
type Client struct {
	where  string // the log, for messages
	url    string // empty for a folder
	dir    string
	http   *http.Client
	policy *trust.Policy
	notice func(reason string)
	wait   time.Duration
	memory Memory
	origin atomic.Pointer[string]
}

// An Option changes how a [Client] works.
type Option func(*Client)

// WithHTTPClient sends requests through h, which may trust a private authority.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = h } }

// WithNotice has each wait say why it waits, once for each new reason.
func WithNotice(notice func(reason string)) Option { return func(c *Client) { c.notice = notice } }

// WithWait has a [Client.Tree] try each read for this long while the log is away or busy.
func WithWait(wait time.Duration) Option { return func(c *Client) { c.wait = wait } }

// WithMemory refuses every checkpoint that is not in one history with those seen before.
func WithMemory(memory Memory) Option { return func(c *Client) { c.memory = memory } }

// New returns a client of the log at an http or https URL.
func New(logURL string, policy *trust.Policy, opts ...Option) (*Client, error) {
	u, err := url.Parse(logURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery+u.Fragment != "" {
		return nil, fmt.Errorf("%q is not a log's URL, such as http://127.0.0.1:7380", logURL)
	}
	c := &Client{where: "the log at " + u.Redacted(), url: strings.TrimRight(logURL, "/"), http: sharedHTTP}
	return c.with(policy, opts), nil
}

// InProcess returns a client that calls a log's handler directly.
func InProcess(log http.Handler, policy *trust.Policy, opts ...Option) *Client {
	c := &Client{where: "the embedded log", url: "http://log", http: &http.Client{Transport: direct{log}}}
	return c.with(policy, opts)
}

// Folder returns a client that reads a log's folder, or a copy of it. It cannot append.
func Folder(dir string, policy *trust.Policy, opts ...Option) *Client {
	c := &Client{where: "the log in " + dir, dir: dir}
	return c.with(policy, opts)
}

func (c *Client) with(policy *trust.Policy, opts []Option) *Client {
	c.policy = policy
	c.notice = func(string) {}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// Origin returns the origin of the pinned log that answers.
func (c *Client) Origin(ctx context.Context) (string, error) {
	if origin := c.origin.Load(); origin != nil {
		return *origin, nil
	}
	cp, err := c.Checkpoint(ctx)
	if err == nil {
		return cp.Origin, nil
	}
	// A log that serves no checkpoint until its witnesses answer still takes batches.
	if len(c.policy.Logs) == 1 && !errors.Is(err, ErrRefused) {
		return c.policy.Logs[0].Origin, nil
	}
	return "", err
}

// Checkpoint returns the log's latest checkpoint. It is signed by a pinned log,
// but may fall short of the quorum: see its Quorum field.
func (c *Client) Checkpoint(ctx context.Context) (*trust.Checkpoint, error) {
	return c.checkpointAt(ctx, layout.CheckpointPath)
}

func (c *Client) checkpointAt(ctx context.Context, path string) (*trust.Checkpoint, error) {
	cp, err := c.fetchCheckpoint(ctx, path)
	if err != nil || c.memory == nil {
		return cp, err
	}
	if err := c.holdToMemory(ctx, cp); err != nil {
		return nil, err
	}
	return cp, nil
}

func (c *Client) fetchCheckpoint(ctx context.Context, path string) (*trust.Checkpoint, error) {
	signed, err := c.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	cp, err := c.policy.Open(signed)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint of %s is %w: %w", c.where, ErrRefused, err)
	}
	// A trust file may pin several logs, but a run's signatures name only one.
	c.origin.CompareAndSwap(nil, &cp.Origin)
	if first := *c.origin.Load(); first != cp.Origin {
		return nil, fmt.Errorf("the checkpoint of %s is %w: its origin was %s, and is now %s",
			c.where, ErrRefused, first, cp.Origin)
	}
	return cp, nil
}

// Tree returns a reader of the tree that cp commits to.
func (c *Client) Tree(cp *trust.Checkpoint) *Tree { return NewTree(c.readPatiently, cp.Size, cp.Root) }
