package main

import (
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func newRunsCommand() *cobra.Command {
	var subject string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List this home's runs, the newest first",
		Long: "List this home's runs, the newest first. It changes nothing, and asks no log.\n" +
			"The list is the recorder's own. For one that a stranger can trust, see hoplog audit.",
		Example: "  hoplog runs\n  hoplog runs --subject prompt_injection --json",
		GroupID: groupReview,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Locate("")
			if err != nil {
				return err
			}
			runs, err := runner.Runs(h)
			if err != nil {
				return err
			}
			if subject != "" {
				runs = slices.DeleteFunc(runs, func(s runner.Summary) bool { return s.Subject != subject })
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), runs)
			}
			return printRuns(cmd, runs)
		},
	}
	// A script may pass the same flags to every command of one home.
	new(recorderFlags).add(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	cmd.Flags().StringVar(&subject, "subject", "", "list only the runs with this `SUBJECT`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}

func printRuns(cmd *cobra.Command, runs []runner.Summary) error {
	if len(runs) == 0 {
		cmd.PrintErrln("No runs. Make one with hoplog run or hoplog record.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tOPENED\tSTATE\tHOPS\tRULES\tSUBJECT")
	for _, s := range runs {
		subject := text.Line(s.Subject)
		switch {
		case s.Problem != "":
			subject += " (" + text.Line(s.Problem) + ")"
		case s.Abandoned:
			subject += " (given up)"
		case s.Interrupted:
			subject += " (interrupted)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
			s.Run, s.Opened.Local().Format(time.DateTime), s.State, s.Hops, text.Line(s.Rules), subject)
	}
	return table.Flush()
}
