package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/harness"
	"example.com/hoplog/runner/report"
)

func (f *showFlags) writeEEE(cmd *cobra.Command, path string, options report.Options) error {
	r, err := report.Read(path, options)
	if err != nil {
		return err
	}
	paths, err := harness.WriteEEE(r, f.eee, f.modelID)
	for _, path := range paths {
		fmt.Fprintln(cmd.OutOrStdout(), shellWord(path))
	}
	if err != nil && verdictStatus(r) != nil {
		return &cli.ExitError{Status: 1, Err: err}
	}
	return err
}

// compareScores prints the comparison of two runs of a harness, whose bundles are named by files.
func (f *showFlags) compareScores(cmd *cobra.Command, w io.Writer, a, b *report.Report,
	files [2]string) error {
	comparison := report.CompareScores(a, b)
	a.Samples, b.Samples = nil, nil
	switch {
	case f.json:
		return cli.PrintJSON(w, map[string]any{"a": a, "b": b, "comparison": comparison})
	case f.csv:
		cmd.PrintErrln(b.Headline())
		return writeSheet(w, comparison.Changes, (*report.Sheet).SampleChange)
	}
	fmt.Fprintf(w, "A: %s\n   %s\nB: %s\n   %s\n\n", files[0], a.Headline(), files[1], b.Headline())
	comparison.Print(w)
	return nil
}
