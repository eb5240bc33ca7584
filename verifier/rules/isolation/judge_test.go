package isolation

import (
	"strings"
	"testing"
)

func sound() Report {
	view := func(uid uint32) View {
		return View{UID: uid, NoNewPrivs: true, Seccomp: true, Interfaces: []string{"lo"},
			Writable: []string{"/job", "/tmp"}, DataRlimit: 750, ProcRlimit: 64}
	}
	limits := Limits{Memory: 1000, Pids: 64, MilliCPUs: 2000, Tmp: 100}
	return Report{
		Version: Version, Kind: KindPodman, ImageDigest: "sha256:00", WorkDir: "/job", Asked: limits,
		Inside: &Inside{View: view(20000), PID: 1, Tmp: 100},
		Host:   &Host{View: view(119999), RunnerUID: 1000, Cgroup: limits},
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		reason            string
		change            func(*Report)
		isolation, limits Status
	}{
		{"", func(*Report) {}, Held, Held},
		{"", func(r *Report) { r.Host.Cgroup.Pids = 0 }, Held, Held},
		{"version 0", func(r *Report) { *r = Report{} }, Broken, Broken},
		{"plain process", func(r *Report) { *r = Process() }, Weaker, Weaker},
		{"from outside", func(r *Report) { *r = Outside() }, Weaker, Weaker},
		{"unknown kind", func(r *Report) { r.Kind = "vm" }, Broken, Broken},
		{"not measured", func(r *Report) { r.Inside = nil }, Broken, Broken},
		{"cross-checked", func(r *Report) { r.Host = nil }, Weaker, Weaker},
		{"no recorded digest", func(r *Report) { r.ImageDigest = "" }, Broken, Held},
		{"process list", func(r *Report) { r.Inside.PID = 7 }, Broken, Held},
		{"root folder", func(r *Report) { r.Inside.WroteRoot = true }, Broken, Held},
		{"host's loopback", func(r *Report) { r.Inside.ReachedHost = true }, Broken, Held},
		{"reach the host", func(r *Report) { r.SecondDoor = "/job/socket" }, Weaker, Held},
		{"unasked mounts", func(r *Report) { r.Inside.UnaskedMounts = []string{"/run/secrets"} }, Broken, Held},
		{"as root", func(r *Report) { r.Inside.UID = 0 }, Broken, Held},
		{"as root", func(r *Report) { r.Host.UID = 0 }, Broken, Held},
		{"runner's own", func(r *Report) { r.Host.UID = 1000 }, Broken, Held},
		{"capabilities [21]", func(r *Report) { r.Host.Capabilities = []int{21} }, Broken, Held},
		{"gain privileges", func(r *Report) { r.Inside.NoNewPrivs = false }, Broken, Held},
		{"system call", func(r *Report) { r.Host.Seccomp = false }, Weaker, Held},
		{"eth0", func(r *Report) { r.Host.Interfaces = []string{"eth0", "lo"} }, Broken, Held},
		{"interfaces", func(r *Report) { r.Inside.Interfaces = nil }, Broken, Held},
		{`"/job" mounted`, func(r *Report) { r.WorkDir = "" }, Broken, Held},
		{`"/" mounted`, func(r *Report) { r.WorkDir, r.Host.Writable = "/", []string{"/"} }, Broken, Held},
		{"other limits", func(r *Report) { r.Inside.DataRlimit = 1 }, Held, Broken},
		{"none in total", func(r *Report) { r.Host.Cgroup.Memory = 2000 }, Held, Weaker},
		{"no memory limit", func(r *Report) { r.Asked.Memory = 0 }, Held, Weaker},
		{"on processes", func(r *Report) { r.Asked.Pids = 8 }, Held, Weaker},
		{"no CPU limit", func(r *Report) { r.Host.Cgroup.MilliCPUs = 0 }, Held, Weaker},
		{"size of /tmp", func(r *Report) { r.Inside.Tmp = 101 }, Held, Weaker},
	} {
		r := sound()
		c.change(&r)
		j := Judge(r)
		reasons := strings.Join(append(j.Isolation.Reasons, j.Limits.Reasons...), "; ")
		if j.Isolation.Status != c.isolation || j.Limits.Status != c.limits ||
			!strings.Contains(reasons, c.reason) || (c.reason == "") != (reasons == "") {
			t.Errorf("got %+v, want isolation %v, limits %v and the reason %q", j, c.isolation, c.limits, c.reason)
		}
	}
}
