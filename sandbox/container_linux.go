package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/probe"
	"example.com/hoplog/sandbox/internal/session"
	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/verifier/rules/isolation"
)

// sharedDir is the only part of a container's folder that the container sees.
const sharedDir = "shared"

func (c *containers) check(_ context.Context, spec *Spec) (needsTrial bool, err error) {
	for _, m := range spec.Mounts {
		if m.Source != "" {
			err = cmp.Or(err, expose(map[string]string{}, m, ""))
		}
	}
	return c.enforcing, cmp.Or(checkSharing(spec, c.session.Dir), err)
}

func (c *containers) launch(ctx context.Context, s *Sandbox) error {
	ctx, cancel := context.WithTimeout(ctx, podmanTimeout)
	defer cancel()
	image, err := c.image(ctx, s.spec.Image)
	if err != nil {
		return err
	}
	setup, err := containedSetup(&s.spec, image)
	if err != nil {
		return err
	}
	if err := checkSharing(&s.spec, c.session.Dir); err != nil {
		return err
	}
	dir := filepath.Join(c.session.Dir, fmt.Sprintf("%d-%s", c.count.Add(1), s.spec.Name))
	secondDoor := s.spec.secondDoor() // before the work folder is lent, and perhaps closed to us
	container, err := c.prepare(s, dir, image)
	if err != nil {
		return err
	}
	setup.Mounts, err = mountPoints(container.Mounts)
	if err != nil {
		return err
	}
	s.resolvedMounts = resolveMounts(container.Mounts)
	if c.alter != nil {
		c.alter(container)
	}
	// A request that is abandoned goes on in the service, and could outrun the removal.
	detached, cancelDetached := context.WithTimeout(context.WithoutCancel(ctx), podmanTimeout)
	defer cancelDetached()
	if err := c.client.Start(detached, container); err != nil {
		return err
	}

	alive, stop := c.whileRunning(ctx, container.Name)
	defer stop()
	inside, err := c.setUpGuest(alive, s, setup)
	if err != nil {
		if text, _ := os.ReadFile(filepath.Join(dir, session.GuestLog)); len(text) > 0 {
			err = fmt.Errorf("%w: %q", err, text[:min(len(text), 2*kept)])
		}
		return err
	}

	s.findings = isolation.Report{
		Version: isolation.Version, Kind: isolation.KindPodman,
		Image: cmp.Or(s.spec.Image, podman.EmptyName), ImageDigest: "sha256:" + image.ID,
		HostSystem: s.spec.HostSystem, WorkDir: s.spec.WorkTarget, Asked: s.spec.Limits.asked(), Inside: inside,
		SecondDoor: strings.ToValidUTF8(secondDoor, "\uFFFD"),
	}
	for _, m := range s.spec.Mounts {
		s.findings.Mounts = append(s.findings.Mounts, m.Target)
	}
	// Where the host hides other users' processes, the findings say that this is lacking.
	s.findings.Host, _ = probe.Host(probe.Peer(s.control.UnixConn))
	if isolated := isolation.Judge(s.findings).Isolation; isolated.Status == isolation.Broken {
		return fmt.Errorf("it was not isolated, so nothing was run: it %s", strings.Join(isolated.Reasons, "; it "))
	}
	return nil
}

// setUpGuest tells the guest of a started container what to do, and returns what it measured.
func (c *containers) setUpGuest(ctx context.Context, s *Sandbox, setup wire.Setup) (*isolation.Inside, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	setup.HostAddr = listener.Addr().String()
	if err := s.accept(ctx); err != nil {
		return nil, err
	}
	if s.spec.Exec != nil {
		err := c.canTrace(probe.Peer(s.control.UnixConn))
		setup.WatchPrograms = err == nil
		if err != nil {
			s.unwatched = fmt.Sprintf("the host does not let hoplog trace the sandbox (%v)", err)
		}
	}
	return s.handshake(ctx, setup, s.takeFiles)
}

// prepare makes all that a container needs on the host, and returns its profile.
func (c *containers) prepare(s *Sandbox, dir string, image *podman.Image) (*podman.Container, error) {
	uid, releaseUID, err := session.ReserveUID()
	if err != nil {
		return nil, err
	}
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), podmanTimeout)
		defer cancel()
		defer releaseUID()
		if c.client.Remove(ctx, session.Container(dir)) != nil {
			return session.Remove(dir) // the service may have been stopped along with us
		}
		return session.Release(dir)
	})
	shared := filepath.Join(dir, sharedDir)
	if err := s.spec.writeFiles(shared); err != nil {
		return nil, err
	}
	c.staging.Lock()
	err = c.program.Refresh()
	c.staging.Unlock()
	if err != nil {
		return nil, err
	}
	container, err := c.profile(&s.spec, dir, image, uid)
	if err != nil {
		return nil, err
	}
	if err := withLabel(container, dir, func() error { return s.openDoor(shared) }); err != nil {
		return nil, err
	}
	if s.spec.WorkDir != "" {
		err = session.Lend(dir, s.spec.WorkDir, uid)
	}
	return container, err
}

// containedSetup gives the workload what its image asks for. The guest itself
// gets none of it, or an LD_PRELOAD there would run before the measuring.
func containedSetup(spec *Spec, image *podman.Image) (wire.Setup, error) {
	base := append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, image.Config.Env...)
	if spec.HostSystem {
		base = append(base, hostEnv("PATH")...)
	}
	setup := spec.setup(base, "/tmp")
	setup.Contained = true
	setup.WorkDir = spec.WorkTarget
	for _, m := range spec.Mounts {
		setup.Readable = append(setup.Readable, m.Target)
	}
	setup.Dir = cmp.Or(spec.Dir, spec.WorkTarget, image.Config.WorkingDir, setup.Dir)
	if spec.Workload == "" && len(spec.Command) == 0 {
		setup.Command = slices.Concat(image.Config.Entrypoint, image.Config.Cmd)
		if len(setup.Command) == 0 {
			return setup, fmt.Errorf("the image %q has no command of its own: give one", spec.Image)
		}
	}
	return setup, nil
}

// whileRunning returns a context that ends if the container does. A guest
// normally connects before the first look.
func (c *containers) whileRunning(ctx context.Context, name string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			if running, err := c.client.Running(ctx, name); err == nil && !running {
				cancel(errors.New("the guest ended at once"))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
