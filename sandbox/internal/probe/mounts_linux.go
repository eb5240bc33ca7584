package probe

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// standardMounts are what Podman and the runtime put in every container.
var standardMounts = strings.Fields(`
	/ /dev /dev/pts /dev/mqueue /dev/console /dev/full /dev/null /dev/random /dev/tty /dev/urandom /dev/zero
	/etc/group /etc/hostname /etc/ld.so.preload /etc/localtime /etc/passwd /run/.containerenv`)

// unaskedMounts returns the mount points in table that are neither standard nor asked for.
func unaskedMounts(table []*mountinfo.Info, asked []string) (unasked []string) {
	expected := map[string]bool{}
	for _, path := range slices.Concat(standardMounts, asked) {
		expected[path] = true
		if target, err := filepath.EvalSymlinks(path); err == nil {
			expected[target] = true // the runtime follows an image's links
		}
	}
	for _, m := range table {
		if !expected[m.Mountpoint] && !kernelMount(m) {
			unasked = append(unasked, m.Mountpoint)
		}
	}
	slices.Sort(unasked)
	return slices.Compact(unasked)
}

// kernelMount reports whether m is a part of /proc or /sys, or a mask over one.
func kernelMount(m *mountinfo.Info) bool {
	if top := topFolder(m); top != "proc" && top != "sys" {
		return false
	}
	if strings.HasSuffix(m.FSType, "tmpfs") {
		return m.Root == "/" || m.Root == "/null"
	}
	return slices.Contains(kernelFileSystems, m.FSType)
}

var kernelFileSystems = strings.Fields(`
	proc sysfs cgroup cgroup2 binfmt_misc autofs bpf configfs debugfs efivarfs fusectl pstore securityfs selinuxfs tracefs`)

func topFolder(m *mountinfo.Info) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(m.Mountpoint, "/"), "/")
	return top
}
