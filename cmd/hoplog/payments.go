package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

type paymentsFlags struct {
	recordFlags
	policy, mandate    string
	approvers          []string
	pushy, noIsolation bool
}

func newPaymentsCommand() *cobra.Command {
	var f paymentsFlags
	cmd := &cobra.Command{
		Use:   "payments --approver FILE --out BUNDLE [-- COMMAND...]",
		Short: "Try approvals on an agent that pays bills with fake money",
		Long: `Record an agent that pays three bills at a mock provider inside hoplog. No real
payment is ever made. Up to 50.00 is paid, up to 500.00 waits for hoplog approve,
and more is refused.

With COMMAND, that is the agent: it posts JSON to $HOPLOG_DOOR/tools/bills and
$HOPLOG_DOOR/tools/pay, and pays from the account in $PAYMENTS_ACCOUNT.`,
		Example: `  hoplog keygen approver
  hoplog payments --approver approver.pub --out bills.hoplog
  hoplog approve next --key approver.key    # in a second terminal`,
		GroupID: groupRecord,
		RunE:    f.run,
	}
	f.recordFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.approvers, "approver", nil, "take approvals from the key in this .pub `FILE`; repeatable")
	flags.StringVar(&f.policy, "policy", "", "decide by this policy `FILE`, with its own approvers, not the sample one")
	flags.StringVar(&f.mandate, "mandate", "", "also keep within the signed mandate in this `FILE`")
	flags.BoolVar(&f.pushy, "pushy", false, "have the agent send each payment twice, and split a refused bill")
	flags.BoolVar(&f.noIsolation, "no-isolation", false, "run the agent as a plain process; the record says so")
	cmd.MarkFlagsMutuallyExclusive("approver", "policy")
	return cmd
}

func (f *paymentsFlags) job(provider *samples.Provider, args []string) (job agent.Job, err error) {
	if f.approvers == nil && f.policy == "" {
		return job, errors.New("name who approves: run hoplog keygen approver, then pass --approver approver.pub")
	}
	if f.pushy && len(args) > 0 {
		return job, errors.New("--pushy changes the built-in agent, so it cannot go with a command")
	}
	vkeys := make([]string, len(f.approvers))
	for i, path := range f.approvers {
		vkeys[i], err = cli.PublicKey(path)
		if err == nil {
			_, err = record.PublicKey(vkeys[i])
		}
		if err != nil {
			return job, fmt.Errorf("--approver %d: %w; give the .pub file from hoplog keygen", i+1, err)
		}
	}
	if job, err = provider.Job(vkeys...); err == nil && f.policy != "" {
		job.Policy, err = input.LoadPolicy(f.policy)
	}
	if err == nil && f.mandate != "" {
		job.Mandate, err = agentrules.LoadMandate(f.mandate)
	}
	if len(args) > 0 {
		job.Command = agent.Command{Args: args, Env: job.Command.Env}
	}
	job.Out = f.out
	if f.subject != "" {
		job.Subject = f.subject
	}
	return job, err
}

func (f *paymentsFlags) run(cmd *cobra.Command, args []string) error {
	provider := samples.NewProvider(samples.SampleBills()...)
	provider.Pushy = f.pushy
	job, err := f.job(provider, args)
	if err == nil {
		err = runner.CheckOut(f.out)
	}
	if err != nil {
		return err
	}
	job.Notice = func(line string) { cmd.PrintErrln("hoplog:", line) }
	job.Command.Stdout, job.Command.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if len(args) > 0 {
		if err := job.Command.StartHere(!f.noIsolation); err != nil {
			job.Notice(text.Line(fmt.Sprint("the agent does not see the current folder, because ", err)))
		}
	}
	surviveClosedPipes()
	engine, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: f.noIsolation})
	if err != nil {
		return err
	}
	defer engine.Close()
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	job.Approvals, err = approvals.Open(rec.Home.Path(approvals.Folder))
	if err != nil {
		return err
	}
	outcome, result, err := agent.Record(cmd.Context(), rec, engine, job)
	if result == nil {
		return f.announce(cmd, rec, outcome, err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The provider paid out %s in fake money. Payments: %d.\n", provider.Total(), len(provider.Payments()))
	if err := f.announce(cmd, rec, outcome, err); err != nil {
		return err
	}
	return exitWith(result.Status, nil)
}
