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
	// MaxReply bounds a witness's reply. An ML-DSA-44 cosignature takes 3.3 KB.
	MaxReply = 64 << 10
	// maxAttempts bounds the requests about one checkpoint. The first may only learn the witness's size.
	maxAttempts = 4
	// reuse is how long a cosignature is kept while the rest of the quorum is away.
	reuse = time.Minute
)

type witness struct {
	pin    trust.Witness
	policy *trust.Policy
	http   *http.Client

	turn chan struct{} // held for a request; guards the next fields
	old  uint64        // the size at which the witness is thought to be
	last struct {
		signed []byte
		line   string
		at     time.Time
	}

	mu     sync.Mutex
	status Status
}

func (w *witness) snapshot() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.status
	status.Asking = len(w.turn) > 0
	return status
}

// takeTurn waits for the request before, so that none pile up behind a witness
// that hangs. It gives up when the checkpoint no longer waits.
func (w *witness) takeTurn(over <-chan struct{}) bool {
	select {
	case w.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case w.turn <- struct{}{}:
		return true
	case <-over:
		return false
	}
}

// cosign returns the witness's signature line. Its errors read on from the witness's name.
func (w *witness) cosign(ctx context.Context, cp, published *trust.Checkpoint, tree *client.Tree) (string, error) {
	if bytes.Equal(w.last.signed, cp.Signed) && time.Since(w.last.at) < reuse {
		return w.last.line, nil
	}
	if published.CosignedBy(w.pin.Name) {
		w.old = max(w.old, published.Size)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	line, err := w.negotiate(ctx, cp, tree)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Err = err
	if err == nil {
		w.old, w.status.Size = cp.Size, cp.Size
		w.last.signed, w.last.line, w.last.at = cp.Signed, line, time.Now()
	}
	return line, err
}

func (w *witness) negotiate(ctx context.Context, cp *trust.Checkpoint, tree *client.Tree) (string, error) {
	for range maxAttempts {
		request, err := Request(ctx, min(w.old, cp.Size), cp.Signed, tree)
		if err != nil {
			return "", fmt.Errorf("was not asked: %w", err)
		}
		status, reply, err := w.post(ctx, request)
		if err != nil {
			return "", err
		}
		size, notSize := strconv.ParseUint(strings.TrimSuffix(reply, "\n"), 10, 64)
		switch {
		case status == http.StatusOK:
			return Pick(w.policy, w.pin, cp.Signed, reply)
		case status == http.StatusConflict && notSize == nil && size <= cp.Size:
			w.old = size
		case status == http.StatusConflict && notSize == nil:
			return "", fmt.Errorf("has cosigned %d entries, and the log holds %d: %w", size, cp.Size, ErrDiverged)
		// Witnesses written to an earlier tlog-witness answer a different root with 409.
		case status == http.StatusUnprocessableEntity || status == http.StatusConflict:
			return "", fmt.Errorf("has cosigned other entries than the log's first %d: %w", w.old, ErrDiverged)
		case status == http.StatusNotFound || status == http.StatusForbidden:
			return "", fmt.Errorf("does not know this log (HTTP %d): check its URL, and give it the key %s",
				status, cp.LogKey)
		default:
			return "", fmt.Errorf("answered HTTP %d: %s", status, text.Short(strings.TrimSpace(reply), 200))
		}
	}
	return "", fmt.Errorf("named another size %d times in a row", maxAttempts)
}

func (w *witness) post(ctx context.Context, request []byte) (status int, reply string, err error) {
	target := strings.TrimSuffix(w.pin.URL, "/") + "/add-checkpoint"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(request))
	if err != nil {
		return 0, "", fmt.Errorf("has a bad URL: %w", err)
	}
	resp, err := w.http.Do(req)
	if err != nil {
		return 0, "", away(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	if err != nil {
		return 0, "", away(err)
	}
	if len(body) > MaxReply {
		return 0, "", fmt.Errorf("sent a reply of more than %d bytes", MaxReply)
	}
	return resp.StatusCode, string(body), nil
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
