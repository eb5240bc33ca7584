package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/hoplog/log/text"
)

const (
	// maxAnswer bounds what is read from a log. A full bundle of the largest leaves is a quarter of it.
	maxAnswer = 1 << 20
	// callTimeout ends a call to a log that has gone silent, so that it can be tried again.
	callTimeout = time.Minute
	// slowCall is how long a call stays silent. A log answers a wait sooner than that.
	slowCall = 4 * time.Second
	// maxReason bounds what is shown of a log's reason, in characters.
	maxReason = 1000
)

// sharedHTTP keeps enough connections for many runs that ship to one log.
var sharedHTTP = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &http.Client{Transport: transport}
}()

// A BusyError says that the log is at one of its limits.
type BusyError struct {
	RetryAfter time.Duration
	reason     string
}

func (e *BusyError) Error() string { return e.reason }

// Read returns a file of the log by its tlog-tiles path, with no
// authentication. A missing one gives [fs.ErrNotExist].
func (c *Client) Read(ctx context.Context, path string) ([]byte, error) {
	if c.url != "" {
		return c.call(ctx, http.MethodGet, path, nil)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A copy comes from a stranger, and opening a FIFO would hang.
	name := filepath.Join(c.dir, path)
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxAnswer {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", name, maxAnswer)
	}
	return os.ReadFile(name)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if c.url == "" {
		return nil, fmt.Errorf("%w: %s is open for reading only", ErrRefused, c.where)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.url+"/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if _, embedded := c.http.Transport.(direct); !embedded {
		slow := time.AfterFunc(slowCall, func() { c.notice(c.where + " has not answered yet") })
		defer slow.Stop()
	}
	resp, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach %s: %w", c.where, failed.Err)
	}
	defer resp.Body.Close()
	answer := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxAnswer)+bytes.MinRead))
	if _, err := answer.ReadFrom(io.LimitReader(resp.Body, maxAnswer+1)); err != nil {
		return nil, fmt.Errorf("reading %s from %s: %w", path, c.where, err)
	}
	if answer.Len() > maxAnswer {
		return nil, fmt.Errorf("%s sent more than %d bytes for %s", c.where, maxAnswer, path)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, c.failure(resp, path, text.Short(strings.TrimSpace(answer.String()), maxReason))
	}
	return answer.Bytes(), nil
}

func (c *Client) failure(resp *http.Response, path, reason string) error {
	if reason == "" {
		reason = http.StatusText(resp.StatusCode)
	}
	switch code := resp.StatusCode; {
	case code == http.StatusNotFound && path != "batch":
		return fmt.Errorf("%s has no %s: %w", c.where, path, fs.ErrNotExist)
	case code == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		pause := time.Duration(min(max(seconds, 1), 60)) * time.Second
		return &BusyError{pause, c.where + " is busy: " + reason}
	case code < 500 && code != http.StatusRequestTimeout:
		return fmt.Errorf("%s %w: %s", c.where, ErrRefused, reason)
	}
	return fmt.Errorf("%s says: %s", c.where, reason)
}

// direct is a transport with no socket.
type direct struct{ log http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if req.Context().Err() == nil {
		d.log.ServeHTTP(w, req.Clone(req.Context()))
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}
