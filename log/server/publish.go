package server

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"time"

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
	// vainRound is the least time after a round that failed, or left entries
	// unpublished. It keeps those who wait from hammering the witnesses.
	vainRound = 100 * time.Millisecond
)

// A publisher works in rounds: it signs the storage's head, gathers the quorum,
// and stores the checkpoint. A round starts as soon as somebody waits for one.
type publisher struct {
	storage Storage
	key     *record.Key
	policy  *trust.Policy
	panel   *cosign.Panel
	logger  *slog.Logger
	demand  chan struct{}

	refresh   time.Duration
	refreshAt time.Time // used by run alone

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
}

func (v view) covers(index uint64) bool { return v.published.Quorum && index < v.published.Size }

func newPublisher(
	cfg Config, storage Storage, panel *cosign.Panel, published *trust.Checkpoint, logger *slog.Logger,
) *publisher {
	return &publisher{
		storage: storage, key: cfg.Key, policy: cfg.Trust, panel: panel, logger: logger, refresh: cfg.Refresh,
		demand: make(chan struct{}, 1),
		state:  view{published: published, seenAt: time.Now(), next: published.Size, changed: make(chan struct{})},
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
		p.update(func(v *view) { v.begun++ })
		vain, err := p.round(ctx)
		if ctx.Err() != nil {
			return
		}
		p.endRound(err)
		if vain || err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(vainRound):
			}
		}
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
		v.ended, v.problem, v.changed = v.begun, err, make(chan struct{})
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

// round publishes if there is a reason to. It is in vain if entries have an index but are in no tile yet.
func (p *publisher) round(ctx context.Context) (vain bool, err error) {
	t, err := p.begin(ctx)
	if err != nil {
		return false, err
	}
	defer t.unlock()
	p.update(func(v *view) { v.next = t.head.Next })
	vain = t.head.Next > t.head.Size
	stale := p.refresh > 0 && len(p.policy.Witnesses) > 0 && time.Now().After(p.refreshAt)
	if t.head.Size == t.published.Size && t.published.Quorum && t.published.LogKey == p.key.VKey() && !stale {
		return vain, nil
	}
	signed, err := p.witnessed(ctx, t)
	if err != nil {
		return vain, err
	}
	if err := p.store(ctx, signed); err != nil {
		return vain, err
	}
	p.refreshAt = time.Now().Add(p.refresh)
	return vain, nil
}

// witnessed signs the head and has it cosigned. Short of the quorum, it returns what it has with an error.
func (p *publisher) witnessed(ctx context.Context, t turn) ([]byte, error) {
	signed, err := sign(p.key, t.head)
	if err != nil {
		return nil, err
	}
	cp := &trust.Checkpoint{Size: t.head.Size, Root: t.head.Root, Signed: signed, LogKey: p.key.VKey()}
	return p.panel.Gather(ctx, cp, t.published, t.tree)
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

// flush publishes the first size entries, unless that has just been tried in vain.
func (p *publisher) flush(ctx context.Context, size uint64) {
	if size > 0 && p.view().problem == nil {
		p.await(ctx, size-1)
	}
}
