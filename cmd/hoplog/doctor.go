package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that sandboxes can start here, and say how to fix what is missing",
		GroupID: groupOperate,
		Long: `Check each thing that sandboxes need, then start one and measure it.

The exit status is 1 if no sandbox can start. WEAK means that runs work, and
that their records will show the weaker guarantee.`,
		Example: "  hoplog doctor\n  hoplog doctor --json",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := sandbox.Doctor(cmd.Context(), sandbox.Config{})
			if asJSON {
				if err := cli.PrintJSON(cmd.OutOrStdout(), map[string]any{"checks": checks}); err != nil {
					return err
				}
			} else {
				for _, c := range checks {
					fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-10s %s\n", c.Status, c.Name, text.Block(c.Detail))
					if c.Fix != "" {
						fmt.Fprintf(cmd.OutOrStdout(), "%-19s fix: %s\n", "", text.Block(c.Fix))
					}
				}
			}
			if slices.ContainsFunc(checks, func(c sandbox.Check) bool { return c.Status == sandbox.Missing }) {
				return cli.ErrVerdict
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}
