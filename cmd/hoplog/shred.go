package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

// A hiddenField is one place at which a run commits to a hidden value.
type hiddenField struct {
	runner.Field
	commitment record.Hash
}

func newShredCommand() *cobra.Command {
	var only []string
	var list, values bool
	cmd := &cobra.Command{
		Use:   "shred RUN",
		Short: "Destroy a run's hidden values, leaving its bundle valid",
		Long: "Overwrite and remove the values that a run's policy hid. Their commitments stay, so the bundle\n" +
			"still verifies, but they can never be disclosed again. A value that occurs several times is one value.\n" +
			"Backups, snapshots and bundles exported with --disclose keep their copies.",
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
			h, err := home.Locate("")
			if err != nil {
				return err
			}
			id, err := runner.Find(h, args[0])
			if err != nil {
				return err
			}
			dir := h.RunDir(id)
			fields, ended, err := hiddenFields(dir, wanted)
			switch {
			case err != nil:
				return err
			case list || values:
				return listHidden(cmd, dir, fields, values)
			case !ended:
				cmd.PrintErrln("Warning: the run has not ended, so it may still hide more.")
			}
			gone, err := shredFields(dir, fields)
			if err == nil && ended && wanted == nil {
				err = journal.ShredAll(dir)
			}
			if err != nil {
				return err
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

// shredFields returns how many different values the fields had.
func shredFields(dir string, fields []hiddenField) (int, error) {
	shredded := map[record.Hash]bool{}
	for _, f := range fields {
		if shredded[f.commitment] {
			continue
		}
		if err := journal.Shred(dir, f.commitment); err != nil {
			return 0, err
		}
		shredded[f.commitment] = true
	}
	return len(shredded), nil
}

// hiddenFields returns the wanted hidden fields of a run, or all of them.
func hiddenFields(dir string, wanted []runner.Field) (fields []hiddenField, ended bool, err error) {
	err = journal.Read(dir, func(hop *record.Hop) error {
		ended = ended || hop.Body.Kind == record.KindTerminal
		for _, c := range hop.Body.Content {
			f := runner.Field{Seq: hop.Leaf.Seq, Name: c.Name}
			if c.Hidden() && (wanted == nil || slices.Contains(wanted, f)) {
				fields = append(fields, hiddenField{f, c.Hash})
			}
		}
		return nil
	})
	for _, w := range wanted {
		if err == nil && !slices.ContainsFunc(fields, func(f hiddenField) bool { return f.Field == w }) {
			err = fmt.Errorf("the run has no hidden field %d/%s, so nothing was shredded: see --list", w.Seq, w.Name)
		}
	}
	return fields, ended, err
}

func listHidden(cmd *cobra.Command, dir string, fields []hiddenField, values bool) error {
	if len(fields) == 0 {
		cmd.PrintErrln("The run hides nothing.")
	}
	for _, f := range fields {
		opening, err := journal.Reveal(dir, f.commitment)
		state := fmt.Sprintf("kept, %d bytes", opening.Size)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			state = "shredded"
		case err != nil:
			return err
		case values:
			state += ": " + text.Short(string(opening.Data), 60)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%-18s %.12s  %s\n", fmt.Sprintf("%d/%s", f.Seq, f.Name), f.commitment.String(), state)
	}
	return nil
}
