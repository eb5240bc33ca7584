package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
)

func newShredCommand() *cobra.Command {
	var only []string
	var list, values bool
	cmd := &cobra.Command{
		Use:   "shred RUN",
		Short: "Destroy a run's hidden values, leaving its bundle valid",
		Long: `Overwrite and remove the values that a run hid. Their commitments stay, so the bundle still
verifies, but they can never be disclosed again. A value that occurs several times is one value.
Backups, snapshots and bundles exported with --disclose keep their copies.`,
		Example: `  hoplog shred 3f9a --list
  hoplog shred 3f9a --field 12/hidden.1
  hoplog shred 3f9a`,
		GroupID: groupReview,
		Args:    cli.OneArgument("the run's id, from hoplog runs"),
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted, err := parseFields(only)
			if err != nil {
				return err
			}
			h, id, err := findRun(args[0])
			if err != nil {
				return err
			}
			if list || values {
				fields, _, err := runner.HiddenFields(h, id, wanted)
				if err != nil {
					return err
				}
				return listHidden(cmd, h.RunDir(id), fields, values)
			}
			gone, ended, err := runner.Shred(h, id, wanted)
			if err != nil {
				return err
			}
			if !ended {
				cmd.PrintErrln("Warning: the run has not ended, so it may still hide more.")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Hidden values of run %s that are now gone: %d\n", id, gone)
			return err
		},
	}
	cmd.Flags().StringArrayVar(&only, "field", nil, "only the hidden field `HOP/NAME`")
	cmd.Flags().BoolVar(&list, "list", false, "list the hidden fields, and shred nothing")
	cmd.Flags().BoolVar(&values, "values", false, "list them with the start of each value, and shred nothing")
	return cmd
}

func listHidden(cmd *cobra.Command, dir string, fields []runner.HiddenField, values bool) error {
	if len(fields) == 0 {
		cmd.PrintErrln("The run hides nothing.")
	}
	for _, f := range fields {
		opening, err := journal.Reveal(dir, f.Commitment)
		state := fmt.Sprintf("kept, %d bytes", opening.Size)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			state = "shredded"
		case err != nil:
			return err
		case values:
			state += ": " + text.Short(string(opening.Data), 60)
		}
		field := fmt.Sprintf("%d/%s", f.Seq, f.Name)
		fmt.Fprintf(cmd.OutOrStdout(), "%-18s %.12s  %s\n", field, f.Commitment.String(), state)
	}
	return nil
}
