package cosign

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
)

const (
	addPath = "add-checkpoint"
	// maxReply bounds a witness's reply. An ML-DSA-44 cosignature takes 3.3 KB.
	maxReply = 64 << 10
	// maxAttempts bounds the requests about one checkpoint. The first may only learn the witness's size.
	maxAttempts = 4
	// reuse is how long a cosignature is kept while its checkpoint is published without it, or not at all.
	reuse = time.Minute
)

// A witness is the log's view of one pinned witness. Its errors read on from its name.
type witness struct {
	pin      trust.Witness
	policy   *trust.Policy
	http     *http.Client
	interval time.Duration

	turn chan struct{} // held for a request; guards old
	old  uint64        // the size at which the witness is thought to be

	mu      sync.Mutex
	status  Status
	endedAt time.Time // of the last request
	signed  []byte    // the checkpoint that it last cosigned
	line    string    // that cosignature
}

func (w *witness) snapshot() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.status
	status.Name = w.pin.Name
	status.Asking = len(w.turn) > 0
	return status
}

// remembered returns a recent cosignature on cp, if there is one.
func (w *witness) remembered(cp *trust.Checkpoint) (line string, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.line, bytes.Equal(w.signed, cp.Signed) && time.Since(w.endedAt) < reuse
}

func (w *witness) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.signed = nil
}

func (w *witness) tryTurn() bool {
	select {
	case w.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

// takeTurn waits for the request before, so that none pile up behind a witness
// that hangs. It gives up when the checkpoint no longer waits.
func (w *witness) takeTurn(over <-chan struct{}) bool {
	if w.tryTurn() {
		return true
	}
	select {
	case w.turn <- struct{}{}:
		return true
	case <-over:
		return false
	}
}

// cosign returns the witness's signature line. The caller has the turn.
func (w *witness) cosign(
	ctx context.Context, over <-chan struct{}, cp, published *trust.Checkpoint, tree *client.Tree,
) (string, error) {
	if line, ok := w.remembered(cp); ok {
		return line, nil
	}
	if published.CosignedBy(w.pin.Name) {
		w.old = max(w.old, published.Size)
	}
	line, err := w.negotiate(ctx, over, cp, tree)
	if err == errUnneeded {
		return "", err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Err = err
	w.endedAt = time.Now()
	w.signed = nil
	if err == nil {
		w.old = cp.Size
		w.status.Size = cp.Size
		w.signed, w.line = cp.Signed, line
	}
	return line, err
}

func (w *witness) negotiate(
	ctx context.Context, over <-chan struct{}, cp *trust.Checkpoint, tree *client.Tree,
) (string, error) {
	for range maxAttempts {
		if err := w.keepRate(ctx, over); err != nil {
			return "", err
		}
		request, err := Request(ctx, min(w.old, cp.Size), cp.Signed, tree)
		if err != nil {
			return "", fmt.Errorf("was not asked: %w", err)
		}
		status, reply, err := w.request(ctx, http.MethodPost, addPath, request)
		if err != nil {
			return "", err
		}
		size, named := conflictSize(status, reply)
		switch {
		case status == http.StatusOK:
			return Pick(w.policy, w.pin, cp.Signed, reply)
		case named && size <= cp.Size:
			w.old = size
		case named:
			return "", fmt.Errorf("has cosigned %d entries, and the log holds %d: %w", size, cp.Size, ErrDiverged)
		// Witnesses written to an earlier tlog-witness answer a different root with 409.
		case status == http.StatusUnprocessableEntity || status == http.StatusConflict:
			return "", fmt.Errorf("has cosigned other entries than the log's first %d: %w", w.old, ErrDiverged)
		case status == http.StatusNotFound || status == http.StatusForbidden:
			return "", fmt.Errorf("does not know this log (HTTP %d): check its URL, and give it the key %s",
				status, cp.LogKey)
		default:
			return "", unexpected(status, reply)
		}
	}
	return "", fmt.Errorf("named another size %d times in a row", maxAttempts)
}

// conflictSize returns the size that a witness names when a request starts from another one.
func conflictSize(status int, reply string) (uint64, bool) {
	size, err := strconv.ParseUint(strings.TrimSuffix(reply, "\n"), 10, 64)
	return size, status == http.StatusConflict && err == nil
}

func unexpected(status int, reply string) error {
	return fmt.Errorf("answered HTTP %d: %s", status, text.Short(strings.TrimSpace(reply), 200))
}

// request makes one call, and starts the pause that must follow it.
func (w *witness) request(ctx context.Context, method, path string, body []byte) (int, string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	target := strings.TrimSuffix(w.pin.URL, "/") + "/" + path
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return 0, "", fmt.Errorf("has a bad URL: %w", err)
	}
	began := time.Now()
	resp, err := w.http.Do(req)
	// Counted from the answer, the interval holds by the witness's clock too.
	w.extendPause(Pause{Until: time.Now().Add(w.interval)})
	w.mu.Lock()
	w.status.slow = time.Since(began) > grace
	w.mu.Unlock()
	if err != nil {
		return 0, "", away(err)
	}
	defer resp.Body.Close()
	if pause, demanded := demandedPause(resp); demanded {
		w.extendPause(pause)
		return 0, "", pause.reason()
	}
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if err != nil {
		return 0, "", away(err)
	}
	if len(reply) > maxReply {
		return 0, "", fmt.Errorf("sent a reply of more than %d bytes", maxReply)
	}
	return resp.StatusCode, string(reply), nil
}

// away leaves out the addresses: the reason is shown to anyone who waits, and
// reported again whenever its text changes.
func away(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("is away: no answer in %s", timeout)
	}
	return fmt.Errorf("is away: %v", err)
}

// Request returns the body of add-checkpoint for a witness that is at size old.
func Request(ctx context.Context, old uint64, signed []byte, tree *client.Tree) ([]byte, error) {
	proof, err := tree.ConsistencyProof(ctx, old)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		request = append(base64.StdEncoding.AppendEncode(request, hash), '\n')
	}
	return append(append(request, '\n'), signed...), nil
}

// Pick returns the line of a reply that is this witness's cosignature on signed.
func Pick(policy *trust.Policy, w trust.Witness, signed []byte, reply string) (string, error) {
	for line := range strings.Lines(reply) {
		if !strings.HasPrefix(line, "— "+w.KeyName+" ") {
			continue
		}
		cp, err := policy.Open(append(slices.Clone(signed), line...))
		if err == nil && cp.CosignedBy(w.Name) {
			return line, nil
		}
	}
	return "", errors.New("sent no valid cosignature by the key in the trust file")
}
