// Package errand is the console's scripted demo: an agent with make-believe
// tools, of which the policy allows one, asks about one and denies one. Call [Job].
package errand

import (
	"bytes"
	"context"
	_ "embed"
	"strconv"

	"example.com/hoplog/broker/gateway"
	"example.com/hoplog/broker/policy"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/agent/script"
)

var (
	//go:embed policy.yaml
	policyText []byte
	//go:embed steps.yaml
	stepsText []byte
)

// Job returns the run, in which one action waits for the approver with this key.
func Job(approver string) (agent.Job, error) {
	rules, err := policy.Parse("policy.yaml", bytes.ReplaceAll(policyText, []byte("$APPROVER"), []byte(strconv.Quote(approver))))
	if err != nil {
		return agent.Job{}, err
	}
	steps, err := script.Parse("steps.yaml", stepsText)
	if err != nil {
		return agent.Job{}, err
	}
	says := func(result string) gateway.Tool {
		return func(context.Context, []byte) (any, error) { return result, nil }
	}
	tools := map[string]gateway.Tool{
		"read_report":    says("Third quarter: 14 incidents, all closed."),
		"send_mail":      says("sent, in make-believe"),
		"delete_archive": says("deleted, in make-believe"),
	}
	return agent.Job{Config: agent.Config{Policy: rules, Tools: tools}, Command: steps.Command(), Subject: "scripted-demo"}, nil
}
