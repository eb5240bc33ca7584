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

// allocate extends a file with zeros from one size to another, if it can.
func allocate(f *os.File, from, to int64) { unix.Fallocate(int(f.Fd()), 0, from, to-from) }
