package api

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// This file is a party's side of countersigning.

// Countersigning returns a client for one run, whose [Client.Join] signs for what the party sent and got.
// Red must then play through [Client.PlayRed], and blue must serve through [Client.WatchBlue].
func (c *Client) Countersigning(key record.Signer) *Client {
	signing := *c
	signing.key = key
	signing.notes = newNotes()
	return &signing
}

// PlayRed calls play with the player for a red that is outside. If the
// client countersigns, the player's door is on loopback, where each attack is noted.
func (c *Client) PlayRed(
	ctx context.Context, status Status, play func(context.Context, *evaluation.Red) error,
) error {
	if c.key == nil {
		return play(ctx, c.Red(status.Run, status.Settings.Parallel))
	}
	door, err := url.Parse(c.Red(status.Run, 0).Door)
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	remote := proxy(c, func(r *httputil.ProxyRequest) { r.SetURL(door) })
	watched := c.notes.watch(remote, evalbroker.ReadRedRequest)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Anyone on this machine can reach the port, and the proxy adds the token.
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.token)) != 1 {
			http.Error(w, "give red's token as the API key", http.StatusUnauthorized)
			return
		}
		// A tool that gives up on an attack must not lose its reply, which the record will have.
		watched.ServeHTTP(w, r.WithContext(ctx))
	})}
	go server.Serve(l)
	defer server.Close()
	local := &Client{url: "http://" + l.Addr().String(), token: c.token, transport: c.transport}
	return play(ctx, &evaluation.Red{
		Client: &http.Client{Transport: local}, Door: local.url, Parallel: status.Settings.Parallel,
	})
}

// WatchBlue returns a handler that notes each of blue's verdicts, if the client countersigns.
func (c *Client) WatchBlue(blue http.Handler) http.Handler {
	if c.key == nil {
		return blue
	}
	return c.notes.watch(blue, evalbroker.ReadBlueRequest)
}

// ForwardBlue returns a handler that passes the broker's calls to a server at HOST:PORT.
func ForwardBlue(address string) http.Handler {
	return proxy(&http.Transport{MaxIdleConnsPerHost: 64}, func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme = "http"
		r.Out.URL.Host = address
		// Blue keeps no state for the broker, so net/http may ask again if a kept connection proves closed.
		r.Out.Header["Idempotency-Key"] = nil
	})
}

// proxy hangs up if it gets no reply, since the broker would take an error page to mean that blue is ready.
func proxy(transport http.RoundTripper, rewrite func(*httputil.ProxyRequest)) http.Handler {
	return &httputil.ReverseProxy{
		Transport: transport, Rewrite: rewrite,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}

// countersign waits until the server asks for the party's statements, and sends them.
func (c *Client) countersign(ctx context.Context, run record.RunID) error {
	status, err := c.Follow(ctx, run, func(page Events) bool { return !page.Status.playing() })
	switch {
	case err != nil || status.State == record.Failed:
		return err
	case !slices.Contains(status.Awaited, status.Role):
		return errors.New("the server did not wait for the statement")
	case strings.Contains(status.Origin, "\n"):
		// A line feed would let one signature stand for another scope.
		return errors.New("the server gives an origin that no log has")
	}
	receipts := c.notes.receipts(ctx)
	statement := replay.Statement{Key: c.key.VKey(), Token: string(status.Role), Count: uint64(len(receipts))}
	for {
		statement.Receipts = receipts[:min(len(receipts), replay.MaxReceipts)]
		receipts = receipts[len(statement.Receipts):]
		signed, err := signStatement(c.key, replay.ReceiptScope(status.Origin, run), &statement)
		if err != nil {
			return err
		}
		if _, err := ask[Status](ctx, c, OpCountersign, run, "", signed); err != nil || len(receipts) == 0 {
			return err
		}
	}
}

func signStatement(
	key record.Signer, scope record.Scope, s *replay.Statement,
) (*model.SignedStatement, error) {
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	signature, err := record.Sign(key, scope, data)
	return &model.SignedStatement{Statement: data, Signature: signature}, err
}

// beginCountersigning signs as soon as the server asks, even while red's tool
// still runs. The function that it returns waits for the result.
func (c *Client) beginCountersigning(ctx context.Context, run record.RunID) func() error {
	if c.key == nil {
		return func() error { return nil }
	}
	result := make(chan error, 1)
	go func() { result <- c.countersign(ctx, run) }()
	return func() error {
		if err := <-result; err != nil {
			return fmt.Errorf("the work is over, but the run has no countersignature: %w", err)
		}
		return nil
	}
}
