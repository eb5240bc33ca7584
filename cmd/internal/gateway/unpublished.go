package gateway

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// Unpublished returns a test for the runs of a home whose journals a [Pool] still needs,
// to write their bundles or to restore their series.
func Unpublished(h *home.Home) (func(record.RunID) bool, error) {
	streams, err := os.ReadDir(h.Path(streamsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pools := []string{h.Path(Folder)}
	for _, stream := range streams {
		pools = append(pools, h.Path(streamsFolder, stream.Name()))
	}
	return func(id record.RunID) bool {
		return slices.ContainsFunc(pools, func(pool string) bool {
			_, err := os.Lstat(filepath.Join(pool, openDir, id.String()))
			return !errors.Is(err, fs.ErrNotExist)
		})
	}, nil
}
