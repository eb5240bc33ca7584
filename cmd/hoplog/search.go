package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/search"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/home"
)

func newSearchCommand() *cobra.Command {
	var options search.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find text, tools, hosts and decisions across this home's runs",
		Long: `List the hops that hold every word of TEXT, in any case, the newest first. Words between double
quotes must come together. Hidden values, and runs of separate parties, are never searched.
The hits are the recorder's own, unverified. The exit status is 1 if a journal could not be read.`,
		Example: `  hoplog search evil.example
  hoplog search 'send_email deny'
  hoplog search '"ignore previous instructions"' --json`,
		GroupID: groupReview,
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := search.Parse(strings.Join(args, " "))
			if err != nil {
				return err
			}
			h, err := home.Existing("")
			if err != nil {
				return err
			}
			options.Progress = func(hops int) { cmd.PrintErrf("Indexed %s so far.\n", text.Count(hops, "hop")) }
			result, err := search.Find(cmd.Context(), h, query, options)
			if err != nil {
				return err
			}
			if asJSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), result.Hits)
			} else {
				err = printHits(cmd, result.Hits)
			}
			if result.More {
				cmd.PrintErrln("More hops match. Add a word, or raise --limit.")
			}
			if err == nil && len(result.Unread) > 0 {
				return &cli.ExitError{Status: 1, Err: errors.Join(result.Unread...)}
			}
			return err
		},
	}
	cmd.Flags().IntVar(&options.Limit, "limit", search.DefaultLimit, "list at most `N` hops")
	cmd.Flags().BoolVar(&options.Rebuild, "rebuild", false, "first build the index again from the journals")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the hits as JSON")
	return cmd
}

func printHits(cmd *cobra.Command, hits []search.Hit) error {
	if len(hits) == 0 {
		cmd.PrintErrln("No hop matches. A search finds whole words.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tHOP\tTIME\tKIND\tEXCERPT")
	for _, hit := range hits {
		kind := strings.TrimSpace(hit.Kind + " " + hit.Decision)
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n",
			hit.Run, hit.Hop, hit.Time.Local().Format(time.DateTime), text.Line(kind), text.Line(hit.Excerpt))
	}
	return table.Flush()
}
