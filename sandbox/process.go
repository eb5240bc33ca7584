package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/verifier/rules/isolation"
)

// processes launches guests as plain children of this process.
type processes struct{}

func (processes) close() error { return nil }

func (processes) resolve(_ context.Context, image string) (string, error) {
	if image != "" {
		return "", fmt.Errorf("the image %q needs a sandbox, and cannot run with --no-isolation", image)
	}
	return "", nil
}

func (p processes) check(ctx context.Context, spec *Spec) (needsTrial bool, err error) {
	for _, m := range spec.Mounts {
		if m.Target != m.Source {
			return false, fmt.Errorf("with --no-isolation, %s cannot appear at %s", m.Source, m.Target)
		}
	}
	_, err = p.resolve(ctx, spec.Image)
	return false, err
}

func (p processes) launch(ctx context.Context, s *Sandbox) error {
	if _, err := p.check(ctx, &s.spec); err != nil {
		return err
	}
	temp, err := realPath(os.TempDir())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(temp, "hoplog-process-")
	if err != nil {
		return err
	}
	s.onClose(func() error { return os.RemoveAll(dir) })
	scratch := filepath.Join(dir, "tmp")
	if err := errors.Join(s.spec.writeFiles(dir), os.Chmod(dir, 0o700), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	if err := s.openDoor(dir); err != nil {
		return err
	}
	cmd, err := guestProcess(s.spec.Terminal)
	if err != nil {
		return err
	}
	cmd.Args = []string{"hoplog", wire.Command, wire.RoleWorkload, dir}
	cmd.Env = guestEnv
	cmd.WaitDelay = 10 * time.Second // for output that a stray process holds open
	if err := s.connectStreams(cmd); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		err := cmd.Wait()
		cancel(fmt.Errorf("the guest ended at once (%v): %q", err, s.output.excerpt()))
		close(exited)
	}()
	s.drained = func() { <-exited }
	s.onClose(func() error {
		// A guest that has lost its connection kills the workload's processes, then ends.
		wait := 10 * time.Second
		if s.control == nil {
			wait = 0
		}
		defer time.AfterFunc(wait, func() { cmd.Process.Kill() }).Stop()
		<-exited
		return nil
	})
	s.findings = isolation.Process()
	s.unwatched = "the agent had no sandbox"
	if err := s.accept(ctx); err != nil {
		return err
	}
	_, err = s.handshake(ctx, s.spec.setup(hostEnv("PATH", "PATHEXT", "SYSTEMROOT"), scratch), nil)
	return err
}

// guestEnv is the guest's own environment. A binary built with the race
// detector would otherwise sleep for a second as it exits.
var guestEnv = []string{"GORACE=atexit_sleep_ms=0"}

func (s *Sandbox) connectStreams(cmd *exec.Cmd) error {
	if s.spec.Terminal {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = s.spec.Stdin, s.spec.Stdout, s.spec.Stdout
		return nil
	}
	cmd.Stdout = s.output.to(s.spec.Stdout, false)
	cmd.Stderr = s.output.to(s.spec.Stderr, true)
	input, err := cmd.StdinPipe()
	s.begin = func() error { go feed(input, s.spec.Stdin); return nil }
	return err
}
