package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/sandbox/tunnel"
	"example.com/hoplog/verifier/rules/isolation"
)

// A Sandbox is one started party. Its methods may be called concurrently.
type Sandbox struct {
	spec     Spec
	findings isolation.Report
	door     *door
	doorAddr string
	folder   string // on the host; holds the door
	control  *wire.Conn
	pool     *tunnel.Pool
	output   *output

	unwatched      string            // why Spec.Exec may miss a program
	resolvedMounts map[string]string // from resolveMounts

	// A launcher may set these.
	begin   func() error // runs just before the workload
	drained func()       // returns when the ended workload's output is copied

	undo  []func() error // run by Close, last first
	close func() error
	began atomic.Bool
	done  chan struct{}
	err   error // once done
}

// An ExitError says that a workload ended with a status other than 0.
type ExitError struct {
	Name   string
	Status int    // 128 and the number for a signal; 137 if the whole sandbox died or was closed
	Stderr string // the end of its standard error; hostile text, not escaped
}

func (e *ExitError) Error() string {
	text := fmt.Sprintf("%s ended with status %d", e.Name, e.Status)
	if e.Stderr != "" {
		text += fmt.Sprintf(": %q", e.Stderr)
	}
	return text
}

func newSandbox(spec Spec) *Sandbox {
	s := &Sandbox{spec: spec, pool: tunnel.NewPool(), output: new(output), done: make(chan struct{})}
	s.begin = func() error { return nil }
	s.drained = func() {}
	s.close = sync.OnceValue(func() (err error) {
		for _, undo := range slices.Backward(s.undo) {
			err = errors.Join(err, undo())
		}
		return err
	})
	return s
}

func (s *Sandbox) onClose(undo func() error) { s.undo = append(s.undo, undo) }

// accept takes the guest's connection.
func (s *Sandbox) accept(ctx context.Context) error {
	conn, err := s.door.first(ctx)
	if err != nil {
		return err
	}
	s.control = wire.New(conn, 1<<20)
	s.onClose(func() error { conn.Close(); return nil })
	return nil
}

// handshake sends the guest its setup, and returns what it measured. between,
// if any, runs before the guest's answer is read.
func (s *Sandbox) handshake(ctx context.Context, setup wire.Setup, between func() error) (*isolation.Inside, error) {
	defer context.AfterFunc(ctx, func() { s.control.Close() })()
	err := s.control.Send(setup)
	if err == nil && between != nil {
		err = between()
	}
	var hello wire.Hello
	if err == nil {
		err = s.control.Receive(&hello)
	}
	if err != nil {
		return nil, fmt.Errorf("the guest did not report: %w", err)
	}
	if hello.Err != "" {
		return nil, errors.New(hello.Err)
	}
	s.doorAddr = hello.Door
	s.unwatched = cmp.Or(s.unwatched, hello.Unwatched)
	return hello.Inside, nil
}

// watch opens the door and awaits the workload's end.
func (s *Sandbox) watch() {
	handler := s.spec.Door
	if s.spec.Serves {
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI == wire.TunnelPath {
				s.pool.ServeHTTP(w, r)
			} else {
				s.spec.Door.ServeHTTP(w, r)
			}
		})
	}
	s.door.serve(handler)
	go func() {
		var exit wire.Exit
		if s.control.Receive(&exit) != nil {
			exit.Status = 128 + int(syscall.SIGKILL)
		}
		s.pool.Close()
		s.drained()
		if exit.Status != 0 {
			s.err = &ExitError{s.spec.Name, exit.Status, strings.TrimSpace(s.output.excerpt())}
		}
		close(s.done)
	}()
	// This runs last, since output ends only when the sandbox has.
	s.undo = slices.Insert(s.undo, 0, func() error { <-s.done; return nil })
}

// Findings returns what was measured before the workload could run.
func (s *Sandbox) Findings() isolation.Report { return s.findings }

// Unwatched says why [Spec.Exec] may miss a program here, or see a false one.
// It is empty if every program is seen as it is.
func (s *Sandbox) Unwatched() string { return s.unwatched }

// DoorAddr returns the door's loopback address as the workload sees it, such
// as "127.0.0.1:40123".
func (s *Sandbox) DoorAddr() string { return s.doorAddr }

// HostPaths returns where the host keeps the door's socket and the Spec's Files.
func (s *Sandbox) HostPaths() (door, files string) {
	return filepath.Join(s.folder, wire.DoorFile), filepath.Join(s.folder, wire.FilesDir)
}

// Run lets the workload begin, and returns at once.
func (s *Sandbox) Run() error {
	if s.began.Swap(true) {
		return fmt.Errorf("sandbox %s has already run", s.spec.Name)
	}
	err := s.begin()
	if err == nil {
		err = s.control.Send(wire.Order{})
	}
	if err != nil {
		return fmt.Errorf("sandbox %s: %w", s.spec.Name, err)
	}
	return nil
}

// Signal sends a signal to a running command. For a built-in workload, any
// signal ends its context.
func (s *Sandbox) Signal(signal syscall.Signal) error {
	if !s.began.Load() {
		return fmt.Errorf("sandbox %s is not running", s.spec.Name)
	}
	return s.control.Send(wire.Order{Signal: signal})
}

// Done is closed when the workload has ended and its output has been copied.
func (s *Sandbox) Done() <-chan struct{} { return s.done }

// Wait returns nil if the workload ends with status 0, an [*ExitError] if it
// ends otherwise, and ctx's error if that ends first.
func (s *Sandbox) Wait(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Client returns a client for a workload that Serves. Any http:// URL reaches
// it. A request waits until the workload listens, and fails once it has ended.
func (s *Sandbox) Client() *http.Client { return s.pool.Client() }

// DialContext connects to a workload that Serves. It ignores network and addr.
func (s *Sandbox) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return s.pool.DialContext(ctx, network, addr)
}

// Close kills the workload, removes the sandbox and gives back its work
// folder. It waits for the door's handlers, so none of them may call it.
func (s *Sandbox) Close() error { return s.close() }
