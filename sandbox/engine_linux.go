package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/opencontainers/selinux/go-selinux"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/self"
	"example.com/hoplog/sandbox/internal/session"
	"example.com/hoplog/sandbox/internal/wire"
)

// podmanTimeout bounds each call to Podman. It is long, for a busy machine.
const podmanTimeout = 2 * time.Minute

// containers launches guests in Podman containers.
type containers struct {
	session *session.Session
	client  *podman.Client
	empty   *podman.Image
	count   atomic.Int64

	staging sync.Mutex
	program *self.Program

	enforcing bool // SELinux is

	// Tests set these, to weaken the profile and to stand in for a stricter host.
	alter    func(*podman.Container)
	canTrace func(pid int) error
}

func guestProcess(terminal bool) (*exec.Cmd, error) {
	// In a session of its own, a workload hears of Ctrl-C from the runner alone.
	return &exec.Cmd{Path: "/proc/self/exe", SysProcAttr: &syscall.SysProcAttr{Setsid: !terminal}}, nil
}

func openPodman(ctx context.Context, config Config) (_ launcher, err error) {
	if err := firstFault(prerequisites()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, podmanTimeout)
	defer cancel()
	c := &containers{enforcing: selinux.EnforceMode() == selinux.Enforcing, canTrace: canTrace}
	private := config.PrivateService || podman.HasDefaultMounts()
	if path := podman.RunningSocket(); path != "" && !private && listening(ctx, path) {
		c.client, _ = podman.Connect(ctx, path) // if it does not answer, ours will
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	c.session, err = session.Open(c.client == nil)
	if err != nil {
		return nil, err
	}
	c.program, err = self.Stage(c.session.Dir)
	if err != nil {
		return nil, err
	}
	if c.client == nil {
		if err := c.connectPrivately(ctx); err != nil {
			return nil, err
		}
	}
	c.empty, err = c.client.Empty(ctx)
	if err != nil {
		return nil, fmt.Errorf("building the default image: %w", err)
	}
	return c, nil
}

func listening(ctx context.Context, path string) bool {
	conn, err := wire.DialUnix(ctx, path)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (c *containers) connectPrivately(ctx context.Context) (err error) {
	path := filepath.Join(c.session.Dir, podman.SocketFile)
	for !listening(ctx, path) {
		select {
		case <-time.After(4 * time.Millisecond):
		case <-c.session.Ended:
			return fmt.Errorf("the Podman service did not start: %s", c.session.Log())
		case <-ctx.Done():
			return fmt.Errorf("the Podman service did not start in time: %s", c.session.Log())
		}
	}
	c.client, err = podman.Connect(ctx, path)
	return err
}

func (c *containers) close() error {
	if c.client != nil {
		c.client.Close()
	}
	if c.session == nil {
		return nil
	}
	return c.session.Close()
}

func (c *containers) resolve(ctx context.Context, name string) (string, error) {
	image, err := c.image(ctx, name)
	if err != nil {
		return "", err
	}
	return "sha256:" + image.ID, nil
}

func (c *containers) image(ctx context.Context, name string) (*podman.Image, error) {
	if name == "" || name == "sha256:"+c.empty.ID {
		return c.empty, nil
	}
	image, err := c.client.Image(ctx, name)
	if podman.NotFound(err) {
		err = errors.New("it is not in Podman's store; fetch it first, with podman pull, load or build")
	}
	if err != nil {
		return nil, fmt.Errorf("image %q: %w", name, err)
	}
	return image, nil
}
