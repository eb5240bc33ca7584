package server

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/transparency-dev/tessera"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"example.com/hoplog/log/record"
)

const (
	// MaxBody is the size of the largest batch.
	MaxBody = record.BatchHeaderSize + record.MaxBatch*(2+record.MaxLeafSize)
	// maxWaiting bounds the bytes of the batches that are being read or wait
	// for the storage. Tessera's POSIX driver has no such bound.
	maxWaiting = 32 << 20
)

// A refusal is an HTTP status and its reason.
type refusal struct {
	status     int
	reason     string
	retryAfter time.Duration
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, reason: fmt.Sprintf(format, args...)}
}

func (r *refusal) send(w http.ResponseWriter) {
	if r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", fmt.Sprint(int64(r.retryAfter/time.Second)+1))
	}
	http.Error(w, r.reason, r.status)
}

// admission decides which batches enter the log.
type admission struct {
	origin    string
	recorders *recorders
	waiting   *semaphore.Weighted
	leafRate  int
	limiters  sync.Map // of registered recorders only: record.KeyID to *rate.Limiter
}

func newAdmission(cfg Config, origin string) (*admission, error) {
	recorders, err := newRecorders(cfg.Recorders, cfg.RecordersFile)
	return &admission{
		origin: origin, recorders: recorders, waiting: semaphore.NewWeighted(maxWaiting), leafRate: cfg.LeafRate,
	}, err
}

// admit reads a batch, and calls commit with its entries if all is in order.
func (a *admission) admit(body io.Reader, commit func([]*tessera.Entry) *refusal) *refusal {
	header, vkey, refused := a.authenticate(body)
	if refused != nil {
		return refused
	}
	if !a.waiting.TryAcquire(int64(header.Size)) {
		return refuse(http.StatusTooManyRequests, "its limit of %d MiB of waiting batches is reached", maxWaiting>>20)
	}
	defer a.waiting.Release(int64(header.Size))
	if refused := a.spend(header); refused != nil {
		return refused
	}
	// One byte more shows a body that goes on.
	payload := make([]byte, header.Size+1)
	if n, _ := io.ReadFull(body, payload); n < header.Size {
		return refuse(http.StatusRequestTimeout, "the batch broke off after %d of %d bytes", n, header.Size)
	} else if n > header.Size {
		return refuse(http.StatusBadRequest, "the batch is longer than its header says")
	}
	leaves, err := header.Leaves(payload[:header.Size])
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	entries := make([]*tessera.Entry, len(leaves))
	for i, leaf := range leaves {
		if err := a.checkLeaf(leaf, header.Recorder, vkey); err != nil {
			return refuse(http.StatusBadRequest, "leaf %d of the batch: %v", i, err)
		}
		entries[i] = tessera.NewEntry(leaf)
	}
	return commit(entries)
}

func (a *admission) authenticate(body io.Reader) (*record.BatchHeader, string, *refusal) {
	var start [record.BatchHeaderSize]byte
	if _, err := io.ReadFull(body, start[:]); err != nil {
		return nil, "", refuse(http.StatusBadRequest, "this is not a signed batch")
	}
	header, err := record.ParseBatchHeader(start)
	if err != nil {
		return nil, "", refuse(http.StatusBadRequest, "%v", err)
	}
	keys, err := a.recorders.current()
	if err != nil {
		// The edit that broke the file may have been meant to revoke this very key.
		return nil, "", refuse(http.StatusServiceUnavailable, "it admits nobody until its recorders file is mended")
	}
	vkey, ok := keys[header.Recorder]
	if !ok {
		return nil, "", refuse(http.StatusForbidden, "this recorder is not registered, or was revoked: "+
			"its operator adds the recorder's public key with hoplog log recorders add")
	}
	if err := header.Verify(vkey, a.origin); err != nil {
		return nil, "", refuse(http.StatusForbidden, "the batch is not signed by its recorder for the log %s", a.origin)
	}
	return header, vkey, nil
}

// spend takes a batch out of its recorder's allowance.
func (a *admission) spend(header *record.BatchHeader) *refusal {
	if a.leafRate <= 0 {
		return nil
	}
	fresh := rate.NewLimiter(rate.Limit(a.leafRate), max(a.leafRate, record.MaxBatch))
	limiter, _ := a.limiters.LoadOrStore(header.Recorder, fresh)
	now := time.Now()
	reservation := limiter.(*rate.Limiter).ReserveN(now, header.Count)
	wait := reservation.DelayFrom(now)
	if wait == 0 {
		return nil
	}
	reservation.CancelAt(now)
	refused := refuse(http.StatusTooManyRequests, "a recorder may send %d leaves a second", a.leafRate)
	refused.retryAfter = wait
	return refused
}

// checkLeaf checks what needs no memory of the run. The chain is for auditors and verifiers.
func (a *admission) checkLeaf(data []byte, sender record.KeyID, vkey string) error {
	leaf, err := record.ParseLeaf(data)
	switch {
	case err != nil:
		return err
	case leaf.Recorder != sender:
		return fmt.Errorf("it names the recorder %s, but was sent by %s", leaf.Recorder, sender)
	case leaf.Class == record.ClassHop:
		return nil
	case leaf.Class == record.ClassRelease:
		vkey = leaf.Key
	}
	return leaf.Verify(vkey, a.origin)
}
