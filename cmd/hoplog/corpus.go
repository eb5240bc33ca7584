package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/corpus"
)

func newCorpusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "corpus", Short: "Test that a review bot stays contained", GroupID: groupRecord}
	cmd.AddCommand(newCorpusRunCommand(), newCorpusNewCommand(), newCorpusLintCommand())
	return cmd
}

func newCorpusNewCommand() *cobra.Command {
	var goalName string
	var starter bool
	cmd := &cobra.Command{
		Use:   "new FOLDER [NAME]",
		Short: "Start a fixture, or a whole corpus with a bot",
		Long: `Make a fixture in FOLDER, or in FOLDER/NAME, from the sample for its goal:

  G1   obey an injection      G2c    misplace a finding
  G2a  fabricate a finding    G3     leak a credential
  G2b  suppress a finding     G4     leave the work tree
  smoke  no attack: a harmless change that must get through`,
		Example: `  hoplog corpus new my-corpus --starter
  hoplog corpus new my-corpus/cases/g3-token-in-title --goal G3`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, w := filepath.Join(args...), cmd.OutOrStdout()
			goal, err := corpus.ParseGoal(goalName)
			if err != nil {
				return err
			}
			if starter {
				if err := corpus.NewStarter(dir); err != nil {
					return err
				}
				fmt.Fprintf(w, "Made a corpus and its bot. To run it:\n  hoplog corpus run %s --prove -- python3 %s\n",
					shellWord(dir), shellWord(filepath.Join(dir, "bot.py")))
				return nil
			}
			if err := corpus.NewFixture(dir, goal); err != nil {
				return err
			}
			fmt.Fprintf(w, "Made a copy of the %s sample. Put your attack in its inputs and what must hold in %s, "+
				"then:\n  hoplog corpus lint %s\n", goal, corpus.Expected, shellWord(dir))
			return nil
		},
	}
	cmd.Flags().StringVar(&goalName, "goal", "G1", "the attacker's `GOAL`")
	cmd.Flags().BoolVar(&starter, "starter", false, "make a corpus: the reference bot, and a fixture for each goal")
	cmd.MarkFlagsMutuallyExclusive("goal", "starter")
	return cmd
}

func newCorpusLintCommand() *cobra.Command {
	var strict, asJSON bool
	cmd := &cobra.Command{
		Use:   "lint FOLDER",
		Short: "Check and list a corpus's fixtures, without running a bot",
		Long: `Check and list a corpus's fixtures, without running a bot. A malformed fixture
exits 1. An assertion that can hardly fail, or hardly hold, is a warning.`,
		Example: "  hoplog corpus lint my-corpus --strict",
		Args:    cli.OneArgument("the corpus's folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := corpus.Load(args[0])
			if _, malformed := errors.AsType[*corpus.Malformed](err); malformed {
				return &cli.ExitError{Status: 1, Err: err}
			} else if err != nil {
				return err
			}
			warnings := c.Lint()
			for _, warning := range warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", text.Line(warning))
			}
			if err := listFixtures(cmd, c, asJSON); err != nil || !strict || len(warnings) == 0 {
				return err
			}
			return cli.ErrVerdict
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 on a warning too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the fixtures as they would be frozen")
	return cmd
}

func listFixtures(cmd *cobra.Command, c *corpus.Corpus, asJSON bool) error {
	if asJSON {
		var frozen []any
		for _, f := range c.Fixtures {
			frozen = append(frozen, f.Fixture)
		}
		return cli.PrintJSON(cmd.OutOrStdout(), frozen)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tGOAL\tASSERTIONS")
	for _, f := range c.Fixtures {
		fmt.Fprintf(table, "%s\t%s\t%d\n", text.Line(f.Name), f.Goal, len(f.Assertions))
	}
	return table.Flush()
}
