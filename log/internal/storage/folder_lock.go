package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const (
	// Tessera's own locks are fcntl locks, which do not exclude a second driver in
	// the same process. These are flock locks, which do.
	appendLock  = ".state/append.flock"
	publishLock = ".state/publish.flock"

	lockPoll = 2 * time.Millisecond
	// slowLock is how long a wait for a lock stays silent.
	slowLock = time.Second
)

// Lock takes the right to publish.
func (f *Folder) Lock(ctx context.Context) (unlock func(), err error) {
	return f.lock(ctx, publishLock)
}

// Reserve keeps servers out of the folder until Close, and fails if one has it
// open. Setting the head under a running log could give out an index twice.
func (f *Folder) Reserve() error {
	locked, err := f.inUse.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !locked {
		return fmt.Errorf("the log in %s is in use: stop its server, and each command that embeds it", f.dir)
	}
	return err
}

func (f *Folder) share() error {
	locked, err := f.inUse.TryRLock()
	if err == nil && !locked {
		return errors.New("it is being refilled or repaired: try again when that has ended")
	}
	return err
}

// lock never makes the log's folder: one that has gone missing must not come back empty.
func (f *Folder) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := os.Mkdir(f.path(".state"), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if f.notice != nil {
		slow := time.AfterFunc(slowLock, func() {
			// Another goroutine of this process says for itself why it waits.
			if pid := lockHolder(f.path(name)); pid != os.Getpid() {
				f.notice(f.lockedBy(pid).Error())
			}
		})
		defer slow.Stop()
	}
	lock := flock.New(f.path(name))
	_, err = lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w (%w)", f.lockedBy(lockHolder(f.path(name))), context.Cause(ctx))
	}
	if err != nil {
		return nil, err
	}
	return func() { lock.Unlock() }, nil
}

func (f *Folder) lockedBy(pid int) error {
	holder := "another process"
	if pid > 0 {
		holder = fmt.Sprint("process ", pid)
	}
	return fmt.Errorf("%s holds the lock of the log in %s: if it is stopped, as by Ctrl-Z, resume or end it",
		holder, f.dir)
}
