package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox/internal/probe"
	"example.com/hoplog/sandbox/internal/session"
	"example.com/hoplog/sandbox/internal/wire"
)

// hostRole plays the roles that run beside a container, not in it.
func hostRole(args []string) error {
	switch {
	case len(args) >= 2 && args[0] == wire.RoleReaper:
		return session.Reap(args[1], len(args) > 2)
	case len(args) == 4 && args[0] == wire.RoleLend:
		uid, err := strconv.Atoi(args[3])
		if err != nil {
			return err
		}
		return session.LendAsRoot(args[1], args[2], uid)
	case len(args) == 2 && args[0] == wire.RoleReturn:
		return session.ReturnAsRoot(args[1])
	}
	return errUsage
}

// initialize makes the guest fit to be the workload's parent, and measures the
// container if there is one.
func (g *guest) initialize(control *wire.Conn) (hello wire.Hello, err error) {
	if !g.Contained {
		return hello, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	// Measuring comes first, or the guest's own filter would pass for Podman's.
	hello.Inside, err = probe.Inside(g.HostAddr, g.Mounts)
	var listener []int
	if g.WatchPrograms {
		listener, hello.Unwatched = g.watchPrograms()
	}
	if err := handOverFiles(control, g.Terminal, listener); err != nil {
		fmt.Fprintln(os.Stderr, "hoplog guest:", err) // the runner awaits descriptors, not a Hello
		os.Exit(125)
	}
	// The workload shares our user id. It must not trace us, or take our descriptors.
	return hello, errors.Join(err, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// watchPrograms returns the listener for execs if there can be one, and what this host lacks.
func (g *guest) watchPrograms() (listener []int, unwatched string) {
	fd, err := listenForExecs()
	if err != nil {
		return nil, err.Error()
	}
	confine, err := limitWrites([]string{"/dev", "/tmp", cmp.Or(g.WorkDir, "/tmp")})
	if err != nil {
		return []int{fd}, fmt.Sprintf("without Landlock (%v), a process could rewrite another's arguments", err)
	}
	g.confine = confine
	return []int{fd}, ""
}

// handOverFiles replaces the standard streams with three pipes or with a new
// terminal, and gives their far ends to the runner, followed by more. Nothing of
// the host's, and least of all its terminal, is ever open in the sandbox.
func handOverFiles(control *wire.Conn, terminal bool, more []int) error {
	var near, far []int
	if terminal {
		master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("opening a terminal: %w", err)
		}
		number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
		err = errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
		if err != nil {
			return fmt.Errorf("unlocking a terminal: %w", err)
		}
		for range 3 {
			fd, err := unix.Open(fmt.Sprintf("/dev/pts/%d", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
			if err != nil {
				return fmt.Errorf("opening a terminal: %w", err)
			}
			near = append(near, fd)
		}
		far = []int{master}
	} else {
		for stream := range 3 {
			var ends [2]int
			if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
				return err
			}
			ours := min(stream, 1) // the reading end of the input, the writing end of the others
			near = append(near, ends[ours])
			far = append(far, ends[1-ours])
		}
	}
	far = append(far, more...)
	if err := control.SendFiles(far...); err != nil {
		return err
	}
	var err error
	for stream, fd := range near {
		err = errors.Join(err, unix.Dup3(fd, stream, 0), unix.Close(fd))
	}
	for _, fd := range far {
		err = errors.Join(err, unix.Close(fd))
	}
	return err
}

func childAttributes(setup *wire.Setup) *syscall.SysProcAttr {
	if setup.Contained && setup.Terminal {
		return &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	return nil
}

// await returns the command's status. Meanwhile it reaps the orphans that the
// guest inherits, which would otherwise use up the limit on processes.
func await(cmd *exec.Cmd) int {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == cmd.Process.Pid:
			return shellStatus(status)
		case err != nil && err != syscall.EINTR:
			return 125
		}
	}
}

// killDescendants ends what a plain process has left running. The children of
// each one killed fall to the guest, for the next round.
func killDescendants() {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err == syscall.ECHILD {
			return
		}
		if pid > 0 {
			continue
		}
		procs, _ := procfs.AllProcs()
		for _, proc := range procs {
			if stat, err := proc.Stat(); err == nil && stat.PPID == os.Getpid() {
				syscall.Kill(proc.PID, syscall.SIGKILL)
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
}
