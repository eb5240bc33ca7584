package agent

import (
	"context"

	"example.com/hoplog/verifier/rules"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// Test describes what the job would freeze as a harness's run with these pass marks, as a
// signed plan would. It starts nothing, and leaves the job as it is.
func (job Job) Test(ctx context.Context, marks []harnessrules.Mark) (rules.Test, error) {
	forGate, forProxy, err := job.parts()
	if err != nil {
		return rules.Test{}, err
	}
	if err := job.Command.check(forProxy.Keys); err != nil {
		return rules.Test{}, err
	}
	job.Hider = nil
	job.frozenCommand(job.Command) // for a hider that knows what the run's will
	inputs, err := readInputs(ctx, job.Command, forProxy.Keys, job.Hider)
	if err != nil {
		return rules.Test{}, err
	}
	freeze := rules.HarnessFreeze{
		Inputs: inputs.Inputs, Command: job.Command.describe(""), Environment: job.environment(inputs.hide),
		Upstreams: forGate.Upstreams, Marks: marks,
	}
	for i, arg := range freeze.Command.Args {
		freeze.Command.Args[i] = inputs.hide(arg)
	}
	test := freeze.Test()
	test.Subject = job.Subject
	return test, nil
}
