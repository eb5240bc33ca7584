//go:build long && linux

package systemtest

import (
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

var (
	kills = flag.Int("kills", 100, "how many processes TestLongCrashes kills")
	seed  = flag.Uint64("seed", 1, "chooses the victims and the moments")
)

// A role is a process that is started again whenever it has ended.
type role struct {
	name    string
	start   func() *process
	tap     *tap // of a server
	process *process
	// squeezed says that some of its writes were failed, so that it may end with an error.
	squeezed bool
}

func (r *role) revive(t *testing.T) {
	if p := r.process; p != nil {
		if p.running() {
			return
		}
		r.judge(t)
	}
	r.process, r.squeezed = r.start(), false
	if r.tap != nil {
		r.tap.point(r.process.url)
	}
}

// judge holds that a server never gives up, and a runner only if its writes failed.
func (r *role) judge(t *testing.T) {
	status, said := r.process.wait(), r.process.said()
	gaveUp := status > 0 && (r.tap != nil || !r.squeezed)
	if gaveUp || strings.Contains(said, "goroutine ") || strings.Contains(said, "damaged") {
		t.Errorf("the %s ended with status %d:\n%s", r.name, status, said)
	}
}

// squeeze fails, for a while, each write of a process that would take a file past a size.
func (r *role) squeeze(size uint64, while time.Duration) {
	var before unix.Rlimit
	pid := r.process.Process.Pid
	if !r.process.running() || unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before) != nil {
		return
	}
	r.squeezed = true
	unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: before.Max}, nil)
	select {
	case <-time.After(while):
		unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil)
	case <-r.process.exited:
	}
}

// kill reports whether the process was still running.
func (r *role) kill() bool {
	if r.tap != nil {
		r.tap.point()
	}
	return r.process.end(syscall.SIGKILL) == -1
}

// pause stops the process for a while, as Ctrl-Z does.
func (r *role) pause(while time.Duration) {
	r.process.Process.Signal(syscall.SIGSTOP)
	time.Sleep(while)
	r.process.Process.Signal(syscall.SIGCONT)
}

// useACopy copies the home while its runs are live, and tries there all that might end one of them.
func (s *site) useACopy(logURL string) {
	clone := *s
	clone.home = &home.Home{Dir: s.path("copy")}
	defer os.RemoveAll(clone.home.Dir)
	// The copy may be torn, and cp fails if a temporary file goes meanwhile.
	s.start("cp", "-a", s.home.Dir, clone.home.Dir).wait()
	clone.run(0, "runs")
	for _, run := range must(runner.Runs(clone.home)) {
		if record.Ended(run.State) {
			continue
		}
		for _, command := range []string{"export", "abandon"} {
			clone.start(hoplog(), command, run.Run.String(), "--log", logURL).wait()
		}
	}
	// The copy may have shipped the rest of an ended run, and no restore will have its journal.
	s.run(0, "audit", logURL, "--trust", s.home.TrustFile(), "--mirror", "mirror")
}

// TestLongCrashes runs a witness, a log server, two runners that use it, and a
// third that embeds the same log. At random it kills and stops them, fails
// their writes, uses a copy of their home, and loses and restores the log.
func TestLongCrashes(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(*seed, 0))
	s.ctx = t.Context() // a thousand kills outlast a site's usual time
	witness, log := s.tap(), s.tap()
	s.requireWitness(witness.url)
	recording := func(flags ...string) func() *process {
		// The restore of a long log can outlast the usual wait.
		flags = append(flags, "--wait", "10m")
		return func() *process { return s.record(1+random.IntN(60), flags...) }
	}
	server := &role{name: "log", tap: log, start: func() *process { return s.serve("log", "serve") }}
	embedder := &role{name: "embedding runner", start: recording()}
	roles := []*role{
		{name: "witness", tap: witness, start: func() *process { return s.serve(s.witness...) }},
		server,
		{name: "first runner", start: recording("--log", log.url)},
		{name: "second runner", start: recording("--log", log.url)},
		embedder,
	}
	faults := map[string]int{}
	for round := 1; faults["kills"] < *kills && !t.Failed(); round++ {
		for _, r := range roles {
			r.revive(t)
		}
		time.Sleep(time.Duration(random.Int64N(int64(250 * time.Millisecond))))
		victim := roles[random.IntN(len(roles))]
		switch chance := random.IntN(10); {
		case round%30 == 10:
			s.useACopy(log.url)
			faults["copied homes"]++
		case round%30 == 25:
			server.kill()
			embedder.kill()
			// Two kills in a row can lose two answers to one batch, which takes the flag.
			report := s.restore("--from", s.home.Dir, "--discard-unpublished")
			log.forgetFrom(report.Checked)
			witness.forgetFrom(report.Checked)
			faults["restores"]++
		case chance == 0:
			victim.pause(time.Duration(random.Int64N(int64(time.Second))))
			faults["stops"]++
		case chance <= 2:
			victim.squeeze(uint64(random.IntN(1<<random.IntN(17))), 150*time.Millisecond)
			faults["failed writes"]++
		case victim.kill():
			faults["kills"]++
		}
	}
	t.Logf("faults: %v", faults)

	for _, r := range roles[:2] {
		r.revive(t)
	}
	for _, r := range roles[2:] {
		r.judge(t)
	}
	states := s.settle(log.url)
	if states[record.Sealed] == 0 || states[record.Failed] == 0 {
		t.Errorf("the load should have left both sealed and failed runs: %v", states)
	}
	direct := must(client.New(server.process.url, s.trust()))
	log.holdTo(direct)
	witness.holdTo(direct)
	s.run(0, "log", "check")
}
