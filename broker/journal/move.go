package journal

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// Move gives the folder of a run another path, in one step. It refuses a run that a process
// has open. It first calls allow, while no hop can be added, and stops if that fails.
func Move(dir, to string, allow func() error) error {
	lock := flock.New(filepath.Join(dir, lockName))
	defer lock.Close()
	if err := takeLock(lock); err != nil {
		return err
	}
	if err := allow(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		// It moves no folder with an open file: not with this one, nor with a writer's.
		lock.Close()
	}
	if err := os.Rename(dir, to); err != nil {
		return err
	}
	return errors.Join(syncFolder(filepath.Dir(dir)), syncFolder(filepath.Dir(to)))
}
