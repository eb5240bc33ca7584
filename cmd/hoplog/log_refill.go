package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

func newLogRefillCommand() *cobra.Command {
	var flags logFlags
	var from, checkpoints []string
	var discard, asJSON bool
	cmd := &cobra.Command{
		Use:   "refill --from HOME...",
		Short: "Restore a log from a mirror and its recorders' homes",
		Long: `Rebuild the entries that a stopped log's folder lacks, from the journals in its recorders'
homes. The folder may be a mirror, an old copy, or missing. The entries must give the root of
every checkpoint that the homes and the witnesses know. It needs no private key. If entries
are missing it names them, changes nothing, and exits with 1.`,
		Example: `  hoplog log refill --from "$HOPLOG_HOME"
  hoplog log refill --dir restored --trust trust.policy --from homes/first homes/second`,
		RunE: func(cmd *cobra.Command, more []string) error {
			policy, err := flags.loadTrust()
			if err != nil {
				return err
			}
			refill := server.Refill{Dir: flags.dir, Trust: policy, Discard: discard}
			for _, path := range checkpoints {
				signed, err := cli.ReadCheckpoint(path)
				if err != nil {
					return err
				}
				refill.Checkpoints = append(refill.Checkpoints, signed)
			}
			var homes []*home.Home
			for _, dir := range append(from, more...) {
				h, err := home.Existing(dir)
				if err != nil {
					return err
				}
				homes = append(homes, h)
			}
			refill.Collect = func(e *server.Evidence) error { return runner.CollectEvidence(e, homes...) }
			report, err := refill.Run(cmd.Context())
			if _, missing := errors.AsType[*server.MissingError](err); missing {
				return &cli.ExitError{Status: 1, Err: err}
			}
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), report)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The log %s in %s can be served: it had %d entries, and has %d. "+
				"The first %d give the root of its newest checkpoint.\n",
				report.Origin, text.Line(flags.dir), report.Had, report.Size, report.Checked)
			if report.Discarded > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "Unpublished entries given up: %d.\n", report.Discarded)
			}
			return nil
		},
	}
	flags.addFolder(cmd)
	cmd.Flags().StringArrayVar(&from, "from", nil, "the `HOME` of a recorder, or a fresh copy of it; more may follow")
	cmd.Flags().StringArrayVar(&checkpoints, "checkpoint", nil, "also reach the checkpoint in this `FILE`")
	cmd.Flags().BoolVar(&discard, "discard-unpublished", false, "give up lost entries that no checkpoint covers")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.MarkFlagRequired("from")
	return cmd
}
