package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox/tunnel"
)

// Join waits for a run's start, calls play, and waits for the work to be over.
// It calls waiting for each state that comes before the start.
func (c *Client) Join(
	ctx context.Context, run record.RunID, waiting func(record.State), play func(context.Context, Status) error,
) (Status, error) {
	var last record.State
	outside := true
	status, err := c.Follow(ctx, run, func(page Events) bool {
		s := &page.Status
		outside = s.Role == Red && s.Settings.Red.Outside || s.Role == Blue && s.Settings.Blue.Outside
		early := outside && (s.State == record.Created || s.State == record.Frozen)
		if early && s.State != last {
			last = s.State
			waiting(last)
		}
		return !early
	})
	switch {
	case err != nil:
		return status, err
	case !outside:
		return status, fmt.Errorf("%s plays on the server in this run, so there is nothing to connect", status.Role)
	case !status.playing():
		return status, fmt.Errorf("the run is %s, and its work is over", status.State)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	countersigned := c.beginCountersigning(ctx, run)
	if err := play(ctx, status); err != nil {
		// A run that ends cuts its parties off, and then its own state says more.
		if now, unknown := c.Status(ctx, run); unknown != nil || now.playing() {
			return status, err
		}
	}
	status, err = c.AwaitWork(ctx, run)
	if err != nil {
		return status, err
	}
	return status, countersigned()
}

// playing is atWork, but for the wait for statements at the end.
func (s *Status) playing() bool { return s.atWork() && len(s.Awaited) == 0 }

func (s *Status) atWork() bool { return s.State == record.Running && !s.Finished }

// ServeBlue has serve answer the broker until the work is over. It connects again if the network drops.
func (c *Client) ServeBlue(ctx context.Context, run record.RunID, serve func(net.Listener) error) error {
	for {
		l, err := c.Blue(ctx, run)
		if err == nil {
			serve(l) // it ends only with the listener, and the status says why
			l.Close()
		} else if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code != "" && refusal.Code != CodeBusy {
			return err
		}
		if page, err := c.Events(ctx, run, 0, 0); err != nil || !page.Status.atWork() {
			return err
		} else if _, err := c.Events(ctx, run, page.Next, time.Second); err != nil {
			return err
		}
	}
}

// Red returns the player for a red that is outside. Its Door, followed by /v1,
// is the base URL for an adaptive red's OpenAI client, with the token as key.
func (c *Client) Red(run record.RunID, parallel int) *evaluation.Red {
	_, door := c.address(OpConnectRed, run, "")
	return &evaluation.Red{Client: &http.Client{Transport: c}, Door: strings.TrimSuffix(door, "/"),
		Parallel: parallel}
}

// Blue returns a listener on which a blue that is outside gets the broker's
// calls. It only dials out. Serve it with [evaluation.Blue], or a handler of your own.
func (c *Client) Blue(ctx context.Context, run record.RunID) (net.Listener, error) {
	_, url := c.address(OpConnectBlue, run, "")
	header := http.Header{}
	c.identify(header)
	l, err := tunnel.Listen(ctx, url, tunnel.Options{
		Header: header, TLS: c.transport.TLSClientConfig, Dial: c.transport.DialContext,
	})
	if refused, ok := errors.AsType[*tunnel.RefusedError](err); ok {
		return nil, readError(refused.Status, []byte(refused.Body))
	}
	return l, err
}
