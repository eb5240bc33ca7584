package isolation

import (
	"fmt"
	"slices"
)

// A Status says how well a guarantee held. The zero Status is Broken, so that
// a Finding that nobody made is never a pass.
type Status int

const (
	Broken Status = iota // the report claims a sandbox, and its measurements deny it
	Weaker               // the report honestly records less than the full guarantee
	Held
)

func (s Status) String() string {
	switch s {
	case Held:
		return "held"
	case Weaker:
		return "weaker"
	}
	return "broken"
}

// A Finding is a status, with a reason for each way in which it falls short of
// Held. A reason reads on from the party's name: "red" + " ran as root".
type Finding struct {
	Status  Status
	Reasons []string
}

// A Judgement is the outcome of [Judge].
type Judgement struct {
	Isolation Finding // could it reach anything but its door?
	Limits    Finding // were memory, processes, CPU and /tmp bounded?
}

// Judge says what a report shows.
func Judge(r Report) Judgement {
	both := func(status Status, reason string) Judgement {
		return Judgement{Finding{status, []string{reason}}, Finding{status, []string{reason}}}
	}
	switch {
	case r.Version != Version:
		return both(Broken, fmt.Sprintf("has findings of version %d, not %d", r.Version, Version))
	case r.Kind == KindProcess:
		return both(Weaker, "ran as a plain process, with no sandbox")
	case r.Kind == KindOutside:
		return both(Weaker, "connected from outside, with no sandbox")
	case r.Kind != KindPodman:
		return both(Broken, fmt.Sprintf("has findings of the unknown kind %q", r.Kind))
	case r.Inside == nil:
		return both(Broken, "was not measured from inside its sandbox")
	}
	return Judgement{judgeIsolation(r), judgeLimits(r)}
}

// lower caps the status and adds the reason, if cond is true.
func (f *Finding) lower(cond bool, to Status, format string, args ...any) {
	if !cond {
		return
	}
	f.Status = min(f.Status, to)
	if reason := fmt.Sprintf(format, args...); !slices.Contains(f.Reasons, reason) {
		f.Reasons = append(f.Reasons, reason)
	}
}

func judgeIsolation(r Report) Finding {
	f := Finding{Status: Held}
	f.lower(r.ImageDigest == "", Broken, "ran an image with no recorded digest")
	f.lower(r.Inside.PID != 1, Broken, "shared its process list with others")
	f.lower(r.Inside.WroteRoot, Broken, "could write to its root folder")
	f.lower(r.Inside.ReachedHost, Broken, "could connect to the host's loopback")
	f.lower(len(r.Inside.UnaskedMounts) > 0, Broken, "had the unasked mounts %q", r.Inside.UnaskedMounts)
	f.lower(r.SecondDoor != "", Weaker, "could reach the host through %.200q", r.SecondDoor)
	f.judgeView(r.Inside.View, r.WorkDir)
	if r.Host == nil {
		f.lower(true, Weaker, "could not be cross-checked from the host")
		return f
	}
	f.judgeView(r.Host.View, r.WorkDir)
	f.lower(r.Host.UID == r.Host.RunnerUID, Broken, "ran under the runner's own user id")
	return f
}

func (f *Finding) judgeView(v View, workDir string) {
	f.lower(v.UID == 0, Broken, "ran as root")
	f.lower(len(v.Capabilities) > 0, Broken, "kept the capabilities %v", v.Capabilities)
	f.lower(!v.NoNewPrivs, Broken, "could gain privileges")
	f.lower(!v.Seccomp, Weaker, "had no system call filter")
	f.lower(!slices.Equal(v.Interfaces, []string{"lo"}), Broken,
		"had the network interfaces %q, not loopback alone", v.Interfaces)
	for _, mount := range v.Writable {
		lent := mount == workDir && workDir != "" && workDir != "/"
		f.lower(mount != "/tmp" && !lent, Broken, "had %q mounted writable", mount)
	}
}

func judgeLimits(r Report) Finding {
	f := Finding{Status: Held}
	within := func(got, asked int64) bool { return 0 < got && got <= asked }
	view, cgroup := r.Inside.View, Limits{}
	if r.Host != nil {
		cgroup = r.Host.Cgroup
		f.lower(r.Host.DataRlimit != view.DataRlimit || r.Host.ProcRlimit != view.ProcRlimit, Broken,
			"reported other limits than the host saw")
	}
	if !within(cgroup.Memory, r.Asked.Memory) {
		each := within(view.DataRlimit, r.Asked.Memory)
		f.lower(each, Weaker, "had a memory limit for each process, but none in total")
		f.lower(!each, Weaker, "had no memory limit")
	}
	// The rlimit counts a user's processes, and the user is this sandbox's alone.
	f.lower(!within(cgroup.Pids, r.Asked.Pids) && !within(view.ProcRlimit, r.Asked.Pids), Weaker,
		"had no limit on processes")
	f.lower(!within(cgroup.MilliCPUs, r.Asked.MilliCPUs), Weaker, "had no CPU limit")
	f.lower(!within(r.Inside.Tmp, r.Asked.Tmp), Weaker, "had no limit on the size of /tmp")
	return f
}
