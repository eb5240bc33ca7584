package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func newAbandonCommand() *cobra.Command {
	var flags recorderFlags
	var originalGone bool
	cmd := &cobra.Command{
		Use:   "abandon RUN",
		Short: "Give up a run that is stuck",
		Long: `Give up a run that no process is recording. It ends as FAILED if the log takes that.
Otherwise it stays unfinished in the log, and this home stops trying to settle it. Its files stay.

A copied or restored home logs no ending, since the original may log another one.`,
		Example: "  hoplog abandon 3f9a\n  hoplog abandon 3f9a --original-gone",
		GroupID: groupOperate,
		Args:    cli.OneArgument("the run's id, from hoplog runs"),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, id, err := findRun(args[0])
			if err != nil {
				return err
			}
			if journal.Live(h.RunDir(id)) {
				return fmt.Errorf("%w: stop that process, or end the run with hoplog fail", journal.ErrLocked)
			}
			obstacle := runner.End(cmd.Context(), flags.config(cmd), id, originalGone)
			if obstacle == nil {
				summary, err := runner.Summarize(h, id)
				fmt.Fprintf(cmd.OutOrStdout(), "Run %s is %s. For its bundle: hoplog export %[1]s\n", id, summary.State)
				return err
			}
			if cmd.Context().Err() != nil {
				return obstacle
			}
			if err := runner.Abandon(h, id); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Run %s is given up, with no ending in a checkpoint: %s.\n",
				id, text.Line(obstacle.Error()))
			if errors.Is(obstacle, runner.ErrCopied) {
				fmt.Fprintln(cmd.OutOrStdout(), "If the original is gone for good, --original-gone ends it as FAILED.")
			}
			return nil
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&originalGone, "original-gone", false,
		"log the ending from a copied or restored home; only if the original will never be used again")
	return cmd
}

// findRun returns the home, without making it, and its run whose id starts with prefix.
func findRun(prefix string) (*home.Home, record.RunID, error) {
	h, err := home.Locate("")
	if err != nil {
		return nil, record.RunID{}, err
	}
	id, err := runner.Find(h, prefix)
	return h, id, err
}
