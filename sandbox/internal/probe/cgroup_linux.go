package probe

import (
	"io/fs"
	"path"
	"strings"

	"example.com/hoplog/verifier/rules/isolation"
)

// cgroupLimits finds the tightest limits on the groups that a /proc/PID/cgroup
// file lists, under either version of cgroups. A parent's limit binds too.
func cgroupLimits(tree fs.FS, groups string) (limits isolation.Limits) {
	tighten := func(limit *int64, n int64) {
		if n > 0 && (*limit == 0 || n < *limit) {
			*limit = n
		}
	}
	for line := range strings.Lines(groups) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 || !path.IsAbs(parts[2]) {
			continue
		}
		hierarchy := parts[1] // empty in version 2
		if !strings.Contains(hierarchy, "cpu") && hierarchy != "memory" && hierarchy != "pids" && hierarchy != "" {
			continue
		}
		for group := parts[2]; ; group = path.Dir(group) {
			file := func(name string) string {
				data, _ := fs.ReadFile(tree, path.Join(".", hierarchy, group, name))
				return string(data)
			}
			tighten(&limits.Memory, bounded(file("memory.max")))
			tighten(&limits.Memory, bounded(file("memory.limit_in_bytes")))
			tighten(&limits.Pids, bounded(file("pids.max")))
			quota, period, ok := strings.Cut(file("cpu.max"), " ")
			if !ok {
				quota, period = file("cpu.cfs_quota_us"), file("cpu.cfs_period_us")
			}
			if bounded(period) > 0 {
				tighten(&limits.MilliCPUs, bounded(quota)*1000/bounded(period))
			}
			if group == "/" {
				break
			}
		}
	}
	return limits
}
