//go:build long && linux

package systemtest

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
)

const (
	eventsPerBurst = 40
	// overhead is the open, freeze, start and terminal hops.
	overhead = 4
)

// record starts a run of so many bursts of events. Its subject is their
// number, so that a sealed run can be checked for having lost none.
func (s *site) record(bursts int, flags ...string) *process {
	subject := fmt.Sprint(bursts * eventsPerBurst)
	p := s.start(hoplog(), append([]string{"record", "--events", "-", "--subject", subject, "--out", "bundles/"}, flags...)...)
	go func() {
		defer p.stdin.Close()
		for i := range bursts {
			if _, err := io.WriteString(p.stdin, strings.Repeat(fmt.Sprintf("{\"burst\":%d}\n", i), eventsPerBurst)); err != nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return p
}

// settle is the next start after the trouble. Every run must then have ended,
// verify, and stand in an audit with no fault. It counts the runs by state.
// The others are the sites whose homes record into the same log.
func (s *site) settle(logURL string, others ...*site) map[record.State]int {
	s.t.Helper()
	states, ended := map[record.State]int{}, map[string]string{}
	for _, recorder := range append(others, s) {
		for _, report := range recorder.exportAll(logURL) {
			states[report.State]++
			ended[report.Run] = string(report.State)
		}
	}

	auditor := must(audit.Open(audit.Config{Log: cmp.Or(logURL, s.home.LogDir()), Trust: s.trust(), State: s.t.TempDir()}))
	defer auditor.Close()
	report := must(auditor.Check(s.ctx))
	if report.Verdict != audit.Valid || len(report.Runs) != len(ended) {
		s.t.Errorf("the audit is %s, with %d of %d runs: %v", report.Verdict, len(report.Runs), len(ended), report.Faults)
	}
	for _, run := range report.Runs {
		if want := ended[fmt.Sprint(run.ID)]; string(run.State) != want {
			s.t.Errorf("the log shows run %s as %s, and its bundle as %s", run.ID, run.State, want)
		}
	}
	s.t.Logf("runs: %v, in %d entries", states, report.Size)
	return states
}

// exportAll exports and verifies each run of the home.
func (s *site) exportAll(logURL string) (reports []*verifier.Report) {
	s.t.Helper()
	rec, err := runner.Connect(s.ctx, runner.Config{Home: s.home.Dir, LogURL: logURL, Notice: func(text string) {
		if strings.Contains(text, "could not be settled") {
			s.t.Error(text)
		}
	}})
	if err != nil {
		s.t.Fatal(err)
	}
	defer rec.Close()
	for _, run := range must(runner.Runs(s.home)) {
		path, err := rec.ExportFile(s.ctx, run.Run, s.path("settled.hoplog"), runner.ExportOptions{})
		if err != nil {
			s.t.Errorf("run %s, which is %s: %v", run.Run, run.State, err)
			continue
		}
		report := must(verifier.VerifyFile(path, verifier.Options{Trust: rec.Trust}))
		switch {
		case report.Verdict != verifier.Valid:
			s.t.Errorf("run %s is %s: %s", run.Run, report.Verdict, report.Why())
		case report.State != record.Failed && fmt.Sprint(report.Hops-overhead) != report.Subject:
			s.t.Errorf("run %s is %s with %d hops, for %s events", run.Run, report.State, report.Hops, report.Subject)
		}
		reports = append(reports, report)
	}
	return reports
}
