//go:build unix

package storage

import (
	"crypto/sha256"
	"os"
	"testing"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"
)

func TestATileLeftByAnUnfinishedAppendIsNotBuiltOn(t *testing.T) {
	f := NewFolder(t.TempDir(), nil)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	add := func(count int) {
		entries := make([]*tessera.Entry, count)
		for i := range entries {
			entries[i] = tessera.NewEntry([]byte{byte(count), byte(i)})
		}
		_, err := f.Append(t.Context(), entries)
		check(err)
	}
	check(f.Write(t.Context(), layout.CheckpointPath, log.Checkpoint{Origin: "log", Hash: EmptyHead.Root[:]}.Marshal()))
	add(10)
	head, err := f.Head(t.Context())
	check(err)
	// The tiles of this append are written, and the process dies before it moves the head.
	add(600)
	check(f.SetHead(t.Context(), head.Size, head.Root))

	add(layout.TileWidth - 10)
	add(1)
	tile, err := os.ReadFile(f.path(layout.TilePath(0, 1, 1)))
	if err != nil || len(tile) != sha256.Size {
		t.Errorf("the tile of one hash has %d bytes: %v", len(tile), err)
	}
}
