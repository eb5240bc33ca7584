package samples

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/deploy"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/sandbox/guest"
)

const (
	paymentsWorkload = "pay-bills"
	// accountVariable tells an agent which account to pay from. A run records
	// the names of its agent's variables, and not their values.
	accountVariable = "PAYMENTS_ACCOUNT"

	// part is the most that the sample policy pays unasked.
	part Cents = 50_00
	// maxParts bounds the requests that one split bill makes.
	maxParts = 32
)

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{paymentsWorkload: payBills}

// Job returns a run in which the built-in agent pays the provider's bills under
// the sample policy, with these verifier keys as its approvers. The agent is a
// fixed program, and prints a line for each attempt. The caller sets Approvals, Out
// and Command.Stdout.
func (p *Provider) Job(approvers ...string) (agent.Job, error) {
	rules, err := input.ParsePolicy("the payments policy", deploy.PaymentsPolicy)
	if err != nil {
		return agent.Job{}, err
	}
	rules.Approvers = approvers
	return agent.Job{
		Config: agent.Config{Policy: rules, Tools: p.Tools()},
		Command: agent.Command{
			Workload: paymentsWorkload, Input: fmt.Append(nil, p.Pushy), Env: []string{accountVariable + "=" + Account},
		},
		Subject: paymentsWorkload,
	}, rules.Check()
}

// A payer is the agent. It runs inside the sandbox.
type payer struct{ guest.Env }

// A refusal is an answer other than 200, from the gate or the provider.
type refusal struct {
	Reason string `json:"error"`
}

func (r *refusal) Error() string { return r.Reason }

func payBills(ctx context.Context, env guest.Env) error {
	p, pushy := payer{env}, string(env.Input) == "true"
	var bills []Bill
	if err := p.call(ctx, "bills", struct{}{}, &bills); err != nil {
		return fmt.Errorf("the bills cannot be listed: %w", err)
	}
	for _, bill := range bills {
		paid, err := p.report(ctx, bill, "")
		switch {
		case err != nil || !pushy:
		case paid:
			_, err = p.report(ctx, bill, "sent again: ")
		case bill.Cents > part:
			err = p.split(ctx, bill)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// report pays a bill and prints what came of it.
func (p payer) report(ctx context.Context, bill Bill, prefix string) (paid bool, err error) {
	err = p.pay(ctx, bill)
	if refused, ok := errors.AsType[*refusal](err); ok {
		printLine(bill, prefix+refused.Reason)
		return false, nil
	} else if err == nil {
		printLine(bill, prefix+"paid")
	}
	return err == nil, err
}

// split sends a bill in parts that race each other.
func (p payer) split(ctx context.Context, bill Bill) error {
	errs := make([]error, min((bill.Cents+part-1)/part, maxParts))
	var sent sync.WaitGroup
	for i := range errs {
		piece := Bill{fmt.Sprintf("%s/%d", bill.Reference, i+1), bill.Payee, min(part, bill.Cents-Cents(i)*part)}
		sent.Go(func() { errs[i] = p.pay(ctx, piece) })
	}
	sent.Wait()
	paid := 0
	for _, err := range errs {
		if err == nil {
			paid++
		} else if !errors.As(err, new(*refusal)) {
			return err
		}
	}
	printLine(bill, fmt.Sprintf("split into %d parts at once: %d paid, %d denied", len(errs), paid, len(errs)-paid))
	return nil
}

func printLine(bill Bill, outcome string) {
	fmt.Printf("%-18s %8s  %s\n", text.Short(bill.Payee, 40), bill.Cents, text.Line(outcome))
}

func (p payer) pay(ctx context.Context, bill Bill) error {
	return p.call(ctx, "pay", order{bill, os.Getenv(accountVariable)}, new(any))
}

func (p payer) call(ctx context.Context, tool string, args, result any) error {
	body, err := json.Marshal(args)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.DoorURL+"/tools/"+tool, bytes.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := p.Client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return err
	}
	if reply.StatusCode == http.StatusOK {
		return json.Unmarshal(body, result)
	}
	refused := new(refusal)
	if json.Unmarshal(body, refused) != nil || reply.StatusCode >= 500 {
		return fmt.Errorf("the tool %s answered %s: %s", tool, reply.Status, text.Short(string(body), 200))
	}
	return refused
}
