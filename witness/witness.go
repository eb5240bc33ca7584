// Package witness cosigns a log's checkpoints, each only if it extends the one
// before. Call [Create] once, and then [Open]. Serve the result as an [http.Handler] that speaks C2SP
// tlog-witness, or hand requests to [Witness.AddCheckpoint] directly.
//
// For each log it keeps the last checkpoint that it cosigned. That is on disk
// before the cosignature is released, and is replaced under one lock with the
// check against it. So two checkpoints that it has cosigned never conflict.
package witness

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
)

// Config says who a witness is and whom it serves.
type Config struct {
	// Keys each cosign every checkpoint.
	Keys []*Key
	// Logs are verifier keys. A key's name is its log's origin, unless it is
	// written ORIGIN=VKEY. Keys of one origin share one history, which is how
	// a log changes its key. [Witness.Discover] adds more logs.
	Logs []string
	// Dir holds the state that [Create] made. It is locked until Close.
	Dir    string
	Logger *slog.Logger // may be nil
}

// A Witness is safe for concurrent use.
type Witness struct {
	signers []note.Signer
	own     []note.Verifier
	store   *store
	logger  *slog.Logger
	mux     *http.ServeMux

	mu   sync.RWMutex
	logs map[string]*watchedLog // by the hash of the origin; none is ever removed or replaced

	discovering sync.Mutex
	discovered  []listedLog // as stored

	// afterCheck lets a test stop a request between its check and its write.
	afterCheck func()
}

type watchedLog struct {
	origin, id string
	vkeys      []string
	keys       []note.Verifier

	mu       sync.Mutex
	latest   tree      // size 0 until the first cosignature
	cosigned []byte    // latest, with the log's signatures and ours; nil until then
	at       time.Time // when it was stored
	failure  error     // of the last signature or write
	refused  uint64    // signed checkpoints that did not extend latest
	kept     bool      // whether a refusal has been kept since latest changed
}

// A Refusal is why a checkpoint was not cosigned.
type Refusal struct {
	Status int // the status code that tlog-witness gives it
	Reason string
	Size   uint64 // with [http.StatusConflict]: the size last cosigned
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Reason: fmt.Sprintf(format, args...)}
}

// AddCheckpoint takes the body of an add-checkpoint request and returns the
// cosignature lines. The error is a [*Refusal] unless the witness itself failed.
func (w *Witness) AddCheckpoint(body []byte) ([]byte, error) {
	if len(body) > MaxRequestSize {
		return nil, refuse(http.StatusRequestEntityTooLarge, "a request has at most %d bytes", MaxRequestSize)
	}
	r, err := parseRequest(body)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	l := w.log(originID(r.origin))
	if l == nil {
		return nil, refuse(http.StatusNotFound, "this witness does not serve the log %.200q", r.origin)
	}
	n, err := l.authenticate(r.signed)
	if err != nil {
		return nil, err
	}
	if r.oldSize > r.size {
		return nil, refuse(http.StatusBadRequest, "the old size %d is above the checkpoint's size %d",
			r.oldSize, r.size)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if refusal := l.latest.extendedBy(r); refusal != nil {
		if refusal.Status == http.StatusUnprocessableEntity {
			w.keepRefused(l, r, body, refusal)
		}
		return nil, refusal
	}
	if w.afterCheck != nil {
		w.afterCheck()
	}
	return w.cosign(l, r.tree, n)
}

// authenticate returns the note with only the log's verified signatures.
func (l *watchedLog) authenticate(signed []byte) (*note.Note, error) {
	n, err := note.Open(signed, note.VerifierList(l.keys...))
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return nil, refuse(http.StatusForbidden,
			"no key that this witness holds for %q signed the checkpoint", l.origin)
	}
	if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return nil, refuse(http.StatusForbidden, "the checkpoint's signature by %q does not verify", l.origin)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the checkpoint is not a signed note: %v", err)
	}
	if !allVerify(signed, n) {
		return nil, refuse(http.StatusForbidden,
			"the checkpoint has two different signatures by one key of %q", l.origin)
	}
	n.UnverifiedSigs = nil
	return n, nil
}

// extendedBy applies tlog-witness's rules of consistency, in their order.
func (t tree) extendedBy(r *request) *Refusal {
	const unprocessable = http.StatusUnprocessableEntity
	switch {
	case r.oldSize != t.size:
		reason := fmt.Sprintf("the request starts from size %d, but this witness last cosigned size %d",
			r.oldSize, t.size)
		return &Refusal{Status: http.StatusConflict, Reason: reason, Size: t.size}
	case r.size == 0 && r.root != sha256.Sum256(nil):
		return refuse(unprocessable, "a checkpoint of size 0 must have the root of the empty tree")
	case t.size == 0 && len(r.proof) > 0:
		return refuse(unprocessable, "a request from size 0 must have no proof")
	case t.size == 0:
		return nil
	case r.size == t.size && r.root != t.root:
		return refuse(unprocessable, "the log has forked: this witness cosigned another root at size %d", t.size)
	case proof.VerifyConsistency(rfc6962.DefaultHasher, t.size, r.size, r.proof, t.root[:], r.root[:]) != nil:
		return refuse(unprocessable, "the proof does not show that size %d extends the tree cosigned at size %d",
			r.size, t.size)
	}
	return nil
}

func (w *Witness) cosign(l *watchedLog, next tree, n *note.Note) ([]byte, error) {
	cosigned, err := note.Sign(n, w.signers...)
	if err != nil {
		l.failure = err
		w.logger.Error("cannot sign", "origin", l.origin, "error", err)
		return nil, err
	}
	// A write that fails may still have reached the disk. Holding to next in
	// either case keeps memory from ever being behind the disk.
	if next != l.latest {
		l.latest, l.kept = next, false
	}
	l.failure = w.store.save(l.id, cosigned)
	if l.failure != nil {
		w.logger.Error("cannot store a checkpoint, so it is not cosigned", "origin", l.origin, "error", l.failure)
		return nil, fmt.Errorf("the checkpoint could not be stored, so it is not cosigned: %w", l.failure)
	}
	if l.cosigned == nil {
		w.logger.Info("cosigned this log for the first time", "origin", l.origin, "size", next.size)
	}
	l.cosigned, l.at = cosigned, time.Now()
	lines := slices.Collect(bytes.Lines(cosigned))
	return bytes.Join(lines[len(lines)-len(w.signers):], nil), nil
}

// keepRefused stores a signed checkpoint that may show a fork. Anyone can send
// a genuine checkpoint with a bad proof, so only two roots at one size are
// proof, and no later request may push that out.
func (w *Witness) keepRefused(l *watchedLog, r *request, body []byte, refusal *Refusal) {
	l.refused++
	forked := r.size == l.latest.size && r.root != l.latest.root
	if l.kept && !forked {
		return
	}
	l.kept = true
	path, err := w.store.keep(l.id, forked, l.cosigned, body)
	w.logger.Warn("refused a signed checkpoint", "origin", l.origin, "reason", refusal.Reason,
		"evidence", cmp.Or(path, fmt.Sprint(err)))
}
