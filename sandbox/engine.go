// Package sandbox starts, measures and removes the containers in which parties
// run. Call [Open] once, then for each party [Engine.Start]; record its
// [Sandbox.Findings], and only then call [Sandbox.Run].
//
// A sandbox has no network, a read-only root, no capabilities and a user id of
// its own. Its one door is a Unix socket, served by the handler in its [Spec].
// The first process in it is this very binary (see package guest), so any
// program or test binary that starts sandboxes must call guest.Main first.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"example.com/hoplog/sandbox/internal/wire"
)

// ErrUnavailable is in the error of [Open] when Podman cannot be used here.
var ErrUnavailable = errors.New("no sandbox can start here")

// Config chooses an engine.
type Config struct {
	NoIsolation    bool // run plain child processes, whose findings say so
	PrivateService bool // start a Podman service even if one is running
}

// A launcher is Podman, or the starter of plain processes.
type launcher interface {
	resolve(ctx context.Context, image string) (string, error)
	// check finds what is wrong with a Spec without starting it, and says whether a start could find more.
	check(ctx context.Context, spec *Spec) (needsTrial bool, err error)
	// launch starts a guest and sets it up. It leaves s fit to Close, even on failure.
	launch(ctx context.Context, s *Sandbox) error
	close() error
}

// An Engine starts sandboxes. Its methods may be called concurrently.
type Engine struct {
	launcher launcher
	isolated bool
	starting sync.WaitGroup
	close    func() error

	mu     sync.Mutex
	open   map[*Sandbox]bool
	closed bool
}

// Open returns an engine. It uses this user's running Podman service or starts
// a private one, and builds the default image if that is missing.
func Open(ctx context.Context, config Config) (*Engine, error) {
	if len(os.Args) > 1 && os.Args[1] == wire.Command {
		// Otherwise each guest would run the tests, and start more guests.
		return nil, errors.New("this binary was started as a guest, but did not call guest.Main")
	}
	e := &Engine{launcher: processes{}, isolated: !config.NoIsolation, open: map[*Sandbox]bool{}}
	e.close = sync.OnceValue(e.shutDown)
	if e.isolated {
		var err error
		e.launcher, err = openPodman(ctx, config)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w\nRun hoplog doctor, or pass --no-isolation", ErrUnavailable, err)
		}
	}
	return e, nil
}

// Isolated reports whether the engine's sandboxes are containers.
func (e *Engine) Isolated() bool { return e.isolated }

// Resolve returns the digest of an image in the local store, such as
// "sha256:4f…". As a Spec's Image, the digest names those very contents, even
// if the name moves. "" is the default image, which plain processes lack: for
// them its digest is "".
func (e *Engine) Resolve(ctx context.Context, image string) (string, error) {
	return e.launcher.resolve(ctx, image)
}

// Check reports what the host can tell would keep spec from starting. Under
// SELinux that is too little, so there it calls [Engine.Try].
func (e *Engine) Check(ctx context.Context, spec Spec) error {
	if err := spec.complete(); err != nil {
		return err
	}
	needsTrial, err := e.launcher.check(ctx, &spec)
	if err != nil || !needsTrial {
		return err
	}
	return e.Try(ctx, spec)
}

// Try starts a sandbox, sees from inside whether its command could start and
// its mounts be read, and removes it again. The command is not run.
func (e *Engine) Try(ctx context.Context, spec Spec) error {
	spec.trial = true
	spec.Terminal = false
	s, err := e.Start(ctx, spec)
	if err != nil {
		return err
	}
	return s.Close()
}

// Start makes a sandbox and measures it. The workload waits for [Sandbox.Run].
// A sandbox whose isolation is broken is removed, with an error that says how.
// ctx bounds only the start.
func (e *Engine) Start(ctx context.Context, spec Spec) (*Sandbox, error) {
	if err := spec.complete(); err != nil {
		return nil, fmt.Errorf("sandbox %q: %w", spec.Name, err)
	}
	s := newSandbox(spec)
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return nil, fmt.Errorf("sandbox %s: the engine is closed", spec.Name)
	}
	e.open[s] = true
	e.starting.Add(1)
	e.mu.Unlock()
	defer e.starting.Done()
	s.onClose(func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.open, s)
		return nil
	})
	if err := e.launcher.launch(ctx, s); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, errors.Join(fmt.Errorf("sandbox %s: %w", spec.Name, err), s.Close())
	}
	s.watch()
	return s, nil
}

// Close closes every sandbox, and stops the private service if there is one.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.starting.Wait()
	e.mu.Lock()
	open := slices.Collect(maps.Keys(e.open))
	e.mu.Unlock()
	errs := make([]error, len(open))
	var closing sync.WaitGroup
	for i, s := range open {
		closing.Go(func() { errs[i] = s.Close() })
	}
	closing.Wait()
	return errors.Join(append(errs, e.launcher.close())...)
}
