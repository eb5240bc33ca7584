package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/record"
)

// cachedTiles bounds a tree's memory at about 1 MiB.
const cachedTiles = 64

type tileID struct{ level, index uint64 }

// A tile holds the stored hashes in row 0, and their complete subtrees in the rows above.
type tile [layout.TileHeight + 1][]record.Hash

// tiles hands out authenticated tiles. The partial tiles on the tree's right
// edge together give the root; a full tile gives one hash of the tile above it.
type tiles struct {
	read ReadFunc
	size uint64
	root record.Hash
	full *lru.Cache[tileID, *tile]

	mu   sync.Mutex
	edge map[tileID]*tile
}

func newTiles(read ReadFunc, size uint64, root record.Hash) *tiles {
	full, _ := lru.New[tileID, *tile](cachedTiles) // fails only for a size below 1
	return &tiles{read: read, size: size, root: root, full: full}
}

func locate(node compact.NodeID) (id tileID, row uint, column uint64) {
	id.level, id.index, row, column = layout.NodeCoordsToTileAddress(uint64(node.Level), node.Index)
	return id, row, column
}

// hashes returns the hashes of complete subtrees that lie within the tree.
func (t *tiles) hashes(ctx context.Context, nodes []compact.NodeID) ([][]byte, error) {
	hashes := make([][]byte, len(nodes))
	for i, node := range nodes {
		id, row, column := locate(node)
		found, err := t.get(ctx, id)
		if err != nil {
			return nil, err
		}
		hashes[i] = slices.Clone(found[row][column][:])
	}
	return hashes, nil
}

func (t *tiles) get(ctx context.Context, id tileID) (*tile, error) {
	if layout.PartialTileSize(id.level, id.index, t.size) != 0 {
		edge, err := t.rightEdge(ctx)
		return edge[id], err
	}
	if found, ok := t.full.Get(id); ok {
		return found, nil
	}
	parent, err := t.get(ctx, tileID{id.level + 1, id.index / layout.TileWidth})
	if err != nil {
		return nil, err
	}
	loaded, name, err := t.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if loaded[layout.TileHeight][0] != parent[0][id.index%layout.TileWidth] {
		return nil, fmt.Errorf("%s %w", name, ErrCorrupt)
	}
	t.full.Add(id, loaded)
	return loaded, nil
}

func (t *tiles) rightEdge(ctx context.Context) (map[tileID]*tile, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.edge != nil {
		return t.edge, nil
	}
	edge := map[tileID]*tile{}
	var names []string
	var hashes [][]byte
	for _, node := range compact.RangeNodes(0, t.size, nil) {
		id, row, column := locate(node)
		if edge[id] == nil {
			loaded, name, err := t.load(ctx, id)
			if err != nil {
				return nil, err
			}
			edge[id], names = loaded, append(names, name)
		}
		hashes = append(hashes, edge[id][row][column][:])
	}
	if fold(hashes) != t.root {
		return nil, fmt.Errorf("one of %v %w", names, ErrCorrupt)
	}
	t.edge = edge
	return edge, nil
}

// load reads a tile that is not yet authenticated.
func (t *tiles) load(ctx context.Context, id tileID) (*tile, string, error) {
	path := func(width uint8) string { return layout.TilePath(id.level, id.index, width) }
	data, name, width, err := t.fetch(ctx, id, path)
	if err != nil {
		return nil, "", err
	}
	if len(data) != width*sha256.Size {
		return nil, "", fmt.Errorf("%s %w", name, ErrCorrupt)
	}
	if partial := layout.PartialTileSize(id.level, id.index, t.size); partial != 0 {
		width = int(partial)
	}
	var loaded tile
	loaded[0] = make([]record.Hash, width)
	for i := range loaded[0] {
		copy(loaded[0][i][:], data[i*sha256.Size:])
	}
	for row := 1; row < len(loaded); row++ {
		below := loaded[row-1]
		loaded[row] = make([]record.Hash, len(below)/2)
		for i := range loaded[row] {
			loaded[row][i] = parentHash(below[2*i], below[2*i+1])
		}
	}
	return &loaded, name, nil
}

// fetch reads a tile or an entry bundle, and says how many items it must hold.
// A log deletes a partial one once it is full, so the full one may stand in.
func (t *tiles) fetch(ctx context.Context, id tileID, path func(width uint8) string) (
	data []byte, name string, width int, err error,
) {
	partial := layout.PartialTileSize(id.level, id.index, t.size)
	data, err = t.read(ctx, path(partial))
	if partial == 0 {
		return data, path(0), layout.TileWidth, err
	}
	if errors.Is(err, fs.ErrNotExist) {
		if full, err := t.read(ctx, path(0)); err == nil {
			return full, path(0), layout.TileWidth, nil
		}
	}
	return data, path(partial), int(partial), err
}

func parentHash(left, right record.Hash) record.Hash {
	node := [1 + 2*sha256.Size]byte{1}
	copy(node[1:], left[:])
	copy(node[1+sha256.Size:], right[:])
	return sha256.Sum256(node[:])
}

// fold returns the root of a compact range that starts at the first entry.
func fold(hashes [][]byte) record.Hash {
	if len(hashes) == 0 {
		return sha256.Sum256(nil)
	}
	root := record.Hash(hashes[len(hashes)-1])
	for _, left := range slices.Backward(hashes[:len(hashes)-1]) {
		root = parentHash(record.Hash(left), root)
	}
	return root
}
