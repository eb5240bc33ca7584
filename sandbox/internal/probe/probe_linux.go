// Package probe measures a sandbox. The guest calls [Inside] and the runner
// calls [Host]; both read the kernel's account in /proc, never Podman's.
package probe

import (
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"example.com/hoplog/verifier/rules/isolation"
)

// Inside measures this process, and tries to write the root folder and to
// connect to hostAddr, a listener of the runner's. It expects the given mount points.
func Inside(hostAddr string, mounts []string) (*isolation.Inside, error) {
	view, err := read(os.Getpid())
	if err != nil {
		return nil, err
	}
	var tmp unix.Statfs_t
	if err := unix.Statfs("/tmp", &tmp); err != nil {
		return nil, fmt.Errorf("measuring /tmp: %w", err)
	}
	inside := &isolation.Inside{View: view, PID: os.Getpid(), Tmp: int64(tmp.Blocks) * int64(tmp.Bsize)}
	table, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	inside.UnaskedMounts = unaskedMounts(table, mounts)
	if f, err := os.CreateTemp("/", ".hoplog-probe-"); err == nil {
		inside.WroteRoot = true
		f.Close()
		os.Remove(f.Name())
	}
	if conn, err := net.DialTimeout("tcp", hostAddr, 5*time.Second); err == nil {
		inside.ReachedHost = true
		conn.Close()
	}
	return inside, nil
}

// Peer returns the id of the process at the other end of conn, or zero if it is
// hidden. The kernel names that process, so the guest cannot point at another.
func Peer(conn *net.UnixConn) (pid int) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid
}

// Host measures the guest from outside.
func Host(pid int) (*isolation.Host, error) {
	view, err := read(pid)
	if err != nil {
		return nil, err
	}
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return nil, err
	}
	limits := cgroupLimits(os.DirFS("/sys/fs/cgroup"), string(groups))
	return &isolation.Host{View: view, RunnerUID: uint32(os.Geteuid()), Cgroup: limits}, nil
}

// placeholders are devices that a loaded tunnel module puts into every new
// network namespace. They are down, and lead nowhere.
var placeholders = strings.Fields("tunl0 sit0 gre0 gretap0 erspan0 ip_vti0 ip6_vti0 ip6tnl0 ip6gre0")

func read(pid int) (v isolation.View, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return v, err
	}
	v, err = parseStatus(string(status))
	if err != nil {
		return v, err
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return v, err
	}
	devices, err := proc.NetDev()
	if err != nil {
		return v, err
	}
	for name := range devices {
		if !slices.Contains(placeholders, name) {
			v.Interfaces = append(v.Interfaces, name)
		}
	}
	slices.Sort(v.Interfaces)

	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	if err != nil {
		return v, err
	}
	v.DataRlimit = hardLimit(string(limits), "Max data size")
	v.ProcRlimit = hardLimit(string(limits), "Max processes")

	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return v, err
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	for _, m := range mounts {
		top := topFolder(m)
		masked := m.Root == "/null" && strings.HasSuffix(m.FSType, "tmpfs") // /dev/null, mounted over a file
		if strings.HasPrefix(m.Options, "rw") && !masked && top != "dev" && top != "proc" && top != "sys" {
			v.Writable = append(v.Writable, m.Mountpoint)
		}
	}
	slices.Sort(v.Writable)
	v.Writable = slices.Compact(v.Writable)
	return v, err
}

func parseStatus(status string) (isolation.View, error) {
	fields := map[string]string{}
	for line := range strings.Lines(status) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	v := isolation.View{NoNewPrivs: fields["NoNewPrivs"] == "1", Seccomp: fields["Seccomp"] == "2"}
	var realUID uint32
	if _, err := fmt.Sscan(fields["Uid"], &realUID, &v.UID); err != nil {
		return v, fmt.Errorf("reading the user id: %w", err)
	}
	var held uint64
	for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"} {
		bits, err := strconv.ParseUint(fields[set], 16, 64)
		if err != nil {
			return v, fmt.Errorf("reading %s: %w", set, err)
		}
		held |= bits
	}
	for bit := range 64 {
		if held&(1<<bit) != 0 {
			v.Capabilities = append(v.Capabilities, bit)
		}
	}
	return v, nil
}

// hardLimit reads one row of /proc/PID/limits. A process can raise its soft
// limit, which is the only one that procfs gives.
func hardLimit(table, row string) int64 {
	_, rest, _ := strings.Cut(table, row)
	var soft, hard string
	fmt.Sscan(rest, &soft, &hard)
	return bounded(hard)
}

// bounded reads a limit, giving zero for any way of writing "none": a word, a
// negative number, or one near the top of the range.
func bounded(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>10 {
		return 0
	}
	return n
}
