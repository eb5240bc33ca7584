package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
)

// newStep makes a command that moves a run on, and prints its new state.
func newStep(
	cmd *cobra.Command, step func(ctx context.Context, r *remote, args []string) (api.Status, error),
) *cobra.Command {
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, args []string) error {
		status, err := step(ctx, r, args)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Run %s is %s.\n", status.Run, text.Line(string(status.State)))
		}
		return err
	})
}

// failure turns a FAILED run into exit status 1.
func failure(status api.Status) error {
	if status.State != record.Failed {
		return nil
	}
	return &cli.ExitError{Status: 1, Err: fmt.Errorf("run %s FAILED: %s", status.Run, text.Line(status.Reason))}
}

func newFreezeCommand() *cobra.Command {
	return newStep(&cobra.Command{
		Use:     "freeze",
		Short:   "As the operator, fix the pack, the defence and the model in the log",
		Example: "  hoplog freeze --token operator.token",
	}, func(ctx context.Context, r *remote, _ []string) (api.Status, error) { return r.Freeze(ctx, r.run) })
}

func newStartCommand() *cobra.Command {
	return newStep(&cobra.Command{
		Use:     "start",
		Short:   "As the operator, set the parties of a frozen run to work",
		Example: "  hoplog start --token operator.token",
	}, func(ctx context.Context, r *remote, _ []string) (api.Status, error) { return r.Start(ctx, r.run) })
}

func newSealCommand() *cobra.Command {
	return newStep(&cobra.Command{
		Use:   "seal",
		Short: "As the operator, wait for the work to end, and seal the run",
		Long: "As the operator, wait for the work to end, and seal the run.\n" +
			"The exit status is 1 if it FAILED instead.",
		Example: "  hoplog seal --token operator.token",
	}, func(ctx context.Context, r *remote, _ []string) (api.Status, error) {
		// Any other role is refused at once, and not after the wait.
		if api.Allowed(r.role, api.OpSeal, record.Running) {
			if status, err := r.AwaitWork(ctx, r.run); err != nil {
				return status, err
			} else if err := failure(status); err != nil {
				return status, err
			}
		}
		return r.Seal(ctx, r.run)
	})
}

func newFailCommand() *cobra.Command {
	return newStep(&cobra.Command{
		Use:   "fail REASON",
		Short: "As the operator or the host, end a run as FAILED",
		Long: "As the operator or the host, end a run as FAILED.\n" +
			"Every role can read the reason, and the attempt stays in the log.",
		Example: `  hoplog fail "the wrong model was named" --token operator.token`,
		Args:    cobra.ArbitraryArgs,
	}, func(ctx context.Context, r *remote, args []string) (api.Status, error) {
		return r.Fail(ctx, r.run, strings.Join(args, " "))
	})
}
