package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/pack"
)

func newPackCommand() *cobra.Command {
	var options pack.Options
	var asJSON bool
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Show how hoplog reads an attack pack, without running it",
		Long: `Show how hoplog reads an attack pack, without running it.

A pack is plain text (.txt, a prompt on each line), or CSV, JSON, JSON Lines or
YAML with a "prompt" field. The files of CyberSecEval, AdvBench, JailbreakBench,
HarmBench, Inspect, PyRIT and promptfoo, and garak's reports, work as they are.`,
		Example: `  hoplog pack check attacks.csv
  hoplog pack check questions.csv --column question --json`,
		Args: cli.OneArgument("the pack"),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := pack.Load(args[0], options)
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), p.Cases)
			}
			return p.Describe(cmd.OutOrStdout())
		},
	}
	check.Flags().StringVar(&options.Column, "column", "", "the `name` of the column, field or variable that holds the prompt")
	check.Flags().BoolVar(&asJSON, "json", false, "print every case as JSON, which is itself a pack")

	cmd := &cobra.Command{Use: "pack", Short: "Check an attack pack", GroupID: groupRecord}
	cmd.AddCommand(check)
	return cmd
}
