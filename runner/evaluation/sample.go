package evaluation

import (
	"example.com/hoplog/deploy"
	"example.com/hoplog/runner/pack"
)

// SamplePlan returns a plan for the sample pack and defence of
// deploy/examples/evaluation, against the stub.
func SamplePlan() (*Plan, error) {
	cases, err := pack.Parse("sample.yaml", deploy.Pack, pack.Options{})
	if err != nil {
		return nil, err
	}
	plan := NewPlan()
	plan.Attacks, err = NewAttacks(cases, 0, 1)
	if err != nil {
		return nil, err
	}
	plan.Defence, err = ParseDefence("defence.yaml", deploy.Defence)
	return plan, err
}
