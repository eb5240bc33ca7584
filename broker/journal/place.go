package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// The place file holds the identity of the run's lock file, which no copy
// shares. A free lock shows that a recorder has died only in the folder in
// which it was recording: beside a copy, the original may still be running.
const placeName = "place"

// markPlace notes that the run is recorded in this very folder.
func markPlace(dir string) error {
	identity, err := fileIdentity(filepath.Join(dir, lockName))
	if err != nil {
		return err
	}
	return atomic.WriteFile(filepath.Join(dir, placeName), strings.NewReader(identity))
}

// Copied reports whether the run in dir was last recorded in another folder,
// of which this is a copy or a restored backup. A run with no place file is
// taken to be the original.
func Copied(dir string) bool {
	marked, err := os.ReadFile(filepath.Join(dir, placeName))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	identity, err := fileIdentity(filepath.Join(dir, lockName))
	return err != nil || identity != string(marked)
}
