//go:build long && linux

package systemtest

import (
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner/home"
)

// restore deletes the folder of the home's stopped log, and refills a copy of the mirror in its place.
func (s *site) restore(flags ...string) server.RefillReport {
	s.t.Helper()
	must(0, os.RemoveAll(s.home.LogDir()))
	must(0, os.CopyFS(s.home.LogDir(), os.DirFS(s.path("mirror"))))
	said := s.run(0, append([]string{"log", "refill", "--json"}, flags...)...)
	var report server.RefillReport
	must(0, json.Unmarshal([]byte(said), &report))
	if report.Discarded > 0 {
		s.t.Errorf("the restore gave up entries: %+v", report)
	}
	return report
}

// anotherRecorder returns the site with a new home, which pins the same log and may append to it.
func (s *site) anotherRecorder() *site {
	other := *s
	other.home = must(home.Open(s.t.TempDir()))
	must(0, os.WriteFile(other.home.TrustFile(), s.trust().Text(), 0o600))
	s.run(0, "log", "recorders", "add", must(other.home.Key(home.Recorder)).VKey())
	return &other
}

// Three homes record all the while. No run may fail, and those under way go on across each restore.
func TestLongTwentyRestoresUnderTraffic(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(*seed, 0))
	witness, log := s.tap(s.serve(s.witness...).url), s.tap()
	s.requireWitness(witness.url)
	others := []*site{s.anotherRecorder(), s.anotherRecorder()}
	server := &role{name: "log", tap: log, start: func() *process { return s.serve("log", "serve") }}
	var recorders []*role
	var from []string
	for _, r := range append(others, s) {
		start := func() *process { return r.record(1+random.IntN(40), "--log", log.url) }
		recorders = append(recorders, &role{name: "recorder", start: start})
		from = append(from, "--from", r.home.Dir)
	}
	follow := []string{"audit", log.url, "--trust", s.home.TrustFile(), "--mirror", "mirror", "--follow"}

	var rebuilt, unpublished uint64
	for range 20 {
		server.revive(t)
		monitor := s.start(hoplog(), append(follow, "--interval", "300ms")...)
		wanted := log.acknowledgements() + 500 + random.IntN(2000)
		s.eventually("the log is busy, and has a mirror", func() bool {
			for _, r := range recorders {
				r.revive(t)
			}
			_, err := os.Stat(s.path("mirror/checkpoint"))
			return t.Failed() || err == nil && log.acknowledgements() > wanted
		})
		time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
		server.kill()
		if status := monitor.end(syscall.SIGKILL); status != -1 || t.Failed() {
			t.Fatalf("the audit ended with %d:\n%s", status, monitor.said())
		}
		report := s.restore(from...)
		log.forgetFrom(report.Checked)
		witness.forgetFrom(report.Checked)
		rebuilt += report.Size - report.Had
		unpublished += report.Size - report.Checked
	}
	t.Logf("%d entries were rebuilt, %d of them unpublished", rebuilt, unpublished)
	if rebuilt == 0 {
		t.Error("the mirror never lacked an entry")
	}

	server.revive(t)
	for _, r := range recorders {
		r.judge(t)
	}
	if states := s.settle(log.url, others...); len(states) != 1 || states[record.Sealed] == 0 {
		t.Errorf("runs: %v", states)
	}
	direct := must(client.New(server.process.url, s.trust()))
	log.holdTo(direct)
	witness.holdTo(direct)
	s.run(0, "log", "check")
}
