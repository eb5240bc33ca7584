package sandbox

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/internal/session"
	"example.com/hoplog/sandbox/internal/wire"
	"example.com/hoplog/verifier/rules/isolation"
)

// profile describes the container of one sandbox. It sets even what Podman
// does by default, since a containers.conf can change any default.
func (c *containers) profile(spec *Spec, dir string, image *podman.Image, uid int) (*podman.Container, error) {
	private, root := podman.Namespace{Mode: "private"}, guestRoot()
	container := &podman.Container{
		Name:     session.Container(dir),
		Labels:   map[string]string{"hoplog.party": spec.Name},
		Hostname: "sandbox",
		Runtime:  podman.Runtime(),
		Remove:   true,
		Volatile: true,
		Log:      podman.Log{Driver: "k8s-file", Path: filepath.Join(dir, session.GuestLog), Size: 1 << 20},

		// The image gives files and nothing else: no volume, health check, entry point or variable.
		Image:        image.ID,
		ImageVolumes: "ignore",
		Health:       map[string][]string{"Test": {"NONE"}},
		Entrypoint:   c.program.Argv(root),
		Command:      []string{wire.Command, wire.RoleWorkload, filepath.Join(root, sharedDir)},
		Dir:          "/",
		UnsetEnv:     true,
		Env:          map[string]string{"GOMAXPROCS": strconv.Itoa(int(math.Ceil(spec.Limits.CPUs)))},
		Mask:         []string{"/etc/ld.so.preload"}, // our loader would obey the image's
		ImageHosts:   true,
		ImageDNS:     true,
		Systemd:      "false",
		Notify:       "ignore",

		User:        fmt.Sprintf("%d:%[1]d", uid),
		PasswdEntry: "sandbox:x:$UID:$GID::/tmp:/bin/sh",
		CapDrop:     []string{"ALL"},
		NoNewPrivs:  true,
		ReadOnly:    true,
		Network:     podman.Namespace{Mode: "none"},
		PIDs:        private, IPC: private, UTS: private,
		// Rootless, this is the user's own namespace, where uid is a subordinate id. A
		// mapping for each container would make Podman copy the whole image each time.
		Users: podman.Namespace{Mode: "host"},

		Resources: spec.Limits.resources(podman.Controllers()),
		Rlimits:   spec.Limits.rlimits(),
	}
	for _, pair := range guestEnv {
		name, value, _ := strings.Cut(pair, "=")
		container.Env[name] = value
	}

	var err error
	container.Mounts, err = c.mounts(spec, dir, root)
	return container, err
}

func (l Limits) asked() isolation.Limits {
	return isolation.Limits{Memory: l.Memory, Pids: int64(l.Pids), MilliCPUs: int64(l.CPUs * 1000), Tmp: l.Tmp}
}

// resources returns those of the limits that the given controllers enforce.
func (l Limits) resources(controllers []string) *specs.LinuxResources {
	r := new(specs.LinuxResources)
	if slices.Contains(controllers, "memory") {
		r.Memory = &specs.LinuxMemory{Limit: &l.Memory, Swap: &l.Memory}
	}
	if slices.Contains(controllers, "pids") {
		r.Pids = &specs.LinuxPids{Limit: int64(l.Pids)}
	}
	if slices.Contains(controllers, "cpu") {
		r.CPU = &specs.LinuxCPU{Quota: new(l.asked().MilliCPUs * 100), Period: new(uint64(100_000))}
	}
	return r
}

// rlimits back the cgroup limits, which a rootless user may not get. None
// exceeds our own hard limit, or the container would not start.
func (l Limits) rlimits() []specs.POSIXRlimit {
	limit := func(name string, resource int, want uint64) specs.POSIXRlimit {
		var own unix.Rlimit
		if unix.Getrlimit(resource, &own) == nil {
			want = min(want, own.Max)
		}
		return specs.POSIXRlimit{Type: name, Soft: want, Hard: want}
	}
	return []specs.POSIXRlimit{
		limit("data", unix.RLIMIT_DATA, uint64(l.Memory/4*3)),
		limit("nproc", unix.RLIMIT_NPROC, uint64(l.Pids)),
		limit("nofile", unix.RLIMIT_NOFILE, 16384),
		limit("core", unix.RLIMIT_CORE, 0),
	}
}
