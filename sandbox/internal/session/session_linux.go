// Package session sees to it that nothing outlives the process that started
// it. Call [Open] for a session, and [Session.Close] at the end.
//
// A session is a private, locked folder with one folder for each container.
// That folder is made before its container and removed after it, so the disk
// always says what there is to clean up. Three things do so:
//
//   - the owner, as it closes each sandbox;
//   - the reaper, a small process that wakes when the owner ends in any way;
//   - the next session, which sweeps folders whose lock nobody holds.
package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/wire"
)

const (
	prefix  = "hoplog-session-"
	logFile = "reaper.log"
)

// GuestLog is the file in a container's folder that Podman makes as it starts it.
const GuestLog = "guest.log"

// A Session is the owner's handle on its folder and its reaper.
type Session struct {
	Dir   string
	Ended <-chan struct{} // closed when the reaper has exited

	lock  *os.File
	input io.Closer // the reaper's input; the kernel closes it if we cannot
	err   error     // the reaper's, once Ended
}

// Open starts a session. With service, its reaper also runs a private Podman
// service, whose socket will appear in Dir.
func Open(service bool) (*Session, error) {
	temp, err := filepath.EvalSymlinks(os.TempDir())
	if err == nil {
		temp, err = filepath.Abs(temp)
	}
	if err != nil {
		return nil, err
	}
	// The folder gets its name only when it is locked, so that no sweep takes it for dead.
	fresh, err := os.MkdirTemp(temp, ".hoplog-")
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	s := &Session{Dir: filepath.Join(temp, prefix+strings.ToLower(rand.Text()[:12])), Ended: ended}
	s.lock, err = lock(fresh)
	if err != nil {
		return nil, errors.Join(err, os.Remove(fresh))
	}
	cmd := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{"hoplog", wire.Command, wire.RoleReaper, s.Dir},
		Env:         append(os.Environ(), "GORACE=atexit_sleep_ms=0"),
		Dir:         "/",
		ExtraFiles:  []*os.File{s.lock},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of a signal to our group
	}
	if service {
		cmd.Args = append(cmd.Args, "service")
	}
	if err := s.start(cmd, fresh); err != nil {
		return nil, errors.Join(err, os.RemoveAll(fresh), os.RemoveAll(s.Dir), s.lock.Close())
	}
	go func() {
		s.err = cmd.Wait()
		close(ended)
	}()
	sweep(temp)
	return s, nil
}

func (s *Session) start(cmd *exec.Cmd, fresh string) error {
	if err := os.Rename(fresh, s.Dir); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.Dir, logFile))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	s.input, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	return cmd.Start()
}

// Log returns what the reaper and its service have complained of.
func (s *Session) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, logFile))
	return strings.TrimSpace(string(text))
}

// Close stops the reaper, and removes whatever is left of the session.
func (s *Session) Close() error {
	defer s.lock.Close()
	s.input.Close()
	<-s.Ended
	if s.err == nil {
		return nil
	}
	return clean(s.Dir)
}

// Container returns the name of the container whose folder is dir.
func Container(dir string) string {
	session := strings.TrimPrefix(filepath.Base(filepath.Dir(dir)), prefix)
	return "hoplog-" + session + "-" + filepath.Base(dir)
}

func lock(dir string) (*os.File, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return f, nil
}

// sweep cleans up after this user's sessions that lost both owner and reaper.
// What it cannot clean stays for the next sweep.
func sweep(temp string) {
	entries, _ := os.ReadDir(temp)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		// Anyone can make a folder here, and its receipts would be obeyed.
		info, err := entry.Info()
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode() != os.ModeDir|0o700 {
			continue
		}
		dir := filepath.Join(temp, entry.Name())
		if held, err := lock(dir); err == nil {
			clean(dir)
			held.Close()
		}
	}
}

// clean removes a session's containers, then its folder.
func clean(session string) error {
	entries, err := os.ReadDir(session)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, Remove(filepath.Join(session, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(session)
}

// Remove removes the container whose folder is dir, then calls [Release]. It
// uses the podman command, and so needs no service.
func Remove(dir string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for range 3 { // a try can lose a race with the container's own removal
		err = podman.Run(ctx, "rm", "--force", "--time=0", "--ignore", Container(dir))
		if err == nil {
			return Release(dir)
		}
	}
	return err
}

// Reap is the reaper's main function. It returns when its input has closed and
// the session is cleaned up, or when the service fails to run.
func Reap(session string, service bool) error {
	syscall.CloseOnExec(3) // the lock, which no container's monitor may inherit
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	orphaned := make(chan struct{})
	go func() {
		io.Copy(io.Discard, os.Stdin)
		close(orphaned)
	}()
	if service {
		if err := serve(session, orphaned); err != nil {
			return err
		}
	}
	<-orphaned
	if !service && unsettled(session) {
		time.Sleep(5 * time.Second) // the user's own service may still be creating it
	}
	return clean(session)
}

// unsettled reports whether a container was asked for but never started.
func unsettled(session string) bool {
	entries, _ := os.ReadDir(session)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		_, err := os.Stat(filepath.Join(session, entry.Name(), GuestLog))
		return entry.IsDir() && err != nil
	})
}

// serve runs the private service until stop. The service is gone before the
// clean-up begins, so it cannot finish creating a container afterwards.
func serve(session string, stop <-chan struct{}) error {
	runtime.LockOSThread()
	cmd := podman.Service(session)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if _, listened := os.Stat(filepath.Join(session, podman.SocketFile)); listened != nil && err != nil {
			return fmt.Errorf("podman system service: %w", err)
		}
	case <-stop:
		syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		force := time.AfterFunc(20*time.Second, func() { syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		<-exited
		force.Stop()
	}
	return nil
}
