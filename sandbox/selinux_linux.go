package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/selinux/go-selinux"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/self"
)

// withLabel calls listen. Where SELinux is on, it first gives the container a
// private level, and has the socket made with the container's label: a
// container may not connect to a socket that carries the host's.
func withLabel(container *podman.Container, dir string, listen func() error) error {
	if !selinux.GetEnabled() {
		return listen()
	}
	level := label(container, dir)
	done := make(chan error)
	go func() {
		// The setting belongs to the thread, which ends with this goroutine.
		runtime.LockOSThread()
		if err := selinux.SetSocketLabel("system_u:system_r:container_t:" + level); err != nil {
			done <- errors.Join(errors.New("labelling the door for SELinux"), err)
			return
		}
		done <- listen()
	}()
	return <-done
}

// label picks a level, and has Podman relabel what is the sandbox's own: its
// folder and work folder privately, and the guest for all containers.
func label(container *podman.Container, dir string) string {
	low := rand.N(1023)
	level := fmt.Sprintf("s0:c%d,c%d", low, low+1+rand.N(1023-low))
	container.SELinux = []string{"level:" + level}
	for i := range container.Mounts {
		switch m := &container.Mounts[i]; {
		case m.Type != "bind":
		case strings.HasPrefix(m.Source, dir+"/") || slices.Contains(m.Options, "rw"):
			m.Options = append(m.Options, "Z")
		case m.Source == filepath.Join(filepath.Dir(dir), self.Name):
			m.Options = append(m.Options, "z")
		}
	}
	return level
}
