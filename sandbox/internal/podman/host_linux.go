// Package podman talks to Podman. Call [Connect] with the socket of a running
// service, or of one that [Service] starts.
//
// It uses only the base package of Podman's bindings: the others need C
// headers, which would break "go install".
package podman

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// SocketFile is the name of a private service's socket.
const SocketFile = "podman.sock"

// Rootless reports whether containers run in the user's own namespace.
func Rootless() bool { return os.Geteuid() != 0 }

// RunningSocket returns the socket of this user's Podman service, or "".
// Another user's service is of no use: it cannot reach our files.
func RunningSocket() string {
	path, chosen := strings.CutPrefix(os.Getenv("CONTAINER_HOST"), "unix://")
	switch {
	case chosen:
	case !Rootless():
		path = "/run/podman/podman.sock"
	case os.Getenv("XDG_RUNTIME_DIR") != "":
		path = filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "podman", "podman.sock")
	default:
		return ""
	}
	info, err := os.Stat(path)
	if err != nil || info.Mode().Type() != os.ModeSocket || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return ""
	}
	return path
}

// HasDefaultMounts reports whether a mounts.conf would have this user's running
// service copy files into each container. A private service ignores those.
func HasDefaultMounts() bool {
	folders := []string{"/usr/share", "/etc", filepath.Join(os.Getenv("HOME"), ".config"), os.Getenv("XDG_CONFIG_HOME")}
	return slices.ContainsFunc(folders, func(folder string) bool {
		text, _ := os.ReadFile(filepath.Join("/", folder, "containers", "mounts.conf"))
		return mountEntry.Match(text)
	})
}

var mountEntry = regexp.MustCompile(`(?m)^\s*[^#\s]`)

// Unified reports whether the host has cgroups of version 2 alone.
func Unified() bool {
	var fs unix.Statfs_t
	return unix.Statfs("/sys/fs/cgroup", &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

// Runtime returns the container runtime to ask for, or "" for Podman's choice.
// That is usually crun, which refuses a host with both versions of cgroups.
func Runtime() string {
	if Unified() {
		return ""
	}
	for _, runc := range []string{"runc", "/usr/sbin/runc"} {
		if _, err := exec.LookPath(runc); err == nil {
			return "runc"
		}
	}
	return ""
}

// Controllers lists the cgroup controllers that this user's containers can
// have. Asking for another is ignored at best, and fails the start at worst.
func Controllers() []string {
	if !Unified() {
		if Rootless() {
			return nil
		}
		return slices.DeleteFunc([]string{"cpu", "memory", "pids"}, func(name string) bool {
			_, err := os.Stat("/sys/fs/cgroup/" + name)
			return err != nil
		})
	}
	group := ""
	if Rootless() {
		// Podman gets its groups from the user's systemd, over the session bus.
		if _, err := os.Stat(filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "bus")); err != nil {
			return nil
		}
		group = fmt.Sprintf("user.slice/user-%d.slice/user@%[1]d.service", os.Geteuid())
	}
	list, _ := os.ReadFile(filepath.Join("/sys/fs/cgroup", group, "cgroup.controllers"))
	return strings.Fields(string(list))
}

// Command returns a command of the local Podman, in a process group of its
// own: Ctrl-C must not stop it half way.
func Command(ctx context.Context, args ...string) *exec.Cmd {
	if runtime := Runtime(); runtime != "" {
		args = append([]string{"--runtime", runtime}, args...)
	}
	cmd := exec.CommandContext(ctx, "podman", args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Podman puts sockets under TMPDIR, where a deep folder breaks them. The
	// others would send it to another machine, or make it speak to our systemd.
	dropped := []string{"TMPDIR", "CONTAINER_HOST", "CONTAINER_CONNECTION", "NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID"}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(dropped, name)
	})
	return cmd
}

// Run runs a Podman command to its end. The error has what it printed.
func Run(ctx context.Context, args ...string) error {
	if out, err := Command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("podman %s: %w: %s", args[0], err, strings.TrimSpace(string(out)))
	}
	return nil
}

// Service returns the command of a private service, with its socket in dir.
// The service ends with the thread that starts it.
func Service(dir string) *exec.Cmd {
	// Through its working folder, the socket's address is short however deep dir is.
	cmd := Command(context.Background(), "--default-mounts-file="+os.DevNull,
		"system", "service", "--time=0", "unix:///proc/self/cwd/"+SocketFile)
	cmd.Dir = dir
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	return cmd
}
