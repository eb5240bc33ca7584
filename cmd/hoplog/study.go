package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/study"
	studyrules "example.com/hoplog/verifier/rules/study"
)

func newStudyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "study",
		Short: "Measure hoplog's own guarantees",
		Long: `Measure hoplog's own guarantees.

A study is a recorded run: its design is frozen first, each observation is a
hop, and "hoplog verify" recomputes the figures. The exit status is 0 if they
bear out the study's claim, 1 if they do not, and 2 if it could not be made.`,
		GroupID: groupReview,
	}
	cmd.AddCommand(
		newStudyBypassCommand(),
		newStudyFiguresCommand(),
		newStudyLeakCommand(),
		newStudyRolesCommand(),
		newStudyTimingCommand(),
	)
	return cmd
}

// studyFlags are the flags of every study.
type studyFlags struct {
	recorderFlags
	out, raw string
	json     bool
}

func (f *studyFlags) add(cmd *cobra.Command) {
	cmd.Args = cli.NoArguments
	f.recorderFlags.add(cmd)
	cmd.Flags().StringVar(&f.out, "out", "", "write the study's bundle to this `FILE`, or into this folder")
	cmd.Flags().StringVar(&f.raw, "raw", "", "write the observations to this `FILE`, as JSON Lines")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the figures as JSON")
}

// run records a study and prints its figures.
func (f *studyFlags) run(cmd *cobra.Command, s *study.Study) error {
	if info, err := os.Stat(filepath.Dir(f.raw)); f.raw != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--raw: make the folder %s first", filepath.Dir(f.raw))
	}
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()

	tenths := 0
	result, err := s.Record(cmd.Context(), rec, study.Options{Out: f.out, Progress: func(done, total int) {
		if now := 10 * done / total; now > tenths && done < total {
			tenths = now
			fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d observations\n", done, total)
		}
	}})
	f.announce(cmd, rec, result.Outcome, nil)
	if err != nil {
		return err
	}
	if f.out == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "For this study's bundle: hoplog export %s\n", result.Outcome.Run)
	}
	if f.raw != "" {
		err = result.Raw.WriteFile(f.raw)
	}
	return errors.Join(err, printFigures(cmd, result.Figures, f.json))
}

func printFigures(cmd *cobra.Command, found studyrules.Figures, asJSON bool) error {
	if !asJSON {
		found.Print(cmd.OutOrStdout())
	} else if err := cli.PrintJSON(cmd.OutOrStdout(), found); err != nil {
		return err
	}
	if fault := found.Fault(); fault != nil {
		return &cli.ExitError{Status: 1, Err: fault}
	}
	return nil
}

func newStudyFiguresCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "figures FILE",
		Short:   "Recompute a study's figures from the file that --raw wrote",
		Example: "  hoplog study figures docs/data/leak.jsonl",
		Args:    cli.OneArgument("the raw data"),
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := study.Recompute(args[0])
			if err != nil {
				return err
			}
			return printFigures(cmd, found, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the figures as JSON")
	return cmd
}
