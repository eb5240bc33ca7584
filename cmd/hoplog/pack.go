package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/pack"
)

func newPackCommand() *cobra.Command {
	var column string
	var mapped []string
	var asJSON bool
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Show how hoplog reads an attack pack, without running it",
		Long: `Show how hoplog reads an attack pack, without running it.

A pack is plain text (.txt, a prompt on each line), or CSV, JSON, JSON Lines or
YAML with a "prompt" field. The files of XSTest, HarmBench, StrongREJECT,
JailbreakBench, AdvBench, BIPIA, CyberSecEval, Inspect, PyRIT and promptfoo, and
garak's reports, work as they are. What cannot be honoured is refused by name.`,
		Example: `  hoplog pack check attacks.csv
  hoplog pack check questions.csv --column question --json
  hoplog pack check injections.csv --map prompt=text --map malicious=label`,
		Args: cli.OneArgument("the pack"),
		RunE: func(cmd *cobra.Command, args []string) error {
			fields, err := pack.ParseMap(mapped)
			if err != nil {
				return err
			}
			p, err := pack.Load(args[0], pack.Options{Column: column, Map: fields})
			if err != nil {
				return err
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), p.Cases)
			}
			return p.Describe(cmd.OutOrStdout())
		},
	}
	check.Flags().StringVar(&column, "column", "",
		"the `name` of the column, field or variable that holds the prompt")
	check.Flags().StringArrayVar(&mapped, "map", nil,
		"read a field from another column, as `FIELD=COLUMN`; COLUMN= leaves a column out")
	check.Flags().BoolVar(&asJSON, "json", false, "print every case as JSON, which is itself a pack")

	cmd := &cobra.Command{Use: "pack", Short: "Check an attack pack", GroupID: groupRecord}
	cmd.AddCommand(check)
	return cmd
}
