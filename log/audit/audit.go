// Package audit reads a whole log, and lists every run in it and all that is
// wrong with it. Call [Open], then [Auditor.Check] or [Auditor.Follow], and
// then [Auditor.Close].
//
// Nothing is taken from the log on trust: each entry is hashed into the tree
// that the pinned key signed, and that tree must extend every one seen before.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// Config says what to audit. Only Log and Trust are required.
type Config struct {
	// Log is an http or https URL, or a log's folder.
	Log   string
	Trust *trust.Policy
	// State is a folder that remembers each log's last checkpoint, what was read
	// from a URL, and evidence. A log's folder is always read in full, because
	// it may be another copy each time.
	State string
	// Full reads a URL from its first entry too.
	Full bool
	// Mirror is a folder that is kept as a verified copy of the log.
	Mirror string
	// Bundle, if set, is looked for in the log.
	Bundle *Bundle
	// Progress is told how many entries have been read, of how many.
	Progress func(done, total uint64)
}

// A Bundle is what an audit needs of a bundle that has been verified.
type Bundle struct {
	Run        record.RunID
	Checkpoint *trust.Checkpoint // its last
}

// An Auditor follows one log. It is not safe for concurrent use.
type Auditor struct {
	config Config
	source client.ReadFunc
	folder bool
	mirror *mirror

	// last is the newest checkpoint accepted. It covers all that is in ledger.
	last    *trust.Checkpoint
	ledger  *ledger.Ledger
	resumed uint64
}

// Open prepares an audit. It reads nothing from the log yet.
func Open(c Config) (*Auditor, error) {
	a := &Auditor{config: c, folder: !strings.Contains(c.Log, "://")}
	if a.folder {
		if info, err := os.Stat(c.Log); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder: give a log's folder, or its URL with http:// or https://",
				c.Log)
		}
		a.source = client.Folder(c.Log, c.Trust).Read
	} else {
		log, err := client.New(c.Log, c.Trust)
		if err != nil {
			return nil, err
		}
		a.source = log.Read
	}
	var err error
	if c.Mirror != "" {
		a.mirror, err = openMirror(c.Mirror)
	}
	return a, err
}

// Close saves what has been read, so that the next audit resumes from there.
func (a *Auditor) Close() error {
	err := a.saveLedger()
	if a.mirror != nil {
		err = errors.Join(err, a.mirror.Close())
	}
	return err
}

// A refusal is a fault that ends an audit.
type refusal struct{ Fault }

func (r *refusal) Error() string { return r.Detail }

// Check audits the log up to its current checkpoint. It reads only what is new
// since the call before. An error means that it could not check.
func (a *Auditor) Check(ctx context.Context) (*Report, error) {
	r := &Report{}
	err := a.check(ctx, r)
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case ok:
		r.Faults = append(r.Faults, refused.Fault)
	case errors.Is(err, client.ErrCorrupt):
		r.Faults = append(r.Faults, Fault{Kind: Corrupt, Detail: err.Error()})
	case err != nil:
		return nil, err
	}
	if err != nil {
		r.Refused = true
		r.Runs = nil
	}
	r.countRuns()
	r.countPlans()
	return r.conclude(), nil
}

func (a *Auditor) check(ctx context.Context, r *Report) error {
	cp, tree, err := a.advance(ctx, r)
	if err != nil {
		return err
	}
	if err := a.readNew(ctx, cp, tree); err != nil {
		return err
	}
	runs, faults := a.ledger.Results()
	slices.SortFunc(runs, func(x, y Run) int { return cmp.Compare(x.First, y.First) })
	slices.SortFunc(faults, func(x, y Fault) int { return cmp.Compare(x.Index, y.Index) })
	r.Resumed = a.resumed
	r.Runs = runs
	r.Faults = append(r.Faults, faults...)
	if a.config.Bundle != nil {
		return a.findBundle(ctx, r, cp, tree)
	}
	return nil
}

// checkpoint fetches the log's checkpoint, and describes it in r.
func (a *Auditor) checkpoint(ctx context.Context, r *Report) (*trust.Checkpoint, error) {
	signed, err := a.fetch(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: is this a log? A log has a file named checkpoint; "+
			"a home keeps its log in the folder log", err)
	}
	if err != nil {
		return nil, err
	}
	policy := a.config.Trust
	cp, err := policy.OpenAt(signed, time.Now())
	if err != nil {
		return nil, &refusal{Fault{Kind: BadCheckpoint, Detail: err.Error()}}
	}
	r.Origin = cp.Origin
	r.Size = cp.Size
	r.Root = cp.Root
	r.CosignedAt = policy.CosignedAt(cp)
	r.Independent = policy.Independent(cp)
	for _, s := range cp.Cosignatures {
		r.Witnesses = append(r.Witnesses, s.Name)
	}
	if !cp.Quorum {
		detail := "the checkpoint is not cosigned by " + policy.Describe() +
			", as the trust file requires, so others may be shown another tree"
		for _, s := range cp.Postdated {
			detail += fmt.Sprintf("; the cosignature of %s does not count, since %s is in the future here",
				s.Name, s.Time.Format(time.RFC3339))
		}
		r.Faults = append(r.Faults, Fault{Kind: NoQuorum, Detail: detail})
	}
	return cp, nil
}

func (a *Auditor) findBundle(ctx context.Context, r *Report, cp *trust.Checkpoint, tree *client.Tree) error {
	b := a.config.Bundle
	if b.Checkpoint.Origin == cp.Origin && b.Checkpoint.Size > cp.Size {
		detail := fmt.Sprintf("the bundle's checkpoint has %d entries, and the log only %d: "+
			"this copy is older than the bundle, or the log has shrunk", b.Checkpoint.Size, cp.Size)
		r.Faults = append(r.Faults, Fault{Kind: Behind, Detail: detail})
		return nil
	}
	if err := a.requireExtends(ctx, cp, tree, b.Checkpoint, "the bundle's checkpoint"); err != nil {
		return err
	}
	r.Attempt = r.place(b.Run)
	if r.Attempt == nil {
		const detail = "the log does not open the bundle's run"
		r.Faults = append(r.Faults, Fault{Kind: Missing, Run: b.Run, Detail: detail})
		return nil
	}
	r.setApartOthersFaults(r.Attempt.Run.Recorder)
	return nil
}
