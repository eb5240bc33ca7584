package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
	"unsafe"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// This file serves [Spec.Exec].
//
// The guest's seccomp filter makes each exec wait, and tells the runner. What
// the caller passed cannot be believed at that point: another thread can still
// change the arguments, or the link that the path names. So the runner becomes
// the thread's tracer, and lets the call go on. If it succeeds, the kernel
// stops the new program before its first instruction, alone in fresh memory.
// That is where the runner reads it, and asks whether it may run.

// A notification is the kernel's struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      [68]byte
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negative
	flags uint32
}

// A programWatcher answers the execs of one sandbox.
type programWatcher struct {
	listener *os.File
	decide   func(context.Context, Program) error
	mounts   map[string]string
	ctx      context.Context // ends when the sandbox closes
	running  sync.WaitGroup
}

// watchPrograms answers the guest's listener until the sandbox closes. After
// that, or if this process dies, every exec in the sandbox fails.
func (s *Sandbox) watchPrograms(listener *os.File) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &programWatcher{listener: listener, decide: s.spec.Exec, mounts: s.resolvedMounts, ctx: ctx}
	w.running.Go(w.serve)
	s.onClose(func() error {
		cancel()
		listener.Close()
		w.running.Wait()
		return nil
	})
}

// serve takes the next exec, and leaves the one after to a new goroutine. The
// sandbox's limit on processes bounds their number.
func (w *programWatcher) serve() {
	for awaitInput(w.listener) {
		var n notification
		err := ioctl(w.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		if err == nil {
			w.running.Go(w.serve)
			w.follow(n)
			return
		}
		if err != unix.ENOENT && err != unix.EINTR { // with these, a signal got in first
			break
		}
	}
	w.listener.Close()
}

func (w *programWatcher) respond(r response) error {
	for {
		if err := ioctl(w.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)); err != unix.EINTR {
			return err
		}
	}
}

// follow sees one exec through to its failure, or to a decision.
func (w *programWatcher) follow(n notification) {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	if seize(int(n.thread)) != nil {
		w.respond(response{id: n.id, errno: -int32(unix.EPERM)})
		return
	}
	// If this fails the caller is gone, and its id may be another's by now.
	err := w.respond(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
	t, alive := awaitStop()
	if !alive {
		return
	}
	defer t.release()
	if err != nil || !t.execed() {
		return
	}
	program, err := readProgram(t.pid)
	if err != nil {
		t.kill()
		return
	}
	program.Path = resolveMount(w.mounts, program.Path)
	ctx, stop := untilExit(w.ctx, t.pid)
	defer stop()
	if err := w.decide(ctx, program); err != nil {
		t.deny(err.Error())
	}
}

// readProgram describes a process that has stopped in an exec.
func readProgram(pid int) (Program, error) {
	proc := fmt.Sprintf("/proc/%d/", pid)
	path, pathErr := os.Readlink(proc + "exe")
	dir, dirErr := os.Readlink(proc + "cwd")
	line, lineErr := os.ReadFile(proc + "cmdline")
	args, terminated := strings.CutSuffix(string(line), "\x00")
	if !terminated {
		lineErr = errors.New("the process has no arguments")
	}
	return Program{Path: path, Args: strings.Split(args, "\x00"), Dir: dir}, errors.Join(pathErr, dirErr, lineErr)
}

// resolveMounts maps each mount point to itself, or to where it leads if it is
// a link on the host. In a sandbox /bin is a mount and no link, and without
// this, /bin/rm would get past a rule about /usr/bin/rm.
func resolveMounts(mounts []specs.Mount) map[string]string {
	resolved := map[string]string{}
	for _, m := range mounts {
		resolved[m.Destination] = m.Destination
		if target, err := realPath(m.Source); err == nil && m.Source == m.Destination {
			resolved[m.Destination] = target
		}
	}
	return resolved
}

func resolveMount(resolved map[string]string, path string) string {
	for point := path; len(point) > 1; point = filepath.Dir(point) {
		if target, ok := resolved[point]; ok {
			return target + path[len(point):]
		}
	}
	return path
}

// untilExit returns a context that also ends if the process is killed. Its
// tracer has yet to reap it, so the id stays its own. Most decisions are made
// at once, and never need the watch to begin.
func untilExit(ctx context.Context, pid int) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	watch := time.AfterFunc(20*time.Millisecond, func() {
		fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
		if err != nil {
			return
		}
		process := os.NewFile(uintptr(fd), "process")
		context.AfterFunc(ctx, func() { process.Close() })
		awaitInput(process)
		cancel()
	})
	return ctx, func() { watch.Stop(); cancel() }
}

// awaitInput waits until f is readable, and returns false if it never will be.
func awaitInput(f *os.File) bool {
	raw, err := f.SyscallConn()
	if err != nil {
		return false
	}
	state := []unix.PollFd{{Events: unix.POLLIN}}
	err = raw.Read(func(fd uintptr) bool {
		state[0].Fd = int32(fd)
		for {
			// A listener reports a signal to this thread as POLLERR.
			if ready, err := unix.Poll(state, 0); err != unix.EINTR && state[0].Revents != unix.POLLERR {
				return ready != 0
			}
		}
	})
	return err == nil && state[0].Revents&unix.POLLIN != 0
}

func ioctl(f *os.File, request uintptr, argument unsafe.Pointer) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var errno unix.Errno
	err = raw.Control(func(fd uintptr) {
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument))
	})
	if errno != 0 {
		return errno
	}
	return err
}
