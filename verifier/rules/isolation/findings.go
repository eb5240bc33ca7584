// Package isolation holds what was measured of a party's sandbox, and judges
// it. Call [Judge] on a [Report].
//
// The runner and the verifier share this code, so it does no I/O. A Report is
// stored as JSON in the record: a change that would alter the meaning of a stored
// report needs a new [Version].
package isolation

// Version is the version of the Report format.
const Version = 1

// A Kind says how a party ran.
type Kind string

const (
	KindPodman  Kind = "podman"  // in a container
	KindProcess Kind = "process" // as a plain child process
	KindOutside Kind = "outside" // somewhere else, connected with a token
)

// A Report describes one party's sandbox just before its workload began. Only
// a report of KindPodman has more than a version and a kind.
type Report struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`

	Image       string   `json:"image,omitempty"`        // as it was asked for
	ImageDigest string   `json:"image_digest,omitempty"` // of the image's configuration, which names its layers
	HostSystem  bool     `json:"host_system,omitzero"`   // the host's system folders are mounted read-only
	Mounts      []string `json:"mounts,omitempty"`       // other read-only mounts, by their path inside
	WorkDir     string   `json:"work_dir,omitempty"`     // the one host folder that it may write
	Asked       Limits   `json:"asked,omitzero"`
	// SecondDoor is a socket or FIFO in one of the mounts that any user may write to.
	SecondDoor string `json:"second_door,omitempty"`

	Inside *Inside `json:"inside,omitempty"`
	Host   *Host   `json:"host,omitempty"` // nil if the host's /proc hides the guest
}

// Limits are resource limits. Zero means none.
type Limits struct {
	Memory    int64 `json:"memory"` // bytes, for all processes together
	Pids      int64 `json:"pids"`   // processes and threads
	MilliCPUs int64 `json:"milli_cpus"`
	Tmp       int64 `json:"tmp"` // bytes that /tmp holds
}

// A View is the kernel's account of the guest process. It is read twice, from
// inside and from the host.
type View struct {
	UID          uint32   `json:"uid"`          // as the reader's user namespace numbers it
	Capabilities []int    `json:"capabilities"` // those in any of the five sets
	NoNewPrivs   bool     `json:"no_new_privs"`
	Seccomp      bool     `json:"seccomp"`
	Interfaces   []string `json:"interfaces"`
	Writable     []string `json:"writable"`    // mount points, apart from /dev, /proc and /sys
	DataRlimit   int64    `json:"data_rlimit"` // hard limits; zero means none
	ProcRlimit   int64    `json:"proc_rlimit"`
}

// Inside is what the guest saw and tried.
type Inside struct {
	View
	PID         int   `json:"pid"`
	WroteRoot   bool  `json:"wrote_root"`   // it created a file in /
	ReachedHost bool  `json:"reached_host"` // it connected to a listener on the host's loopback
	Tmp         int64 `json:"tmp"`          // size of /tmp

	// UnaskedMounts are mount points that hoplog did not ask for, such as those of Podman's mounts.conf.
	UnaskedMounts []string `json:"unasked_mounts,omitempty"`
}

// Host is what the runner saw of the process at the other end of the door.
type Host struct {
	View
	RunnerUID uint32 `json:"runner_uid"`
	Cgroup    Limits `json:"cgroup"` // the tightest limits on its control groups; Tmp is unused
}

// Process is the report of a party that ran as a plain child process.
func Process() Report { return Report{Version: Version, Kind: KindProcess} }

// Outside is the report of a party that connected from outside.
func Outside() Report { return Report{Version: Version, Kind: KindOutside} }
