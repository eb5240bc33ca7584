package main

import (
	"bufio"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/endpoint"
)

// maxUserDays is some three million events.
const maxUserDays = 80_000

func newEndpointMeasureCommand() *cobra.Command {
	office := endpoint.HeldOut
	var rulesFile string
	var events, asJSON bool
	cmd := &cobra.Command{
		Use:   "measure",
		Short: "Measure recall and false alarms on synthetic events",
		Long: `Make up an office's events, with known attacks and harmless oddities in them, and
count what the rules, the forest and both flag. When you change the rules, tune
them on --seed 0 and report another seed.`,
		Example: `  hoplog endpoint measure
  hoplog endpoint measure --rules rules.yaml --seed 0 --json
  hoplog endpoint measure --users 50 --days 2 --events > synthetic.jsonl`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if office.Users < 1 || office.Days < 1 || office.Users > maxUserDays/office.Days || office.Days > 3650 {
				return errors.New("--users times --days is from 1 to 80,000, and --days at most 3,650")
			}
			if events {
				return printSynthetic(cmd.OutOrStdout(), office)
			}
			set, err := endpointRules(rulesFile)
			if err != nil {
				return err
			}
			figures, err := endpoint.Measure(set, office)
			if err != nil {
				return err
			} else if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), figures)
			}
			figures.Print(cmd.OutOrStdout())
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&rulesFile, "rules", "", "measure the rules in this `FILE`")
	flags.Uint64Var(&office.Seed, "seed", office.Seed, "the seed of the events and of the forest")
	flags.IntVar(&office.Users, "users", office.Users, "how many users")
	flags.IntVar(&office.Days, "days", office.Days, "how many days")
	flags.BoolVar(&events, "events", false, "print the events as JSON Lines, and measure nothing")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printSynthetic(w io.Writer, office endpoint.SyntheticOptions) error {
	out := bufio.NewWriter(w)
	for _, e := range endpoint.Events(endpoint.Generate(office)) {
		if err := json.MarshalWrite(out, e); err != nil {
			return err
		}
		out.WriteByte('\n')
	}
	return out.Flush()
}
