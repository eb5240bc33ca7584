package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"time"

	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/sync/errgroup"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/trust"
)

// maxBusy is how often one file is asked for from a log that answers 429.
const maxBusy = 30

func (a *Auditor) fetch(ctx context.Context, path string) ([]byte, error) {
	for tries := 1; ; tries++ {
		data, err := a.source(ctx, path)
		busy, ok := errors.AsType[*client.BusyError](err)
		if !ok || tries == maxBusy {
			return data, err
		}
		select {
		case <-time.After(busy.RetryAfter):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// missing turns the absence of a file that the checkpoint implies into a fault.
func missing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &refusal{Fault{Kind: Missing, Detail: err.Error()}}
	}
	return err
}

// readNew brings the ledger and the mirror up to cp.
func (a *Auditor) readNew(ctx context.Context, cp *trust.Checkpoint, tree *client.Tree) error {
	begin := a.ledger.Size
	if a.mirror != nil {
		// The mirror's last bundle of entries is written again whole.
		begin = min(begin, a.mirror.Size()/layout.TileWidth*layout.TileWidth)
	}
	index := begin
	err := a.scan(ctx, tree, begin, cp.Size, a.mirror != nil, func(e *ledger.Entry) {
		if index == a.ledger.Size {
			a.ledger.Add(e)
		}
		index++
		if a.config.Progress != nil && (index%(16*layout.TileWidth) == 0 || index == cp.Size) {
			a.config.Progress(index, cp.Size)
		}
	})
	if err == nil {
		err = a.ledger.Settle(func(begin, end uint64, visit func(*ledger.Entry)) error {
			return a.scan(ctx, tree, begin, end, false, visit)
		})
	}
	if err == nil && a.mirror != nil {
		err = a.mirror.Commit(ctx, cp, tree)
	}
	if err == nil && a.folder && begin == 0 {
		err = a.checkOldPartials(ctx, cp.Size)
	}
	return err
}

// scan authenticates and parses bundles of entries on every core, and hands
// the entries to visit in order.
func (a *Auditor) scan(
	ctx context.Context, tree *client.Tree, begin, end uint64, mirrored bool, visit func(*ledger.Entry),
) error {
	// Each worker takes every n-th bundle, so reading their channels in turn
	// restores the order. At least eight hide the round trips to a URL.
	workers := make([]chan []ledger.Entry, min(max(runtime.GOMAXPROCS(0), 8), 32))
	spare := make(chan []ledger.Entry, 4*len(workers))
	first, step := begin/layout.TileWidth, uint64(len(workers))
	group, ctx := errgroup.WithContext(ctx)
	for i := range workers {
		workers[i] = make(chan []ledger.Entry, 2)
		group.Go(func() error {
			defer close(workers[i])
			for bundle := first + uint64(i); bundle*layout.TileWidth < end; bundle += step {
				var entries []ledger.Entry
				select {
				case entries = <-spare:
				default:
				}
				from, to := max(begin, bundle*layout.TileWidth), min(end, (bundle+1)*layout.TileWidth)
				entries, err := a.readBundle(ctx, tree, from, to, mirrored, entries[:0])
				if err != nil {
					return err
				}
				select {
				case workers[i] <- entries:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	}
	for turn := uint64(0); ; turn++ {
		entries, ok := <-workers[turn%step]
		if !ok {
			return group.Wait()
		}
		for i := range entries {
			visit(&entries[i])
		}
		select {
		case spare <- entries:
		default:
		}
	}
}

func (a *Auditor) readBundle(
	ctx context.Context, tree *client.Tree, begin, end uint64, mirrored bool, entries []ledger.Entry,
) ([]ledger.Entry, error) {
	mirrored = mirrored && end > a.mirror.Size()
	var leaves [][]byte
	err := tree.Entries(ctx, begin, end, func(index uint64, leaf []byte) error {
		e, err := a.ledger.Parse(index, leaf)
		entries = append(entries, e)
		if mirrored {
			leaves = append(leaves, leaf)
		}
		return err
	})
	if err != nil || !mirrored {
		return entries, missing(err)
	}
	if err := a.mirror.Put(begin/layout.TileWidth, leaves); err != nil {
		return nil, fmt.Errorf("writing the mirror: %w", err)
	}
	return entries, nil
}
