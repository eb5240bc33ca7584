//go:build long && linux

package systemtest

import (
	"flag"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
)

var (
	kills = flag.Int("kills", 200, "how many processes TestLongCrashes kills")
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

// judge holds that a server never gives up, and a runner only with good cause.
func (r *role) judge(t *testing.T) {
	status, said := r.process.wait(), r.process.said()
	// With no log, no run starts and no bundle is written. A run under way must outlast the outage: it would exit with 1.
	noLog := status == 2 && strings.Contains(said, "cannot reach the log")
	gaveUp := status > 0 && (r.tap != nil || !r.squeezed && !noLog)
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

// TestLongCrashes runs a witness, a log server, two runners that use it, and a
// third that embeds the same log. It kills them at random, and fails their writes.
func TestLongCrashes(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(*seed, 0))
	witness, log := s.tap(), s.tap()
	s.requireWitness(witness.url)
	runner := func(flags ...string) func() *process {
		return func() *process { return s.record(1+random.IntN(60), flags...) }
	}
	roles := []*role{
		{name: "witness", tap: witness, start: func() *process { return s.serve(s.witness...) }},
		{name: "log", tap: log, start: func() *process { return s.serve("log", "serve") }},
		{name: "first runner", start: runner("--log", log.url)},
		{name: "second runner", start: runner("--log", log.url)},
		{name: "embedding runner", start: runner()},
	}
	killed, squeezes := map[string]int{}, 0
	for count := 0; count < *kills && !t.Failed(); {
		for _, r := range roles {
			r.revive(t)
		}
		time.Sleep(time.Duration(random.Int64N(int64(250 * time.Millisecond))))
		victim := roles[random.IntN(len(roles))]
		if random.IntN(5) == 0 {
			victim.squeeze(uint64(random.IntN(1<<random.IntN(17))), 150*time.Millisecond)
			squeezes++
			continue
		}
		if victim.tap != nil {
			victim.tap.point()
		}
		if victim.process.end(syscall.SIGKILL) == -1 {
			killed[victim.name]++
			count++
		}
	}
	t.Logf("killed %v; failed writes %d times", killed, squeezes)

	for _, server := range roles[:2] {
		server.revive(t)
	}
	for _, runner := range roles[2:] {
		runner.judge(t)
	}
	states := s.settle(log.url)
	if states[record.Sealed] == 0 || states[record.Failed] == 0 {
		t.Errorf("the load should have left both sealed and failed runs: %v", states)
	}
	direct := must(client.New(roles[1].process.url, s.trust()))
	log.holdTo(direct)
	witness.holdTo(direct)
	s.run(0, "log", "check")
}
