package audit

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// marker is the lock, and shows that the folder is ours to write in.
const marker = ".hoplog-mirror-1"

// A mirror is a locked folder that holds a copy of a log as C2SP tiles. Pass each
// new bundle of verified entries to Put, then call Commit.
//
// Every file is built from what has been verified, and the checkpoint is
// written last. So at any moment the folder is a whole log that can be served.
type mirror struct {
	dir    string
	lock   *flock.Flock
	size   uint64
	signed []byte
}

// openMirror takes a folder that is new, empty, or a mirror already.
func openMirror(dir string) (*mirror, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	m := &mirror{dir: dir, lock: flock.New(filepath.Join(dir, marker))}
	if _, err := os.Stat(m.lock.Path()); err != nil {
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			return nil, fmt.Errorf("%s holds other files: give --mirror a new or empty folder", dir)
		}
	}
	locked, err := m.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another audit is writing the mirror %s", dir)
	}
	signed, err := os.ReadFile(m.CheckpointPath())
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	var cp *trust.Checkpoint
	if err == nil {
		cp, err = trust.Peek(signed)
	}
	if err != nil {
		m.Close()
		return nil, fmt.Errorf("%s: %w", m.CheckpointPath(), err)
	}
	m.size = cp.Size
	m.signed = signed
	return m, nil
}

// Close unlocks the folder.
func (m *mirror) Close() error { return m.lock.Unlock() }

// Size returns the size of the last commit.
func (m *mirror) Size() uint64 { return m.size }

// CheckpointPath names the file that the caller must check a new tree against.
func (m *mirror) CheckpointPath() string { return m.path(layout.CheckpointPath) }

func (m *mirror) path(name string) string { return filepath.Join(m.dir, name) }

// Put writes a bundle of entries and the tile of their hashes. It is safe for
// concurrent use on different bundles.
func (m *mirror) Put(index uint64, leaves [][]byte) error {
	var bundle, tile []byte
	for _, leaf := range leaves {
		hash := record.LeafHash(leaf)
		bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(leaf))), leaf...)
		tile = append(tile, hash[:]...)
	}
	width := uint8(len(leaves)) // a full one wraps to 0, as the layout wants
	return errors.Join(
		m.write(layout.EntriesPath(index, width), bundle),
		m.write(layout.TilePath(0, index, width), tile),
	)
}

// Commit writes the upper tiles and the checkpoint, and removes the partial
// tiles that full ones have replaced.
func (m *mirror) Commit(ctx context.Context, cp *trust.Checkpoint, tree *client.Tree) error {
	if bytes.Equal(cp.Signed, m.signed) {
		return nil
	}
	var replaced []string
	for level := uint64(0); cp.Size>>(level*layout.TileHeight) > 0; level++ {
		had, has := m.size>>(level*layout.TileHeight), cp.Size>>(level*layout.TileHeight)
		index := had / layout.TileWidth
		if index < has/layout.TileWidth {
			replaced = append(replaced, layout.TilePath(level, index, 0))
			if level == 0 {
				replaced = append(replaced, layout.EntriesPath(index, 0))
			}
		}
		for ; level > 0 && had < has && index*layout.TileWidth < has; index++ {
			width := min(has-index*layout.TileWidth, layout.TileWidth)
			if err := m.putUpper(ctx, tree, level, index, width); err != nil {
				return err
			}
		}
	}
	err := m.write(layout.CheckpointPath, cp.Signed)
	if err != nil {
		return err
	}
	m.size = cp.Size
	m.signed = cp.Signed
	for _, name := range replaced {
		err = errors.Join(err, os.RemoveAll(m.path(name+".p")))
	}
	return err
}

func (m *mirror) putUpper(ctx context.Context, tree *client.Tree, level, index, width uint64) error {
	var tile []byte
	for column := range width {
		node, height := index*layout.TileWidth+column, level*layout.TileHeight
		hashes, err := tree.Range(ctx, node<<height, (node+1)<<height)
		if err != nil {
			return err
		}
		tile = append(tile, hashes[0]...)
	}
	return m.write(layout.TilePath(level, index, uint8(width)), tile)
}

func (m *mirror) write(name string, data []byte) error {
	path := m.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	return os.Chmod(path, 0o644) // a web server may serve the folder
}
