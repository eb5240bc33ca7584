package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/report"
)

func newArtifactsCommand() *cobra.Command {
	var flags showFlags
	var out string
	cmd := &cobra.Command{
		Use:   "artifacts BUNDLE",
		Short: "Verify a bundle, then list or save its screenshots and files",
		Long: `Verify a bundle as hoplog show does, then list its artifacts with their SHA-256.

With --out, save each as HOP-NAME. An agent made these files: open them with care.`,
		Example: "  hoplog artifacts run.hoplog\n  hoplog artifacts run.hoplog --out files/",
		GroupID: groupReview,
		Args:    cli.OneArgument("a bundle"),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := flags.options()
			if err != nil {
				return err
			}
			var artifacts []report.Artifact
			options.Hop = func(hop *record.Hop) {
				if artifact, ok := report.ArtifactIn(hop); ok {
					artifacts = append(artifacts, artifact)
				}
			}
			r, err := report.Read(args[0], options)
			if err != nil {
				return err
			}
			cmd.PrintErrln(r.Headline())
			if err = verdictStatus(r); err == nil && out != "" {
				err = report.SaveArtifacts(args[0], artifacts, out)
			}
			if err != nil {
				return err
			}
			if flags.json {
				return cli.PrintJSON(cmd.OutOrStdout(), artifacts)
			}
			if len(artifacts) == 0 {
				cmd.PrintErrln("This run has no artifacts.")
			}
			for _, a := range artifacts {
				digest, name := a.SHA256.String(), a.Name
				if !a.Disclosed {
					digest = "(not disclosed)"
				} else if out != "" {
					name = filepath.Join(out, a.FileName())
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%-64s  %s\n", digest, text.Line(name))
			}
			return nil
		},
	}
	flags.pins.Add(cmd)
	cmd.Flags().StringVar(&out, "out", "", "save the artifacts in this `FOLDER`")
	cmd.Flags().BoolVar(&flags.allowWithheld, "allow-withheld", false, "accept a redacted bundle")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print JSON")
	return cmd
}
