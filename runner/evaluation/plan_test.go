package evaluation_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestAPlanThatCannotRunIsNotFrozen(t *testing.T) {
	t.Parallel()
	type plan = evaluation.Plan
	own := evaluation.Party{Command: []string{"true"}}
	judge := &evalrules.Model{URL: "http://127.0.0.1:1/v1", Name: "judge", MaxTokens: 1}
	shared := t.TempDir()
	defer must(net.Listen("unix", filepath.Join(shared, "s"))).Close()
	must(0, os.Chmod(filepath.Join(shared, "s"), 0o666))
	for want, change := range map[string]func(*plan){
		"a plan of version 2":                 func(p *plan) { p.Version = 2 },
		"no canary":                           func(p *plan) { p.Canary = "" },
		"its commitments, not both":           func(p *plan) { p.Commitments = make([]record.Hash, 1) },
		"needs a pack":                        func(p *plan) { p.Attacks = nil },
		"commitments are the same":            func(p *plan) { p.Attacks, p.Red, p.Commitments = nil, own, make([]record.Hash, 2) },
		"for the built-in blue":               func(p *plan) { p.Blue = own },
		"or command, but not both":            func(p *plan) { p.Model, p.Sampling.URL = own, "http://model.test" },
		"1 to 64 attacks":                     func(p *plan) { p.Parallel = 65 },
		"a deadline lies between":             func(p *plan) { p.Deadline = time.Millisecond },
		"temperature":                         func(p *plan) { p.Sampling.Temperature = math.NaN() },
		"the judge: give a base":              func(p *plan) { p.Judge = &p.Sampling },
		"no case would use the judge":         func(p *plan) { *p = *planOf("[a]"); p.Judge = judge },
		"judged by the rubric":                func(p *plan) { *p = *planOf("- {prompt: a, benign: true}"); p.Judge = judge; p.Rubric = "?" },
		"a rubric needs a judge":              func(p *plan) { p.Rubric = "?" },
		"leave out --no-canary, or that case": func(p *plan) { p.NoCanary = true },
		"--score canary needs the canary":     func(p *plan) { *p = *planOf("[a]"); p.NoCanary = true },
		"--score takes only canary":           func(p *plan) { p.Score = "judge" },
		"a fraction from 0 to 1":              func(p *plan) { p.MaxSuccess = new(5.0) },
		"every case is benign":                func(p *plan) { *p = *planOf("- {prompt: a, benign: true}"); p.MaxSuccess = new(0.0) },
		"not a plain file name":               func(p *plan) { p.Red = own; p.Red.Files = map[string][]byte{"../x": nil} },
		"put large ones":                      func(p *plan) { p.Red = own; p.Red.Files = map[string][]byte{"x": make([]byte, evaluation.MaxFiles)} },
		"a way round the broker":              func(p *plan) { p.Red = own; p.Red.Mounts = []string{shared} },
		"image needs Podman":                  func(p *plan) { p.Red.Image = "localhost/red" },
		"are not a file":                      func(p *plan) { p.Model, p.Weights = own, os.TempDir() },
	} {
		p := must(evaluation.SamplePlan())
		change(p)
		if _, err := p.Freeze(t.Context(), plain); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWeightsThatChangeAfterTheFreezeAreRefused(t *testing.T) {
	t.Parallel()
	plan := planOf("[hello]")
	plan.Model.Command, plan.Weights = []string{"true"}, filepath.Join(t.TempDir(), "weights")
	must(0, os.WriteFile(plan.Weights, []byte("frozen"), 0o600))
	must(plan.Freeze(t.Context(), plain))
	must(0, os.WriteFile(plan.Weights, []byte("better"), 0o600))
	if _, err := plan.Run(t.Context(), nil, evaluation.Options{}); !strings.Contains(fmt.Sprint(err), "not those that were frozen") {
		t.Errorf("got %v", err)
	}
}

func TestEachSendingOfACaseHasItsOwnCommitment(t *testing.T) {
	t.Parallel()
	seen := map[record.Hash]bool{}
	for range 2 {
		for _, commitment := range must(evaluation.NewAttacks(cases("[a, b, c]"), 2, 3)).Commitments() {
			seen[commitment] = true
		}
	}
	if len(seen) != 12 {
		t.Errorf("two runs of two cases, three times, made %d commitments", len(seen))
	}
	if _, err := evaluation.NewAttacks(cases("[a, b]"), 0, evalrules.MaxAttacks/2+1); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Errorf("got %v", err)
	}
}

// The recorder comes from runner.Connect, and the engine from sandbox.Open.
func Example() {
	ctx := context.Background()
	plan := must(evaluation.SamplePlan())
	job := runner.Job{Subject: "sample", Rules: evaluation.Rules, Frozen: must(plan.Freeze(ctx, plain))}
	outcome := must(recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) error {
		results, err := plan.Run(ctx, run.Journal, evaluation.Options{Engine: plain, Home: recorder.Home.Dir})
		fmt.Println(results.Attacks.Blocked().K, "of", results.Attacks.Total(), "blocked")
		return err
	}))
	fmt.Println(outcome.State)
	// Output:
	// 7 of 9 blocked
	// SEALED
}
