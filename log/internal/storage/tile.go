package storage

import (
	"crypto/sha256"
	"strings"

	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/crypto/cryptobyte"
)

// A Tile is a tile of hashes or a bundle of entries.
type Tile struct {
	Entries      bool // then Level is 0
	Level, Index uint64
	Width        uint8 // 0 when full
}

// maxLevel is the top level of a tree of 2^64 entries.
const maxLevel = 7

// ParseTile reads a path in the one spelling that tlog-tiles allows.
func ParseTile(path string) (Tile, bool) {
	level, index, _ := strings.Cut(strings.TrimPrefix(path, "tile/"), "/")
	f := Tile{Entries: level == "entries"}
	if f.Entries {
		level = "0"
	}
	var err error
	f.Level, f.Index, f.Width, err = layout.ParseTileLevelIndexPartial(level, index)
	return f, err == nil && f.Level <= maxLevel && f.Path() == path
}

// Path returns the file's path within the log.
func (f Tile) Path() string {
	if f.Entries {
		return layout.EntriesPath(f.Index, f.Width)
	}
	return layout.TilePath(f.Level, f.Index, f.Width)
}

// Full returns the file that f will grow into.
func (f Tile) Full() Tile {
	f.Width = 0
	return f
}

// In returns the same file as a tree of this size has it, if that holds all of f.
func (f Tile) In(size uint64) (Tile, bool) {
	row := size >> (f.Level * layout.TileHeight)
	switch full, rest := row/layout.TileWidth, uint8(row%layout.TileWidth); {
	case f.Index < full:
		return f.Full(), true
	case f.Index == full && f.Width != 0 && f.Width <= rest:
		f.Width = rest
		return f, true
	}
	return Tile{}, false
}

// Cut returns f's content, given that of the same file at f's width or a greater one.
func (f Tile) Cut(data []byte) ([]byte, bool) {
	if f.Width == 0 {
		return data, true
	}
	rest := cryptobyte.String(data)
	for range f.Width {
		var entry cryptobyte.String
		if f.Entries && !rest.ReadUint16LengthPrefixed(&entry) || !f.Entries && !rest.Skip(sha256.Size) {
			return nil, false
		}
	}
	return data[:len(data)-len(rest)], true
}

// Edge returns the partial files of a tree of this size.
func Edge(size uint64) []Tile {
	var files []Tile
	for level, row := uint64(0), size; row > 0; level, row = level+1, row/layout.TileWidth {
		f := Tile{Level: level, Index: row / layout.TileWidth, Width: uint8(row % layout.TileWidth)}
		if f.Width == 0 {
			continue
		}
		files = append(files, f)
		if level == 0 {
			f.Entries = true
			files = append(files, f)
		}
	}
	return files
}

// Filled returns the files that become full with the entry bundle at this index.
func Filled(index uint64) []Tile {
	files := []Tile{{Entries: true, Index: index}, {Index: index}}
	for level := uint64(1); index%layout.TileWidth == layout.TileWidth-1; level++ {
		index /= layout.TileWidth
		files = append(files, Tile{Level: level, Index: index})
	}
	return files
}
