package guest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/sandbox/tunnel"
)

// prepare opens the door's port, and takes on the workload's environment and
// working folder.
func (g *guest) prepare() (err error) {
	if g.Workload != "" && g.workloads[g.Workload] == nil {
		return fmt.Errorf("there is no built-in workload %q", g.Workload)
	}
	// The server's port is held while the door's is chosen, so that they differ.
	if g.Serves && g.Workload == "" {
		held, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(g.Port))
		if err != nil {
			return err
		}
		defer held.Close()
		g.Port = held.Addr().(*net.TCPAddr).Port
	}
	g.door, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}

	os.Clearenv()
	var pairs []string
	for name, value := range map[string]string{
		wire.VarDoor:  "http://" + g.door.Addr().String(),
		wire.VarPort:  strconv.Itoa(g.Port),
		wire.VarFiles: filepath.Join(g.folder, wire.FilesDir),
	} {
		os.Setenv(name, value)
		pairs = append(pairs, "${"+name+"}", value)
	}
	fill := strings.NewReplacer(pairs...)
	for _, pair := range g.Env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, fill.Replace(value)); err != nil {
			return fmt.Errorf("variable %q: %w", name, err)
		}
	}
	for i, arg := range g.Command {
		g.Command[i] = fill.Replace(arg)
	}
	if g.Trial {
		return g.checkStart()
	}
	return os.Chdir(g.Dir)
}

// checkStart reports what would keep the workload from starting.
func (g *guest) checkStart() error {
	for _, path := range g.Readable {
		f, err := os.Open(path)
		if err != nil {
			// The runner has checked the file's mode, so what denies it is its label.
			return fmt.Errorf("%w. Under SELinux, let containers read what you mount there: "+
				"chcon -R -t container_file_t PATH", err)
		}
		f.Close()
	}
	if err := os.Chdir(g.Dir); err != nil || g.Workload != "" {
		return err
	}
	if _, err := exec.LookPath(g.Command[0]); err != nil {
		return fmt.Errorf("the command cannot start: %w%s", err, missingHint)
	}
	return nil
}

const missingHint = " (it must be in the image or a mount, and anyone must be allowed to run it)"

func (g *guest) startCommand(ended chan<- int) (interrupt func(syscall.Signal)) {
	cmd := exec.Command(g.Command[0], g.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = childAttributes(&g.Setup)
	err := g.confine()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		// The statuses are a shell's.
		status, hint := 126, ""
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = 127
		}
		if g.Contained {
			hint = missingHint
		}
		fmt.Fprintf(os.Stderr, "hoplog: %v%s\n", err, hint)
		ended <- status
		return func(syscall.Signal) {}
	}
	go func() { ended <- await(cmd) }()
	if g.Serves {
		go func() {
			fmt.Fprintln(os.Stderr, "hoplog: calls no longer reach this sandbox:", g.expose())
			ended <- 125
		}()
	}
	return func(s syscall.Signal) { cmd.Process.Signal(s) }
}

// expose offers the command's port to the runner, once it is listening.
func (g *guest) expose() error {
	addr := "127.0.0.1:" + strconv.Itoa(g.Port)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			break
		}
		time.Sleep(pause)
	}
	l, err := g.listen(context.Background())
	if err != nil {
		return err
	}
	return tunnel.Forward(l, addr)
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
