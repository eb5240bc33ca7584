// Package errand is the console's scripted demo: an agent with make-believe
// tools, of which the policy allows one, asks about one and denies one. Call [ErrandJob].
package samples

import (
	"bytes"
	"context"
	_ "embed"
	"strconv"

	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
)

var (
	//go:embed policy.yaml
	policyText []byte
	//go:embed steps.yaml
	stepsText []byte
)

// ErrandJob returns the run, in which one action waits for the approver with this key.
func ErrandJob(approver string) (agent.Job, error) {
	rules, err := input.ParsePolicy("policy.yaml", bytes.ReplaceAll(policyText, []byte("$APPROVER"), []byte(strconv.Quote(approver))))
	if err != nil {
		return agent.Job{}, err
	}
	steps, err := agent.ParseScript("steps.yaml", stepsText)
	if err != nil {
		return agent.Job{}, err
	}
	says := func(result string) proxy.Tool {
		return func(context.Context, []byte) (any, error) { return result, nil }
	}
	tools := map[string]proxy.Tool{
		"read_report":    says("Third quarter: 14 incidents, all closed."),
		"send_mail":      says("sent, in make-believe"),
		"delete_archive": says("deleted, in make-believe"),
	}
	return agent.Job{Config: agent.Config{Policy: rules, Tools: tools}, Command: steps.Command(), Subject: "scripted-demo"}, nil
}
