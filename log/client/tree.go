package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/record"
)

// ErrCorrupt marks a tile or an entry that contradicts the tree's root.
var ErrCorrupt = errors.New("does not match the checkpoint")

// A ReadFunc returns a file of a log, as [Client.Read] does.
type ReadFunc func(ctx context.Context, path string) ([]byte, error)

// A Tree reads a log as it was at one size. All that it returns has been
// checked against the root. It is safe for concurrent use.
type Tree struct{ tiles *tiles }

// NewTree returns a reader of the tree with this size and root.
func NewTree(read ReadFunc, size uint64, root [32]byte) *Tree {
	return &Tree{newTiles(read, size, root)}
}

// Range returns the hashes of the compact range of entries begin to end, end excluded.
func (t *Tree) Range(ctx context.Context, begin, end uint64) ([][]byte, error) {
	if err := t.holds(begin, end); err != nil {
		return nil, err
	}
	return t.tiles.hashes(ctx, compact.RangeNodes(begin, end, nil))
}

// LeafHash returns the hash of one entry.
func (t *Tree) LeafHash(ctx context.Context, index uint64) (record.Hash, error) {
	hashes, err := t.Range(ctx, index, index+1)
	if err != nil {
		return record.Hash{}, err
	}
	return record.Hash(hashes[0]), nil
}

// InclusionProof returns the RFC 6962 proof that the tree holds the entry at index.
func (t *Tree) InclusionProof(ctx context.Context, index uint64) ([][]byte, error) {
	nodes, err := proof.Inclusion(index, t.tiles.size)
	if err != nil {
		return nil, err
	}
	return t.prove(ctx, nodes)
}

// ConsistencyProof returns the RFC 6962 proof that the tree extends its first oldSize entries.
func (t *Tree) ConsistencyProof(ctx context.Context, oldSize uint64) ([][]byte, error) {
	nodes, err := proof.Consistency(oldSize, t.tiles.size)
	if err != nil {
		return nil, err
	}
	return t.prove(ctx, nodes)
}

// Extends checks that the tree starts with the tree of this size and root.
func (t *Tree) Extends(ctx context.Context, size uint64, root [32]byte) error {
	hashes, err := t.Range(ctx, 0, size)
	if err != nil {
		return err
	}
	if fold(hashes) != root {
		return fmt.Errorf("the hash of the first %d entries %w", size, ErrCorrupt)
	}
	return nil
}

func (t *Tree) prove(ctx context.Context, nodes proof.Nodes) ([][]byte, error) {
	hashes, err := t.tiles.hashes(ctx, nodes.IDs)
	if err != nil {
		return nil, err
	}
	return nodes.Rehash(hashes, rfc6962.DefaultHasher.HashChildren)
}

// Entries calls yield for entries begin to end, end excluded, until it returns an error.
func (t *Tree) Entries(ctx context.Context, begin, end uint64, yield func(index uint64, leaf []byte) error) error {
	if err := t.holds(begin, end); err != nil {
		return err
	}
	for part := range layout.Range(begin, end-begin, t.tiles.size) {
		entries, err := t.bundle(ctx, part.Index)
		if err != nil {
			return err
		}
		for i := part.First; i < part.First+part.N; i++ {
			if err := yield(part.Index*layout.TileWidth+uint64(i), entries[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Tree) bundle(ctx context.Context, index uint64) ([][]byte, error) {
	hashes, err := t.tiles.get(ctx, tileID{0, index})
	if err != nil {
		return nil, err
	}
	path := func(width uint8) string { return layout.EntriesPath(index, width) }
	data, name, width, err := t.tiles.fetch(ctx, tileID{0, index}, path)
	if err != nil {
		return nil, err
	}
	var bundle api.EntryBundle
	if err := bundle.UnmarshalText(data); err != nil || len(bundle.Entries) != width {
		return nil, fmt.Errorf("%s %w", name, ErrCorrupt)
	}
	for i, want := range hashes[0] {
		if record.LeafHash(bundle.Entries[i]) != want {
			return nil, fmt.Errorf("entry %d in %s %w", index*layout.TileWidth+uint64(i), name, ErrCorrupt)
		}
	}
	return bundle.Entries, nil
}

func (t *Tree) holds(begin, end uint64) error {
	if begin > end || end > t.tiles.size {
		return fmt.Errorf("entries %d to %d are not in a tree of size %d", begin, end, t.tiles.size)
	}
	return nil
}
