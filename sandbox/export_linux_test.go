package sandbox

import (
	"os"

	"example.com/hoplog/sandbox/internal/podman"
)

// Alter has change edit the profile of each later container.
func (e *Engine) Alter(change func(*podman.Container)) { e.launcher.(*containers).alter = change }

// ForbidTracing makes the host seem to refuse ptrace.
func (e *Engine) ForbidTracing() {
	e.launcher.(*containers).canTrace = func(int) error { return os.ErrPermission }
}

// EnforceSELinux makes the engine act as it does where SELinux is enforcing.
func (e *Engine) EnforceSELinux() { e.launcher.(*containers).enforcing = true }

// SessionDir returns the engine's private folder.
func (e *Engine) SessionDir() string { return e.launcher.(*containers).session.Dir }

const MaxDoorConns = maxDoorConns
