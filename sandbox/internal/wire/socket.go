package wire

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

// Short returns an address for the socket at path that is valid in this
// process until release is called. An address holds only about a hundred
// bytes, and a path may be longer.
func Short(path string) (addr string, release func(), err error) {
	if len(path) < 100 {
		return path, func() {}, nil
	}
	if runtime.GOOS != "linux" {
		return "", nil, fmt.Errorf("%s is too long for a socket: set TMPDIR to a shorter folder", path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)), func() { dir.Close() }, nil
}

// ListenUnix makes a socket at path. Closing the listener leaves the file.
func ListenUnix(path string) (*net.UnixListener, error) {
	addr, release, err := Short(path)
	if err != nil {
		return nil, err
	}
	defer release()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: addr})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // by then addr may name another file
	return l, nil
}

// DialUnix connects to the socket at path.
func DialUnix(ctx context.Context, path string) (net.Conn, error) {
	addr, release, err := Short(path)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", addr)
}
