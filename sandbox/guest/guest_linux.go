package guest

import (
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
	"example.com/hoplog/verifier/rules/isolation"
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
func initialize(control *wire.Conn, setup *wire.Setup) (*isolation.Inside, error) {
	if !setup.Contained {
		return nil, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	if err := handOverStreams(control, setup.Terminal); err != nil {
		fmt.Fprintln(os.Stderr, "hoplog guest:", err) // the runner awaits descriptors, not a Hello
		os.Exit(125)
	}
	// The workload shares our user id. It must not trace us, or take our descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	return probe.Inside(setup.HostAddr)
}

// handOverStreams replaces the standard streams with three pipes or with a new
// terminal, and sends their far ends to the runner. Nothing of the host's, and
// least of all its terminal, is ever open in the sandbox.
func handOverStreams(control *wire.Conn, terminal bool) error {
	var near, far []int
	if terminal {
		master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("opening a terminal: %w", err)
		}
		number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
		if err = errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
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
			near, far = append(near, ends[ours]), append(far, ends[1-ours])
		}
	}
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
