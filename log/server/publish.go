package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server/internal/cosign"
	"example.com/hoplog/log/trust"
)

const (
	// idleRound is the time between rounds when nobody waits.
	idleRound = time.Second
	// retryPause is the least time after a round that failed, or left entries
	// unpublished. It keeps those who wait from flooding the witnesses.
	retryPause = 100 * time.Millisecond
	// pausesPath holds the witnesses' pauses, so that all processes on one storage keep them.
	pausesPath = ".state/pauses"
)

// A publisher works in rounds: it signs the storage's head, gathers the quorum,
// and stores the checkpoint. A round starts as soon as somebody waits for one.
type publisher struct {
	storage Storage
	key     record.Signer
	policy  *trust.Policy
	panel   *cosign.Panel
	logger  *slog.Logger
	refresh time.Duration
	demand  chan struct{}

	mu    sync.Mutex
	state view
}

// A view is what a publisher knows at one moment.
type view struct {
	published *trust.Checkpoint
	seenAt    time.Time     // when this server first saw published
	next      uint64        // entries that had an index in the last round
	problem   error         // why the last round failed
	begun     uint64        // rounds
	ended     uint64        // rounds
	changed   chan struct{} // closed when a later view has ended another round

	cosignedAt time.Time // when this server last got the quorum
	probedAt   time.Time // when somebody last asked whether the quorum answers
}

func (v view) covers(index uint64) bool { return v.published.Quorum && index < v.published.Size }

func newPublisher(cfg Config, published *trust.Checkpoint) *publisher {
	return &publisher{
		storage: cfg.Storage,
		key:     cfg.Key,
		policy:  cfg.Trust,
		panel:   cosign.New(cfg.Trust, cmp.Or(cfg.HTTPClient, http.DefaultClient), cfg.WitnessInterval),
		logger:  cfg.Logger,
		refresh: cfg.Refresh,
		demand:  make(chan struct{}, 1),
		state:   view{published: published, seenAt: time.Now(), next: published.Size, changed: make(chan struct{})},
	}
}

func (p *publisher) view() view {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

func (p *publisher) update(change func(*view)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.state)
}

func (p *publisher) kick() {
	select {
	case p.demand <- struct{}{}:
	default:
	}
}

func (p *publisher) run(ctx context.Context) {
	if p.refresh > 0 {
		p.kick()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.demand:
		case <-time.After(idleRound):
		}
		sleep(ctx, p.panel.Delay())
		p.update(func(v *view) { v.begun++ })
		behind, err := p.round(ctx)
		if ctx.Err() != nil {
			return
		}
		p.endRound(err)
		if behind || err != nil {
			sleep(ctx, retryPause)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (p *publisher) endRound(err error) {
	p.update(func(v *view) {
		switch {
		case err != nil && (v.problem == nil || v.problem.Error() != err.Error()):
			p.logger.Warn("cannot publish", "reason", err)
		case err == nil && v.problem != nil:
			p.logger.Info("publishing again", "size", v.published.Size)
		}
		close(v.changed)
		v.changed = make(chan struct{})
		v.ended = v.begun
		v.problem = err
	})
}

// A turn is the right to publish, and the storage as it was found.
type turn struct {
	unlock    func()
	published *trust.Checkpoint
	head      storage.Head // extends published
	tree      *client.Tree
}

func (p *publisher) begin(ctx context.Context) (t turn, err error) {
	t.unlock, err = p.storage.Lock(ctx)
	if err != nil {
		return t, storageFailure(err)
	}
	t.published, err = p.reload(ctx)
	if err != nil {
		t.unlock()
		return t, err
	}
	t.head, t.tree, err = grown(ctx, p.storage, t.published)
	if err != nil {
		t.unlock()
		return t, storageFailure(err)
	}
	return t, nil
}

// round publishes if there is a reason to. The storage is behind if entries
// have an index but are in no tile yet.
func (p *publisher) round(ctx context.Context) (behind bool, err error) {
	t, err := p.begin(ctx)
	if err != nil {
		return false, err
	}
	defer t.unlock()
	p.update(func(v *view) { v.next = t.head.Next })
	behind = t.head.Next > t.head.Size
	current := t.head.Size == t.published.Size && t.published.Quorum && t.published.LogKey == p.key.VKey()
	if current && !p.stale() {
		return behind, p.addLate(ctx, t)
	}
	signed, err := p.witnessed(ctx, t)
	if err != nil {
		return behind, err
	}
	if err := p.store(ctx, signed); err != nil {
		return behind, err
	}
	p.update(func(v *view) { v.cosignedAt = time.Now() })
	return behind, nil
}

// stale reports whether the published checkpoint is due to be cosigned again.
func (p *publisher) stale() bool {
	if len(p.policy.Witnesses) == 0 || !p.panel.Online() {
		return false
	}
	v := p.view()
	return v.probedAt.After(v.cosignedAt) || p.refresh > 0 && time.Since(v.cosignedAt) > p.refresh
}

// addLate adds to the published checkpoint the cosignatures that came after it was stored.
func (p *publisher) addLate(ctx context.Context, t turn) error {
	if len(t.published.Cosignatures) == len(p.policy.Witnesses) {
		return nil
	}
	p.loadPauses(ctx)
	lines := p.panel.Late(withoutCosignatures(t.published), t.published, t.tree)
	if lines == "" {
		return nil
	}
	return p.store(ctx, append(slices.Clone(t.published.Signed), lines...))
}

// withoutCosignatures returns cp with only its first signature line, which is the log's.
func withoutCosignatures(cp *trust.Checkpoint) *trust.Checkpoint {
	body, signatures, _ := bytes.Cut(cp.Signed, []byte("\n\n"))
	first, _, _ := bytes.Cut(signatures, []byte("\n"))
	signed := fmt.Appendf(nil, "%s\n\n%s\n", body, first)
	return &trust.Checkpoint{Size: cp.Size, Root: cp.Root, Signed: signed, LogKey: cp.LogKey}
}

// witnessed signs the head and has it cosigned. Short of the quorum, it returns what it has with an error.
func (p *publisher) witnessed(ctx context.Context, t turn) ([]byte, error) {
	signed, err := sign(p.key, t.head)
	if err != nil || len(p.policy.Witnesses) == 0 {
		return signed, err
	}
	stored := p.loadPauses(ctx)
	defer p.savePauses(ctx, stored)
	cp := &trust.Checkpoint{Size: t.head.Size, Root: t.head.Root, Signed: signed, LogKey: p.key.VKey()}
	return p.panel.Gather(ctx, cp, t.published, t.tree)
}

// loadPauses and savePauses ignore errors: at worst, a witness is asked too early.
func (p *publisher) loadPauses(ctx context.Context) (stored []byte) {
	stored, _ = p.storage.Read(ctx, pausesPath)
	var pauses map[string]cosign.Pause
	if json.Unmarshal(stored, &pauses) == nil {
		p.panel.Observe(pauses)
	}
	return stored
}

func (p *publisher) savePauses(ctx context.Context, stored []byte) {
	pauses := p.panel.Pauses()
	data, err := json.Marshal(pauses, json.Deterministic(true))
	if err == nil && len(pauses) > 0 && !bytes.Equal(data, stored) {
		p.storage.Write(ctx, pausesPath, data)
	}
}

// store publishes a checkpoint. The caller has the turn.
func (p *publisher) store(ctx context.Context, signed []byte) error {
	cp, err := p.policy.Open(signed)
	if err != nil {
		return err
	}
	if err := p.storage.Write(ctx, layout.CheckpointPath, signed); err != nil {
		return storageFailure(err)
	}
	p.adopt(cp)
	p.panel.Published(cp)
	return nil
}

// reload returns the published checkpoint, which another server may have replaced.
func (p *publisher) reload(ctx context.Context) (*trust.Checkpoint, error) {
	known := p.view().published
	signed, err := p.storage.Read(ctx, layout.CheckpointPath)
	if err != nil {
		return nil, storageFailure(damaged(err))
	}
	if bytes.Equal(signed, known.Signed) {
		return known, nil
	}
	cp, err := openStored(p.policy, signed)
	if err != nil {
		return nil, storageFailure(err)
	}
	return p.adopt(cp), nil
}

// adopt returns the larger of cp and the known checkpoint. Keeping that one
// stops a running server from signing a storage that was rolled back under it.
func (p *publisher) adopt(cp *trust.Checkpoint) *trust.Checkpoint {
	p.update(func(v *view) {
		old := v.published
		if cp.Origin == old.Origin && (cp.Size > old.Size || cp.Root == old.Root) {
			v.published, v.seenAt = cp, time.Now()
		}
		cp = v.published
	})
	return cp
}

// await returns a view that covers index or, failing that, one of a whole
// round that began after the call and either failed or did not find the entry.
func (p *publisher) await(ctx context.Context, index uint64) (view, error) {
	v := p.view()
	for arrived := v.begun; !v.covers(index); v = p.view() {
		if v.ended > arrived && (v.problem != nil || index >= v.next) {
			break
		}
		p.kick()
		select {
		case <-v.changed:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
	return v, nil
}

// probe finds out whether the log can publish now. It returns the view of a round
// that began after the call, or of one that got the witnesses' answers just before it.
func (p *publisher) probe(ctx context.Context) (view, error) {
	v := p.view()
	witnessed := p.policy.NeedsWitnesses() && p.panel.Online()
	if v.problem == nil && v.published.Quorum && witnessed && time.Since(v.cosignedAt) < retryPause {
		return v, nil
	}
	if witnessed {
		p.update(func(v *view) { v.probedAt = time.Now() })
	}
	for arrived := v.begun; v.ended <= arrived; v = p.view() {
		p.kick()
		select {
		case <-v.changed:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
	return v, nil
}

// flush publishes the first size entries, unless the last round failed.
func (p *publisher) flush(ctx context.Context, size uint64) {
	if size > 0 && p.view().problem == nil {
		p.await(ctx, size-1)
	}
}
