package sandbox

import (
	"io"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// takeFiles receives the far ends of the workload's streams from the guest, and
// joins them to the Spec's. A listener for execs may come with them.
func (s *Sandbox) takeFiles() error {
	count := 3
	if s.spec.Terminal {
		count = 1
	}
	files, err := s.control.ReceiveFiles(count)
	if err != nil {
		return err
	}
	if len(files) > count {
		s.watchPrograms(files[count])
	}
	// Output ends when the last process in the container does.
	var copying sync.WaitGroup
	drain := func(to io.Writer, from *os.File) {
		copying.Go(func() {
			io.Copy(to, from)
			from.Close()
		})
	}
	if s.spec.Terminal {
		t := &terminal{user: s.spec.Stdin.(*os.File), inner: files[0], resized: make(chan os.Signal, 1)}
		drain(s.spec.Stdout, t.inner)
		s.begin = t.attach
		s.drained = func() { copying.Wait(); t.detach() }
		return nil
	}
	drain(s.output.to(s.spec.Stdout, false), files[1])
	drain(s.output.to(s.spec.Stderr, true), files[2])
	s.begin = func() error { go feed(files[0], s.spec.Stdin); return nil }
	s.drained = copying.Wait
	s.onClose(func() error { files[0].Close(); return nil })
	return nil
}

// A terminal joins the user's terminal to the one in a sandbox.
type terminal struct {
	user, inner *os.File
	resized     chan os.Signal

	mu       sync.Mutex
	saved    *term.State
	detached bool
}

// attach passes on every key, Ctrl-C too, and every change of size.
func (t *terminal) attach() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.detached {
		return os.ErrClosed
	}
	fd := int(t.user.Fd())
	t.saved, err = term.MakeRaw(fd)
	if err != nil {
		return err
	}
	// The runner still prints lines of its own, which must start at the margin.
	if mode, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		mode.Oflag |= unix.OPOST
		unix.IoctlSetTermios(fd, unix.TCSETS, mode)
	}
	signal.Notify(t.resized, unix.SIGWINCH)
	t.resize(fd)
	go func() {
		for range t.resized {
			t.resize(fd)
		}
	}()
	go io.Copy(t.inner, t.user)
	return nil
}

func (t *terminal) resize(user int) {
	size, err := unix.IoctlGetWinsize(user, unix.TIOCGWINSZ)
	if raw, rawErr := t.inner.SyscallConn(); err == nil && rawErr == nil {
		raw.Control(func(fd uintptr) { unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}

func (t *terminal) detach() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.detached = true
	signal.Stop(t.resized)
	close(t.resized)
	if t.saved != nil {
		term.Restore(int(t.user.Fd()), t.saved)
	}
}
