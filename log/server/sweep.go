package server

import (
	"context"
	"strconv"

	"github.com/transparency-dev/tessera/api/layout"

	"example.com/hoplog/log/internal/storage"
)

const (
	// sweptPath counts the entry bundles whose partial files are gone. If it
	// is lost, or servers race on it, some sweeping is only done twice.
	sweptPath = ".state/swept"
	// sweepStep is the most bundles swept between two notes of progress.
	sweepStep = 1024
)

// sweep removes the partial files of the tiles that are full and published.
// Every append leaves up to 40 KB of them.
func (s *Server) sweep(ctx context.Context) {
	text, _ := s.storage.Read(ctx, sweptPath)
	swept, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil || swept > s.publisher.view().published.Size/layout.TileWidth {
		swept = 0
	}
	for {
		v := s.publisher.view()
		for full := v.published.Size / layout.TileWidth; swept < full; {
			end := min(full, swept+sweepStep)
			if err := s.sweepBundles(ctx, swept, end); err != nil {
				if ctx.Err() == nil {
					s.logger.Warn("cannot remove old partial tiles", "reason", err)
				}
				break
			}
			swept = end
		}
		select {
		case <-v.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) sweepBundles(ctx context.Context, begin, end uint64) error {
	for index := begin; index < end; index++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, file := range storage.Filled(index) {
			if err := s.storage.RemoveAll(ctx, file.Path()+".p"); err != nil {
				return err
			}
		}
	}
	return s.storage.Write(ctx, sweptPath, strconv.AppendUint(nil, end, 10))
}
