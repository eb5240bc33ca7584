package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/client"
)

// checkOldPartials looks for damage in a folder's partial tiles of earlier
// sizes. The current tree does not use them, but readers of older checkpoints do.
func (a *Auditor) checkOldPartials(ctx context.Context, size uint64) error {
	return fs.WalkDir(os.DirFS(a.config.Log), "tile", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path.Dir(name), ".p") {
			err = a.checkOldPartial(ctx, name, size)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a running log removes them
		}
		return err
	})
}

func (a *Auditor) checkOldPartial(ctx context.Context, name string, size uint64) error {
	levelText, indexText, _ := strings.Cut(strings.Replace(name, "tile/entries/", "tile/0/", 1)[len("tile/"):], "/")
	level, index, width, err := layout.ParseTileLevelIndexPartial(levelText, indexText)
	if err != nil || index*layout.TileWidth+uint64(width) >= size>>(level*layout.TileHeight) {
		return nil // not a tile, or not an earlier one
	}
	grown := strings.TrimSuffix(path.Dir(name), ".p")
	if current := layout.PartialTileSize(level, index, size); current != 0 {
		grown = fmt.Sprintf("%s.p/%d", grown, current)
	}
	old, err := a.source(ctx, name)
	if err != nil {
		return err
	}
	good, err := a.source(ctx, grown)
	if err != nil {
		return err
	}
	// A crash can leave a partial tile of entries that were never acknowledged,
	// and whose places others took. That differs by a whole hash at least.
	const halfHash = 16
	differing := 0
	for i := range min(len(old), len(good)) {
		if old[i] != good[i] {
			differing++
		}
	}
	if differing > 0 && differing < halfHash {
		return fmt.Errorf("%s, a partial tile of an earlier size, %w", name, client.ErrCorrupt)
	}
	return nil
}
