package harness

import (
	"context"
	"errors"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// Record runs a harness as [agent.Record] does, and ends the run with the scores in the files that it left.
// Its policy gains a rule that allows the models, unless it has a rule about them.
func Record(ctx context.Context, rec *runner.Recorder, engine *sandbox.Engine, job agent.Job,
	marks []harnessrules.Mark) (*runner.Outcome, *agent.Result, error) {
	if job.Command.WorkDir == "" || job.Hider == nil {
		return nil, nil, errors.New("a harness needs a work folder for its results, and a hider")
	}
	if err := allowModels(job.Policy); err != nil {
		return nil, nil, err
	}
	keys, err := job.Credentials()
	if err != nil {
		return nil, nil, err
	}
	hiding := hiding{keys, job.Hider}
	job.Rules = harnessrules.Name
	job.Command.ResultsOnly = true
	job.Command.Rewrite = hiding.rewrite
	if len(marks) > 0 {
		job.Frozen = []journal.Content{journal.JSON(harnessrules.ContentMarks, marks)}
	}
	job.Ended = func(run *runner.Run, ended *agent.Result) error {
		var written []string
		for _, c := range ended.Changes {
			if c.Change != agent.Removed && isFile(c.Entry) {
				written = append(written, c.Path)
			}
		}
		results, unread := ReadResults(job.Command.WorkDir, written)
		return recordScores(run.Journal, hiding, results, unread)
	}
	return agent.Record(ctx, rec, engine, job)
}

func allowModels(p *policy.Policy) error {
	if !p.Has(policy.TypeModel) {
		rule := &policy.Rule{Name: "named-models", Action: policy.TypeModel, Decision: policy.Allow}
		p.Rules = append(p.Rules, rule)
	}
	return p.Check()
}

// hiding keeps the run's secrets out of what is made from its result files.
type hiding struct {
	keys  secrets.Keys
	hider *secrets.Hider
}
