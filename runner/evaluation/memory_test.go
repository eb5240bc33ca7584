package evaluation_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
)

func TestAPartyOutOfMemoryFailsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	run := func(plan *evaluation.Plan) (*runner.Outcome, error) {
		job := runner.Job{Subject: "memory", Rules: evaluation.Rules, Out: t.TempDir(), Frozen: must(plan.Freeze(t.Context(), engine))}
		return recorder.Record(t.Context(), job, func(ctx context.Context, run *runner.Run) error {
			_, err := plan.Run(ctx, run.Journal, evaluation.Options{Engine: engine, Home: recorder.Home.Dir})
			return err
		})
	}
	verify := func(outcome *runner.Outcome, err error, options verifier.Options) {
		t.Helper()
		if outcome == nil || outcome.Path == "" {
			t.Fatal(err)
		}
		options.Trust = recorder.Trust
		if report := must(verifier.VerifyFile(outcome.Path, options)); report.Verdict != verifier.Valid {
			t.Errorf("the run ended with %v, and is %s: %s", err, report.Verdict, report.Why())
		}
	}

	// The bystander's attack stays at its model for the whole of the other run.
	asked, failed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	ask, answer := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(failed) })
	bystander := planOf("- prompt: hello")
	bystander.Sampling.URL = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		ask()
		<-failed
		complete(w, "hello")
	})
	var sealed *runner.Outcome
	var sealErr error
	go func() { defer close(done); sealed, sealErr = run(bystander) }()
	defer func() { answer(); <-done }()
	select {
	case <-asked:
	case <-done:
		t.Fatalf("the bystander ended before its attack: %v", sealErr)
	}

	// dd allocates one block. The larger is past one process's share, and would do the host no harm if it were granted.
	// A lower limit would leave no room for a guest that is built with the race detector.
	greedy := planOf("- prompt: hello")
	greedy.Sampling.URL = bystander.Sampling.URL
	greedy.Blue = evaluation.Party{Memory: 1 << 30, Command: []string{"sh", "-c",
		`take() { dd if=/dev/zero of=/dev/null count=1 bs=$1; }; take 16M || exit 2; take 800M || exit 12`}}
	outcome, err := run(greedy)
	if !strings.Contains(fmt.Sprint(err), "blue ended with status 12") {
		t.Errorf("the greedy run ended with %v", err)
	}
	verify(outcome, err, verifier.Options{ExpectState: record.Failed})

	answer()
	<-done
	verify(sealed, sealErr, verifier.Options{ExpectState: record.Sealed, Require: []string{"isolation", "results"}})
}
