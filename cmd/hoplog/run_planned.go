package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier/rules"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// A signedPlanFlag is --plan, on a command that records. Its plan is nil unless the flag is given.
type signedPlanFlag struct{ plan *rules.Plan }

func (f *signedPlanFlag) add(cmd *cobra.Command) {
	const usage = "spend one attempt of this signed `PLAN`, whose subject and pass mark are the defaults"
	cmd.Flags().Func("plan", usage, func(path string) (err error) {
		if path == "" {
			return errors.New("give it a file, or leave it out")
		}
		f.plan, err = rules.LoadPlan(path)
		return err
	})
}

// defaults returns the planned test, which has nothing without a plan.
func (f *signedPlanFlag) defaults() rules.Test {
	return cmp.Or(f.plan, new(rules.Plan)).Test
}

func (f *signedPlanFlag) followEvaluation(ctx context.Context, rec *runner.Recorder, plan *evaluation.Plan,
	subject string) error {
	test, err := plan.Test()
	if f.plan == nil || err != nil {
		return err
	}
	test.Subject = subject
	return rec.Follow(ctx, f.plan, test)
}

func (f *signedPlanFlag) followHarness(ctx context.Context, rec *runner.Recorder, job agent.Job,
	marks []harnessrules.Mark) error {
	if f.plan == nil {
		return nil
	}
	test, err := job.Test(ctx, marks)
	if err != nil {
		return err
	}
	return rec.Follow(ctx, f.plan, test)
}
