// Package runnertest gives tests what a run needs around it: a real gate,
// journal, log and approver, and stand-ins for outside services. Call [Start]
// for an agent's run that is under way, or [NewHome] for all but the run.
package runnertest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// A Home is a home with a recorder, an approval queue and one approver.
type Home struct {
	Recorder  *runner.Recorder
	Approvals *approvals.Queue
	Approver  *record.Key
	// Policy denies all that its rules do not allow, and lists the approver.
	Policy *policy.Policy
	// Out is a path for the bundle.
	Out string

	t testing.TB
}

// NewHome makes a home. The rules are the items of a policy's YAML list.
func NewHome(t testing.TB, rules string) *Home {
	t.Helper()
	dir := t.TempDir()
	h := &Home{t: t, Out: filepath.Join(dir, "run.hoplog")}
	key, err := record.GenerateKey("approver")
	h.must(err)
	h.Approver, err = record.ParseKey(key)
	h.must(err)
	h.Policy, err = input.ParsePolicy("policy.yaml",
		fmt.Appendf(nil, "default: deny\napprovers: [%q]\nrules:\n%s", h.Approver.VKey(), rules))
	h.must(err)
	h.Approvals, err = approvals.Open(filepath.Join(dir, approvals.Folder))
	h.must(err)
	h.Recorder, err = runner.Connect(context.Background(), runner.Config{Home: filepath.Join(dir, "home")})
	h.must(err)
	t.Cleanup(func() { h.Recorder.Close() })
	return h
}

func (h *Home) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Waiting returns the waiting action whose text holds part, once there is one.
func (h *Home) Waiting(part string) *agentrules.PendingRequest {
	h.t.Helper()
	for start := time.Now(); time.Since(start) < 3*time.Minute; time.Sleep(20 * time.Millisecond) {
		requests, err := h.Approvals.Waiting()
		h.must(err)
		for _, pending := range requests {
			if strings.Contains(pending.Text, part) {
				return pending
			}
		}
	}
	h.t.Fatalf("nothing with %q came to wait for approval", part)
	return nil
}

// Answer grants or denies the action that [Home.Waiting] finds.
func (h *Home) Answer(part string, grant bool) {
	h.t.Helper()
	signed, err := h.Waiting(part).Sign(h.Approver, grant)
	h.must(err)
	h.must(h.Approvals.Answer(context.Background(), signed))
}

// A Bundle is what a reviewer gets.
type Bundle struct {
	*verifier.Report
	// Text is all the inline content that it discloses.
	Text string
	// Kinds counts its hops by kind.
	Kinds map[string]int
}

// Verify fails the test unless the bundle at Out is valid.
func (h *Home) Verify() Bundle {
	h.t.Helper()
	var text strings.Builder
	b := Bundle{Kinds: map[string]int{}}
	var err error
	b.Report, err = verifier.VerifyFile(h.Out, verifier.Options{Trust: h.Recorder.Trust, Visit: func(hop *record.Hop) {
		b.Kinds[hop.Body.Kind]++
		for _, opening := range hop.Openings {
			text.Write(opening.Data)
			text.WriteByte('\n')
		}
	}})
	h.must(err)
	b.Text = text.String()
	if b.Verdict != verifier.Valid {
		h.t.Fatalf("the bundle is %s: %s", b.Verdict, b.Why())
	}
	return b
}

// A Run is an agent's run that is under way. It is sealed and verified when
// the test ends, if not before.
type Run struct {
	*Home
	Gate *gate.Gate
	// Seal ends the run and returns its bundle, verified.
	Seal func() Bundle

	closers []func()
}

// Start starts a run. It sets the configuration's policy and approval queue.
func Start(t testing.TB, policyRules string, config gate.Config) *Run {
	t.Helper()
	return NewHome(t, policyRules).Start(config)
}

// Start is [Start] in a home that the test has prepared.
func (h *Home) Start(config gate.Config) *Run {
	t, r := h.t, &Run{Home: h}
	t.Helper()
	config.Policy = r.Policy
	config.Approvals = r.Approvals
	started, seal, sealed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		job := runner.Job{Subject: "test", Rules: gate.Rules, Frozen: config.Frozen(), Out: r.Out}
		_, err := r.Recorder.Record(context.Background(), job, func(_ context.Context, run *runner.Run) (err error) {
			r.Gate, err = gate.New(run.Journal, config)
			if err != nil {
				return err
			}
			err = r.Gate.Coverage(agentrules.Coverage{Level: agentrules.Observed, Detail: "a test"})
			close(started)
			<-seal
			return errors.Join(err, r.Gate.Close())
		})
		sealed <- err
	}()
	select {
	case <-started:
	case err := <-sealed:
		t.Fatal(err)
	}
	r.Seal = sync.OnceValue(func() Bundle {
		for _, f := range r.closers {
			f()
		}
		close(seal)
		r.must(<-sealed)
		return r.Verify()
	})
	t.Cleanup(func() { r.Seal() })
	return r
}

// BeforeSeal has Seal call f first.
func (r *Run) BeforeSeal(f func()) { r.closers = append(r.closers, f) }
