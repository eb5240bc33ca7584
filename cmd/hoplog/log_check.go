package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
)

func newLogCheckCommand() *cobra.Command {
	var flags logFlags
	var repair, discard, asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FOLDER]",
		Short: "Check every entry and tile of a log's storage",
		Long: `Check that a log's entries, tiles, state and checkpoint belong together. It needs
no private key, and the log may be running. The exit status is 1 if it is damaged.
For what the entries say about runs, see hoplog audit.`,
		Example: `  hoplog log check
  hoplog log check /backups/log --trust trust.policy
  hoplog log check mirror --trust trust.policy --repair`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if flags.dir+flags.storage != "" {
					return errors.New("name the log's storage once")
				}
				flags.dir = args[0]
			}
			if discard && !repair {
				return errors.New("--discard-unpublished goes with --repair")
			}
			report, err := checkLog(cmd, &flags, repair, discard)
			if errors.Is(err, server.ErrDamaged) || errors.Is(err, trust.ErrUnpinned) {
				return &cli.ExitError{Status: 1, Err: err}
			} else if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), report)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The log %s is sound: %d entries, of which %d are published.\n",
				report.Origin, report.Size, report.Published)
			if !report.Quorum {
				fmt.Fprintln(cmd.OutOrStdout(), "Its checkpoint lacks the witness quorum of the trust file.")
			}
			return nil
		},
	}
	flags.addStorage(cmd)
	cmd.Flags().BoolVar(&repair, "repair", false,
		"first rebuild the state of a stopped log's folder from its tiles")
	cmd.Flags().BoolVar(&discard, "discard-unpublished", false,
		"let --repair give up the entries past the checkpoint")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.MarkFlagsMutuallyExclusive("repair", "storage")
	return cmd
}

func checkLog(cmd *cobra.Command, flags *logFlags, repair, discard bool) (*server.Report, error) {
	policy, err := flags.loadTrust()
	if err != nil {
		return nil, err
	}
	if repair {
		if err := server.Repair(cmd.Context(), flags.dir, policy, discard); err != nil {
			return nil, err
		}
	}
	storage, err := flags.openStorage(cmd.Context(), nil)
	if err != nil {
		return nil, err
	}
	defer storage.Close()
	return server.Check(cmd.Context(), storage, policy)
}
