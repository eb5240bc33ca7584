package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
)

// ExportOptions choose what a bundle discloses. The zero value discloses all
// but the hidden fields.
type ExportOptions struct {
	// Keep, if set, says which content stays; the rest is withheld. It sees the
	// hops in order. The run's setting, its reviewer and the name of its rules always stay.
	Keep func(hop *record.Hop, name string) bool
	// Disclose adds hidden fields.
	Disclose []Field
	// Since is a reviewer's saved checkpoint, to which the bundle gets a proof.
	Since []byte
	// Blob, if set, opens the run's blobs in place of its folder.
	Blob func(commitment record.Hash) (io.ReadCloser, error)
}

// A Field is one piece of content in a run.
type Field struct {
	Seq  uint64
	Name string
}

// Export writes the bundle of a run that has ended, against the log's latest checkpoint.
func (r *Recorder) Export(ctx context.Context, id record.RunID, out io.Writer, options ExportOptions) error {
	dir := r.Home.RunDir(id)
	summary, size, err := r.shippedRun(ctx, id)
	if err != nil {
		return err
	}
	var since *trust.Checkpoint
	if options.Since != nil {
		since, err = r.Trust.Open(options.Since)
		if err != nil {
			return fmt.Errorf("the saved checkpoint: %w", err)
		}
		size = max(size, since.Size)
	}
	last, err := r.await(ctx, size)
	if err != nil {
		return err
	}
	if origin, err := journal.OriginOf(dir); err != nil {
		return err
	} else if origin != last.Origin {
		return fmt.Errorf("run %s is in the log %s, not in %s: name its log with --log", id, origin, last.Origin)
	}
	tree := r.Log.Tree(last)
	source := bundle.Source{Checkpoint: last, Tree: tree, Blob: options.Blob}
	if source.Blob == nil {
		source.Blob = func(hash record.Hash) (io.ReadCloser, error) { return journal.OpenBlob(dir, hash) }
	}
	if since != nil {
		if err := tree.Extends(ctx, since.Size, since.Root); err != nil {
			return fmt.Errorf("the saved checkpoint is not in this log's history: %w", err)
		}
		source.Anchor = &bundle.Anchor{Checkpoint: since.Signed}
		source.Anchor.Proof, err = tree.ConsistencyProof(ctx, since.Size)
		if err != nil {
			return err
		}
	}
	source.Hops = func(visit func(*record.Hop) error) error {
		return options.read(dir, summary.Hops, func(hop *record.Hop) error {
			// The last leaf vouches for the chain, so a restored log cannot yield a bad bundle unnoticed.
			if hop.Leaf.Seq+1 == summary.Hops {
				if logged, err := tree.LeafHash(ctx, hop.Index); err != nil {
					return err
				} else if logged != record.LeafHash(hop.RawLeaf) {
					return errors.New("the log no longer holds this run: was it restored from an older backup?")
				}
			}
			return visit(hop)
		})
	}
	return bundle.Export(ctx, out, source)
}

// shippedRun returns an ended run that is wholly in the log, and the least
// size of a tree that holds it.
func (r *Recorder) shippedRun(ctx context.Context, id record.RunID) (Summary, uint64, error) {
	dir := r.Home.RunDir(id)
	summary, err := Summarize(r.Home, id)
	if err != nil {
		return summary, 0, fmt.Errorf("run %s: %w", id, err)
	}
	shipped, size := journal.Shipped(dir)
	if record.Ended(summary.State) && shipped >= summary.Hops {
		return summary, size, nil
	}
	if !record.Ended(summary.State) && journal.Live(dir) {
		return summary, 0, &StateError{"export", summary.State}
	}
	if r.readOnly() {
		return summary, 0, fmt.Errorf("run %s is not yet ended and wholly in its log: name that log's server", id)
	}
	err = r.recoverRun(ctx, id)
	if errors.Is(err, ErrCopied) {
		err = fmt.Errorf("%w. Only if the original is gone for good: hoplog abandon %s --original-gone", err, id)
	}
	if err != nil {
		return summary, 0, err
	}
	summary, err = Summarize(r.Home, id)
	if err == nil && !record.Ended(summary.State) {
		err = &StateError{"export", summary.State}
	}
	_, size = journal.Shipped(dir)
	return summary, size, err
}

// await returns a checkpoint of at least this size, with its quorum.
func (r *Recorder) await(ctx context.Context, size uint64) (*trust.Checkpoint, error) {
	ctx, cancel := r.withWait(ctx)
	defer cancel()
	return r.Log.Await(ctx, size-1)
}

// read visits the first count hops, with the openings that the options choose.
// A release that comes meanwhile is left for the next export.
func (o *ExportOptions) read(dir string, count uint64, visit func(*record.Hop) error) error {
	done := errors.New("done")
	undisclosed := slices.Clone(o.Disclose)
	err := journal.ReadShipped(dir, func(hop *record.Hop) (err error) {
		shown := *hop
		if o.Keep != nil {
			// Keep decides on the whole hop, whatever it has withheld so far.
			shown.Openings = slices.Clone(hop.Openings)
		}
		for i, c := range hop.Body.Content {
			if field := (Field{hop.Leaf.Seq, c.Name}); c.Hidden() && slices.Contains(o.Disclose, field) {
				undisclosed = slices.DeleteFunc(undisclosed, func(f Field) bool { return f == field })
				shown.Openings[i], err = journal.Reveal(dir, c.Hash)
				if errors.Is(err, fs.ErrNotExist) {
					return fmt.Errorf("the field %d/%s was shredded", field.Seq, field.Name)
				} else if err != nil {
					return err
				}
			} else if o.Keep != nil && !o.Keep(hop, c.Name) && !structural(hop, c.Name) {
				shown.Openings[i] = record.Opening{}
			}
		}
		err = visit(&shown)
		if err == nil && hop.Leaf.Seq+1 == count {
			return done
		}
		return err
	})
	switch {
	case err == nil:
		return fmt.Errorf("the log already holds %d hops of this run, and the journal fewer: %w",
			count, journal.ErrBehindLog)
	case err != done:
		return err
	case len(undisclosed) > 0:
		return fmt.Errorf("hop %d has no hidden field %q", undisclosed[0].Seq, undisclosed[0].Name)
	}
	return nil
}

func structural(hop *record.Hop, name string) bool {
	return hop.Body.Kind == record.KindOpen && (name == record.ContentSetting || name == record.ContentReviewer) ||
		hop.Body.Kind == record.KindFreeze && name == record.ContentRules
}
