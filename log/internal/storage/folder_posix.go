//go:build unix

package storage

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/sys/unix"
)

func newDriver(ctx context.Context, dir string) (tessera.Driver, error) {
	return posix.New(ctx, posix.Config{Path: dir})
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// lockHolder returns the process that holds a file's flock, or 0 where the system does not say.
func lockHolder(path string) int {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return 0
	}
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) {
		var number, pid, major, minor int
		var inode uint64
		_, err := fmt.Sscanf(line, "%d: FLOCK ADVISORY WRITE %d %x:%x:%d", &number, &pid, &major, &minor, &inode)
		if err == nil && inode == file.Ino {
			return pid
		}
	}
	return 0
}
