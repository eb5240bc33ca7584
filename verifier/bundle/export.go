package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// A Tree gives the hashes of a log at one checkpoint.
type Tree interface {
	// Range returns the compact range of the entries from begin up to end.
	Range(ctx context.Context, begin, end uint64) ([][]byte, error)
	InclusionProof(ctx context.Context, index uint64) ([][]byte, error)
	ConsistencyProof(ctx context.Context, oldSize uint64) ([][]byte, error)
}

// A Source is an ended run, and a log that holds all of it.
type Source struct {
	// Hops visits the run's hops in order, each with its Index.
	Hops       func(visit func(*record.Hop) error) error
	Blob       func(commitment record.Hash) (io.ReadCloser, error)
	Checkpoint *trust.Checkpoint
	Tree       Tree // at Checkpoint
	Anchor     *Anchor
	Format1    bool // see [Writer]
}

// Export writes a run's bundle, in one pass over its hops.
func Export(ctx context.Context, out io.Writer, source Source) error {
	w := Writer{Format1: source.Format1}
	defer w.Close()
	frame := Frame{Checkpoint: source.Checkpoint.Signed, Anchor: source.Anchor, Blob: source.Blob}
	var next uint64
	gap := func(end uint64) ([][]byte, error) {
		if end == next {
			return nil, ctx.Err()
		}
		return source.Tree.Range(ctx, next, end)
	}
	err := source.Hops(func(hop *record.Hop) (err error) {
		e := Entry{Hop: *hop}
		if hop.Index >= source.Checkpoint.Size {
			return fmt.Errorf("hop %d is not yet in the log's checkpoint: export again", hop.Leaf.Seq)
		}
		e.Gap, err = gap(hop.Index)
		if err != nil {
			return err
		}
		next = hop.Index + 1
		if hop.Body.Awaited != nil {
			awaited, err := trust.Peek(hop.Body.Awaited.Checkpoint)
			if err == nil {
				e.Consistency, err = source.Tree.ConsistencyProof(ctx, awaited.Size)
			}
			if err != nil {
				return fmt.Errorf("the checkpoint that hop %d cites: %w", hop.Leaf.Seq, err)
			}
		}
		if hop.Leaf.Class == record.ClassTerminal && frame.TerminalProof == nil {
			path, err := source.Tree.InclusionProof(ctx, hop.Index)
			if err != nil {
				return err
			}
			frame.TerminalProof = TlogProof(hop.Index, path, frame.Checkpoint)
		}
		return w.Add(&e)
	})
	if err != nil {
		return err
	}
	if frame.TerminalProof == nil {
		return errors.New("the run has not ended, so it has no bundle yet")
	}
	frame.Tail, err = gap(source.Checkpoint.Size)
	if err != nil {
		return err
	}
	return w.Finish(out, frame)
}
