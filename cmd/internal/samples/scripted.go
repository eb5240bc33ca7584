// Package samples holds what the demo and the console give an agent to do: bills
// to pay with fake money, an errand with make-believe tools, and a local shop.
//
// There is one sample agent, which pays the bills. The errand and the shop are
// only files of steps, which hoplog plays as it would a user's.
package samples

import (
	"context"
	"embed"
	"strings"

	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
)

//go:embed *.yaml shop.html
var files embed.FS

// scriptedJob returns a run of NAME_steps.yaml under NAME_policy.yaml. The steps may name a site as $SITE.
func scriptedJob(name, site string, approvers []string) (agent.Job, error) {
	policyFile, _ := files.ReadFile(name + "_policy.yaml")
	rules, err := input.ParsePolicy("policy.yaml", policyFile)
	if err != nil {
		return agent.Job{}, err
	}
	rules.Approvers = approvers
	stepsFile, _ := files.ReadFile(name + "_steps.yaml")
	steps, err := agent.ParseScript("steps.yaml", []byte(strings.ReplaceAll(string(stepsFile), "$SITE", site)))
	if err != nil {
		return agent.Job{}, err
	}
	return agent.Job{Config: agent.Config{Policy: rules}, Command: steps.Command()}, rules.Check()
}

// ErrandJob returns a run with three make-believe tools. The policy allows one,
// denies one, and asks these approvers about the third.
func ErrandJob(approvers ...string) (agent.Job, error) {
	says := func(result string) proxy.Tool {
		return func(context.Context, []byte) (any, error) { return result, nil }
	}
	job, err := scriptedJob("errand", "", approvers)
	job.Subject = "scripted-demo"
	job.Tools = map[string]proxy.Tool{
		"read_report":    says("Third quarter: 14 incidents, all closed."),
		"send_mail":      says("sent, in make-believe"),
		"delete_archive": says("deleted, in make-believe"),
	}
	return job, err
}
