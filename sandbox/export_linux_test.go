package sandbox

import "example.com/hoplog/sandbox/internal/podman"

// Alter has change edit the profile of each later container.
func (e *Engine) Alter(change func(*podman.Container)) { e.launcher.(*containers).alter = change }

// SessionDir returns the engine's private folder.
func (e *Engine) SessionDir() string { return e.launcher.(*containers).session.Dir }

const MaxDoorConns = maxDoorConns
