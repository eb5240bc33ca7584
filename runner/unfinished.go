package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// A home lists its unfinished runs, so that a start need not look at the others.
const (
	unfinishedDir = "unfinished"
	// listedName is in that folder once all the runs from before it existed have been looked at.
	listedName = "listed"
	// openingTime is far longer than a run takes from being listed to its first hop.
	openingTime = time.Hour
)

func unfinishedFile(h *home.Home, id record.RunID) string { return h.Path(unfinishedDir, id.String()) }

func markUnfinished(h *home.Home, id record.RunID) error {
	if err := os.MkdirAll(h.Path(unfinishedDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(unfinishedFile(h, id), nil, 0o600)
}

func markFinished(h *home.Home, id record.RunID) error { return removeIfThere(unfinishedFile(h, id)) }

// forgetIfStale drops a run that has had no hop since it was listed, long ago.
func forgetIfStale(h *home.Home, id record.RunID) {
	if info, err := os.Stat(unfinishedFile(h, id)); err == nil && time.Since(info.ModTime()) > openingTime {
		markFinished(h, id) // tried again at the next start
	}
}

// unfinishedRuns returns the runs that may not yet be ended and in a checkpoint.
func unfinishedRuns(h *home.Home) ([]record.RunID, error) {
	if !exists(h.Path(unfinishedDir, listedName)) {
		if err := listUnfinished(h); err != nil {
			return nil, err
		}
	}
	return idsIn(h.Path(unfinishedDir))
}

func listUnfinished(h *home.Home) error {
	ids, err := RunIDs(h)
	if err != nil {
		return err
	}
	for _, id := range ids {
		dir := h.RunDir(id)
		if exists(filepath.Join(dir, summaryName)) || exists(filepath.Join(dir, abandonedName)) {
			continue
		}
		if err := markUnfinished(h, id); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(h.Path(unfinishedDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(h.Path(unfinishedDir, listedName), nil, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
