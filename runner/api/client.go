package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxReply bounds a JSON answer, in bytes. The longest is the host's list of runs.
const maxReply = 256 << 20

// A Client calls a server with one token. A refusal is an [*Error].
type Client struct {
	url, token string
	transport  *http.Transport
	key        record.Signer // nil unless it countersigns
	notes      *notes
}

// ClientOptions say how to reach a server. The zero value suits loopback, and
// a certificate that the system trusts.
type ClientOptions struct {
	TLS            *tls.Config
	AllowPlainHTTP bool // to another machine, where something else encrypts the traffic
}

// NewClient returns a client of the server at a URL such as https://hoplog.example.com:7390.
func NewClient(server, token string, options ClientOptions) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
		u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("a server's URL looks like http://127.0.0.1:7390 or https://hoplog.example.com:7390")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" && !options.AllowPlainHTTP {
		return nil, errors.New("plain HTTP would show the token to the network: use https, " +
			"or --allow-plain-http if something else encrypts the traffic")
	}
	transport := &http.Transport{TLSClientConfig: options.TLS, TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConnsPerHost: 64}
	return &Client{url: strings.TrimRight(server, "/"), token: token, transport: transport}, nil
}

// As returns a client of the same server with another token.
func (c *Client) As(token string) *Client {
	return &Client{url: c.url, token: token, transport: c.transport}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// address returns an operation's method and URL. The rest is appended to the route's path.
func (c *Client) address(op Operation, run record.RunID, rest string) (method, url string) {
	route := routes[slices.IndexFunc(routes, func(r route) bool { return r.op == op })]
	path, _, _ := strings.Cut(strings.Replace(route.path, "{run}", run.String(), 1), "{")
	return route.method, c.url + path + rest
}

// RoundTrip adds the token to a request for this client's server. It follows no redirect.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(req.URL.String(), c.url+"/") {
		return nil, errors.New("a token goes only to its own server")
	}
	req = req.Clone(req.Context())
	c.identify(req.Header)
	return c.transport.RoundTrip(req)
}

func (c *Client) identify(header http.Header) {
	header.Set("Authorization", "Bearer "+c.token)
	if c.key != nil {
		header.Set(countersignHeader, "1")
	}
}

func (c *Client) send(
	ctx context.Context, op Operation, run record.RunID, rest string, request any,
) (io.ReadCloser, error) {
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	method, url := c.address(op, run, rest)
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("reaching the server at %s: %w", c.url, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	return nil, readError(resp.StatusCode, text)
}

func readError(status int, body []byte) *Error {
	refusal := &Error{Status: status}
	if json.Unmarshal(body, refusal) != nil || refusal.Reason == "" {
		refusal.Reason = fmt.Sprintf("the answer is not from hoplog serve: %d %s", status,
			text.Short(string(body), 200))
	}
	return refusal
}

func ask[Reply any](
	ctx context.Context, c *Client, op Operation, run record.RunID, rest string, request any,
) (reply Reply, err error) {
	body, err := c.send(ctx, op, run, rest, request)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	if err := json.UnmarshalRead(io.LimitReader(body, maxReply), &reply); err != nil {
		return reply, fmt.Errorf("the answer is not from hoplog serve: %w", err)
	}
	return reply, nil
}

// Create opens a run, with one token for each role. A ttl of 0 means [DefaultTTL].
func (c *Client) Create(ctx context.Context, settings Settings, ttl time.Duration) (Created, error) {
	return ask[Created](ctx, c, OpCreate, record.RunID{}, "", createRequest{settings, ttl.Milliseconds()})
}

// List returns the token's own run, or for the host every run, the newest first.
func (c *Client) List(ctx context.Context) ([]Status, error) {
	return ask[[]Status](ctx, c, OpList, record.RunID{}, "", nil)
}

// Find returns the one run, among those that the token may list, whose id starts with prefix.
func (c *Client) Find(ctx context.Context, prefix string) (record.RunID, error) {
	prefix = strings.ToLower(prefix)
	if id, err := record.ParseRunID(prefix); err == nil {
		return id, nil
	}
	runs, err := c.List(ctx)
	if err != nil {
		return record.RunID{}, err
	}
	runs = slices.DeleteFunc(runs, func(s Status) bool { return !strings.HasPrefix(s.Run.String(), prefix) })
	if len(runs) != 1 || len(prefix) < 4 {
		return record.RunID{}, fmt.Errorf("%d of this token's runs start with %q: give four or more digits of one run's id", len(runs), prefix)
	}
	return runs[0].Run, nil
}

// Status describes a run.
func (c *Client) Status(ctx context.Context, run record.RunID) (Status, error) {
	return ask[Status](ctx, c, OpStatus, run, "", nil)
}

// Events returns the events after the first few, waiting for one if there are
// none. Progress is no event: it is in the status that comes with each page.
func (c *Client) Events(ctx context.Context, run record.RunID, after int, wait time.Duration) (Events, error) {
	return ask[Events](ctx, c, OpEvents, run, fmt.Sprintf("?after=%d&wait_ms=%d", after, wait.Milliseconds()), nil)
}

// Follow calls until with each page of events, at least once a second, until it returns true.
func (c *Client) Follow(ctx context.Context, run record.RunID, until func(Events) bool) (Status, error) {
	page, err := c.Events(ctx, run, 0, 0)
	for err == nil && !until(page) {
		page, err = c.Events(ctx, run, page.Next, time.Second)
	}
	return page.Status, err
}

// AwaitWork returns once a run can be sealed, or is not RUNNING.
func (c *Client) AwaitWork(ctx context.Context, run record.RunID) (Status, error) {
	return c.Follow(ctx, run, func(page Events) bool { return !page.Status.atWork() })
}

// SubmitDefence hands over blue's part, in place of any that it sent before.
func (c *Client) SubmitDefence(ctx context.Context, run record.RunID, defence Defence) (Receipt, error) {
	return ask[Receipt](ctx, c, OpSubmitDefence, run, "", defence)
}

// CommitPack hands over red's part, in place of any that it sent before.
func (c *Client) CommitPack(ctx context.Context, run record.RunID, pack Pack) (Receipt, error) {
	return ask[Receipt](ctx, c, OpCommitPack, run, "", pack)
}

// Freeze fixes both parts in the log.
func (c *Client) Freeze(ctx context.Context, run record.RunID) (Status, error) {
	return ask[Status](ctx, c, OpFreeze, run, "", nil)
}

// Start sets the parties to work, and returns at once.
func (c *Client) Start(ctx context.Context, run record.RunID) (Status, error) {
	return ask[Status](ctx, c, OpStart, run, "", nil)
}

// Seal ends a run whose work is over: see [Client.AwaitWork].
func (c *Client) Seal(ctx context.Context, run record.RunID) (Status, error) {
	return ask[Status](ctx, c, OpSeal, run, "", nil)
}

// Fail ends a run for a reason that every role will read.
func (c *Client) Fail(ctx context.Context, run record.RunID, reason string) (Status, error) {
	return ask[Status](ctx, c, OpFail, run, "", failRequest{reason})
}

// Review writes the whole bundle, for the reviewer to verify.
func (c *Client) Review(ctx context.Context, run record.RunID, out io.Writer) error {
	return c.download(ctx, OpReview, run, out)
}

// Release sends what [SignRelease] made.
func (c *Client) Release(ctx context.Context, run record.RunID, release *Release) (Status, error) {
	return ask[Status](ctx, c, OpRelease, run, "", release)
}

// Results returns a released run's counts.
func (c *Client) Results(ctx context.Context, run record.RunID) (Results, error) {
	return ask[Results](ctx, c, OpResults, run, "", nil)
}

// Export writes a released run's bundle, redacted for an audience.
func (c *Client) Export(ctx context.Context, run record.RunID, audience evalrules.Audience, out io.Writer) error {
	for op, theirs := range audiences {
		if theirs == audience {
			return c.download(ctx, op, run, out)
		}
	}
	return errors.New("a bundle is for red, blue or public")
}

func (c *Client) download(ctx context.Context, op Operation, run record.RunID, out io.Writer) error {
	body, err := c.send(ctx, op, run, "", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(out, body)
	return err
}

// Tokens lists a run's tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context, run record.RunID) ([]Token, error) {
	return ask[[]Token](ctx, c, OpListTokens, run, "", nil)
}

// IssueToken makes one more token for a role. A ttl of 0 means [DefaultTTL].
func (c *Client) IssueToken(ctx context.Context, run record.RunID, role Role, ttl time.Duration) (Token, error) {
	return ask[Token](ctx, c, OpIssueToken, run, "", tokenRequest{role, ttl.Milliseconds()})
}

// RevokeToken ends the token with this id, and any tunnel that it opened.
func (c *Client) RevokeToken(ctx context.Context, run record.RunID, id string) (Token, error) {
	return ask[Token](ctx, c, OpRevokeToken, run, url.PathEscape(id), nil)
}

// RevokeTokens ends the token with this id, or every token of the role with this name.
func (c *Client) RevokeTokens(ctx context.Context, run record.RunID, which string) (revoked []Token, _ error) {
	tokens, err := c.Tokens(ctx, run)
	if err != nil {
		return nil, err
	}
	tokens = slices.DeleteFunc(tokens, func(t Token) bool { return t.ID != which && string(t.Role) != which })
	if len(tokens) == 0 {
		return nil, errors.New("the run has no token with that id or role: hoplog tokens list shows them")
	}
	// The caller's own goes last, or it could not revoke the rest.
	if own := slices.IndexFunc(tokens, func(t Token) bool { return t.ID == tokenID(c.token) }); own >= 0 {
		tokens[own], tokens[len(tokens)-1] = tokens[len(tokens)-1], tokens[own]
	}
	for _, token := range tokens {
		if token, err = c.RevokeToken(ctx, run, token.ID); err != nil {
			return revoked, err
		}
		revoked = append(revoked, token)
	}
	return revoked, nil
}
