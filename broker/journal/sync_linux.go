package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// datasync skips the metadata that reading the file back does not need.
func datasync(f *os.File) error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); err != unix.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
