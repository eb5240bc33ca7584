package api

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/party"
	"example.com/hoplog/sandbox/tunnel"
)

// Red returns the player for a red that is outside. Its Door, followed by /v1,
// is the base URL for an adaptive red's OpenAI client, with the token as key.
func (c *Client) Red(run record.RunID, parallel int) *party.Red {
	_, door := c.address(OpConnectRed, run, "")
	return &party.Red{Client: &http.Client{Transport: c}, Door: strings.TrimSuffix(door, "/"), Parallel: parallel}
}

// Blue returns a listener on which a blue that is outside gets the broker's
// calls. It only dials out. Serve it with [party.Blue], or a handler of your own.
func (c *Client) Blue(ctx context.Context, run record.RunID) (net.Listener, error) {
	_, url := c.address(OpConnectBlue, run, "")
	l, err := tunnel.Listen(ctx, url, tunnel.Options{
		Header: http.Header{"Authorization": {"Bearer " + c.token}}, TLS: c.transport.TLSClientConfig, Dial: c.transport.DialContext,
	})
	if refused, ok := errors.AsType[*tunnel.RefusedError](err); ok {
		return nil, readError(refused.Status, []byte(refused.Body))
	}
	return l, err
}
