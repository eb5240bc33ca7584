//go:build unix

package journal

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileIdentity survives a restart and a renamed folder, but no copy: no tool can set an inode's change time.
func fileIdentity(path string) (string, error) {
	var file unix.Stat_t
	if err := unix.Stat(path, &file); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Sprintln(file.Ino, file.Ctim.Nano()), nil
}
