package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const treeState = ".state/treeState" // Tessera's record of the head

// A Folder is the storage of one log. Any number of processes, and of servers in one process, may share it.
type Folder struct {
	dir    string
	notice func(string)
	inUse  *flock.Flock // on the folder itself: shared by servers, and exclusive to a repair
}

// NewFolder returns the storage in dir. It touches nothing yet. If notice is
// not nil, it is told who holds a lock that takes long to get.
func NewFolder(dir string, notice func(string)) *Folder {
	SilenceTessera()
	return &Folder{dir, notice, flock.New(dir, flock.SetFlag(os.O_RDONLY))}
}

func (f *Folder) String() string          { return f.dir }
func (f *Folder) path(name string) string { return filepath.Join(f.dir, name) }

// Close gives up the hold that [Folder.Ready] or [Folder.Reserve] took.
func (f *Folder) Close() error { return f.inUse.Close() }

// Read returns one of the log's files.
func (f *Folder) Read(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(f.path(name))
}

// Write replaces a file, atomically and durably.
func (f *Folder) Write(_ context.Context, name string, data []byte) error {
	dir := filepath.Dir(f.path(name))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := atomic.WriteFile(f.path(name), bytes.NewReader(data)); err != nil {
		return err
	}
	// Like the tiles, it is public: a web server may serve the folder.
	return errors.Join(os.Chmod(f.path(name), 0o644), syncDir(dir))
}

// RemoveAll removes a folder of partial tiles, if there is one.
func (f *Folder) RemoveAll(_ context.Context, name string) error { return os.RemoveAll(f.path(name)) }

type state struct {
	Size uint64 `json:"size"`
	Root []byte `json:"root"`
}

// Head returns how far the tiles go. That much survives a power cut.
func (f *Folder) Head(context.Context) (Head, error) {
	head, err := f.readHead()
	if err != nil || head.Size == 0 {
		return head, err
	}
	// A writer may have renamed the file into place and not yet flushed its folder.
	return head, syncDir(f.path(".state"))
}

func (f *Folder) readHead() (Head, error) {
	// The order matters while another process starts the log: it writes its state before any tile.
	_, noTiles := os.Stat(f.path("tile"))
	data, err := os.ReadFile(f.path(treeState))
	if errors.Is(err, fs.ErrNotExist) {
		if noTiles != nil {
			return EmptyHead, nil
		}
		// Tessera would start again from size 0, and overwrite the tiles.
		return Head{}, fmt.Errorf("%w: it has tiles but no %s", ErrDamaged, treeState)
	}
	if err != nil {
		return Head{}, err
	}
	var s state
	if err := json.Unmarshal(data, &s); err != nil || len(s.Root) != len(EmptyHead.Root) {
		return Head{}, fmt.Errorf("%w: %s cannot be read", ErrDamaged, treeState)
	}
	return Head{Size: s.Size, Root: [32]byte(s.Root), Next: s.Size}, nil
}

// SetHead replaces Tessera's record of the head. It is for repairs.
func (f *Folder) SetHead(ctx context.Context, size uint64, root [32]byte) error {
	data, err := json.Marshal(state{size, root[:]})
	if err != nil {
		return err
	}
	return f.Write(ctx, treeState, data)
}
