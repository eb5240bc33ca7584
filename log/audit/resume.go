package audit

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

const savedVersion = 3

// saved is a ledger, with a tree that holds all the entries it was made from.
type saved struct {
	Version int            `json:"version"`
	Size    uint64         `json:"size"`
	Root    record.Hash    `json:"root"`
	Ledger  *ledger.Ledger `json:"ledger"`
}

// loadLedger returns what an earlier audit read of this very tree. The file
// only saves time, so if it is of no use the log is read again.
func (a *Auditor) loadLedger(ctx context.Context, cp *trust.Checkpoint, tree *client.Tree) *ledger.Ledger {
	fresh := ledger.New(cp.Origin)
	if a.folder || a.config.Full || a.config.State == "" {
		return fresh
	}
	file, err := os.Open(a.statePath(cp.LogKey, ".runs"))
	if err != nil {
		return fresh
	}
	defer file.Close()
	var s saved
	if json.UnmarshalRead(file, &s) != nil || s.Version != savedVersion || s.Ledger == nil ||
		s.Ledger.Size > s.Size || slices.Contains(s.Ledger.Chains, nil) || tree.Extends(ctx, s.Size, s.Root) != nil {
		return fresh
	}
	return s.Ledger.Reindex()
}

func (a *Auditor) saveLedger() error {
	if a.folder || a.config.State == "" || a.ledger == nil || a.resumed > 0 && a.ledger.Size == a.resumed {
		return nil
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		w.CloseWithError(json.MarshalWrite(w, saved{savedVersion, a.last.Size, a.last.Root, a.ledger}))
	}()
	if err := atomic.WriteFile(a.statePath(a.last.LogKey, ".runs"), r); err != nil {
		return fmt.Errorf("saving the audit's progress: %w", err)
	}
	return nil
}
