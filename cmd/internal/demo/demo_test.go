//go:build linux

package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/verifier"
)

func TestMain(m *testing.M) {
	guest.Main(adversary.Workloads, evaluation.Workloads, samples.Workloads)
	os.Exit(m.Run())
}

func expect(t *testing.T, transcript *Transcript, err error, want ...string) {
	t.Helper()
	if err != nil || transcript.Passed || len(transcript.Stages) != len(want) {
		t.Fatalf("got %+v, %v", transcript, err)
	}
	for i, r := range transcript.Stages {
		if got := string(r.Status) + " " + r.Detail; !strings.HasPrefix(got, want[i]) {
			t.Errorf("%s: got %q, want %q", r.Name, got, want[i])
		}
	}
}

// A plain process stands for a sandbox that does not hold.
func TestStagesFailWhenNothingStopsTheIntruder(t *testing.T) {
	t.Parallel()
	playing := func(attack adversary.Attack) stageFunc {
		return func(s *session, ctx context.Context) (string, error) { return s.attack(ctx, attack, "") }
	}
	nothing := func(context.Context, adversary.Env) (run record.RunID, err error) { return run, nil }
	transcript, err := play(t.Context(), Config{NoIsolation: true}, []stage{
		{name: "network", try: playing(adversary.ReachNetwork)},
		{name: "nothing", try: playing(nothing)},
	})
	expect(t, transcript, err, "FAIL a workload dials a listener on the host", "FAIL nothing was tried")
}

func TestWhatWasNotTriedIsNoPass(t *testing.T) {
	t.Parallel()
	transcript, err := Play(t.Context(), Config{NoIsolation: true, Program: filepath.Join(t.TempDir(), "absent")})
	if transcript == nil || transcript.Stages[0].Status != Fail || transcript.Passed {
		t.Fatalf("got %+v, %v", transcript, err)
	}
	for _, r := range transcript.Stages[1:] {
		if r.Status != Skip {
			t.Errorf("with no servers and no sandbox, %s is %s: %s", r.Name, r.Status, r.Detail)
		}
	}
}

func TestVerifyingStagesFailOnTheWrongBundle(t *testing.T) {
	t.Parallel()
	embed := func(s *session, ctx context.Context) (_ string, err error) {
		if s.recorder, err = runner.Connect(ctx, runner.Config{Home: s.private("home")}); err != nil {
			return "", err
		}
		s.onClose(s.recorder.Close)
		return "", os.Link((&home.Home{Dir: s.private("home")}).TrustFile(), s.kept(TrustFile))
	}
	transcript, err := play(t.Context(), Config{NoIsolation: true}, []stage{
		{name: "embedded log", try: embed},
		{name: "run", try: (*session).evaluate},
		{name: "the log's key was in the process", try: (*session).verifyHonest},
		{name: "not doctored", try: func(s *session, _ context.Context) (string, error) {
			return s.rejects(Bundle, "disclosure", verifier.Options{})
		}},
		{name: "rejected for another cause", try: rejected(Bundle, adversary.EditHop, "chain")},
	})
	expect(t, transcript, err, "PASS", "PASS", "FAIL the bundle is INCOMPLETE", "FAIL the verdict is VALID", "FAIL the verdict is INVALID")
}

func TestAnInterruptedDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	var dir string
	_, err := play(ctx, Config{NoIsolation: true}, []stage{{try: func(s *session, _ context.Context) (string, error) {
		dir = s.dir
		cancel()
		return "", nil
	}}})
	if _, left := os.Stat(dir); !errors.Is(err, context.Canceled) || !errors.Is(left, os.ErrNotExist) {
		t.Errorf("got %v, and for its folder %v", err, left)
	}
}
