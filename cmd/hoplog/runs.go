package main

import (
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func newRunsCommand() *cobra.Command {
	var flags recorderFlags
	var subject string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List this home's runs, the newest first",
		Long: "List this home's runs, the newest first. Runs that a crash left are settled first.\n" +
			"The list is the recorder's own. For one that a stranger can trust, see hoplog audit.",
		Example: "  hoplog runs\n  hoplog runs --subject prompt_injection --json",
		GroupID: groupReview,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Locate("")
			if err != nil {
				return err
			}
			if abandoned, _ := runner.Abandoned(h); len(abandoned) > 0 {
				if rec, err := flags.connect(cmd); err != nil {
					cmd.PrintErrln("Interrupted runs could not be settled:", text.Line(err.Error()))
				} else {
					defer rec.Close()
				}
			}
			runs, err := runner.Runs(h)
			if err != nil {
				return err
			}
			runs = slices.DeleteFunc(runs, func(s runner.Summary) bool { return subject != "" && s.Subject != subject })
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), runs)
			}
			return printRuns(cmd, runs)
		},
	}
	flags.add(cmd)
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
		if s.Problem != "" {
			subject += " (" + text.Line(s.Problem) + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
			s.Run, s.Opened.Local().Format(time.DateTime), s.State, s.Hops, text.Line(s.Rules), subject)
	}
	return table.Flush()
}
