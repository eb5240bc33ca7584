package runner

import (
	"context"
	"errors"
	"fmt"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
)

// Follow makes each run that the recorder opens from now on an attempt at a signed plan.
// It refuses a test that differs from the plan. The test must have its subject.
func (r *Recorder) Follow(ctx context.Context, plan *rules.Plan, test rules.Test) (err error) {
	test.Log, err = r.Log.Origin(ctx)
	if err != nil {
		return err
	}
	if err := plan.Hold(test); err != nil {
		return fmt.Errorf("this run differs from its plan, so it was not opened, and no attempt is spent:\n%w", err)
	}
	r.plan = plan
	return nil
}

// underPlan returns the subject of the open leaf, and any plan as content of the open hop.
func (r *Recorder) underPlan(subject string) (string, []journal.Content, error) {
	_, tag := record.CutPlanTag(subject)
	switch {
	case tag != record.PlanTag{}:
		return "", nil, errors.New("the subject ends like that of a run under a plan: give the plan with --plan")
	case r.plan == nil:
		return subject, nil, nil
	case len(subject) > record.MaxPlannedSubject:
		return "", nil, fmt.Errorf("under a plan, a subject has at most %d bytes", record.MaxPlannedSubject)
	}
	plan := journal.Bytes(record.ContentPlan, r.plan.Signed)
	return r.plan.Tag.On(subject), []journal.Content{plan}, record.CheckSubject(subject)
}
