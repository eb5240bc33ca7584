package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/archive"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
)

func newExportCommand() *cobra.Command {
	var flags recorderFlags
	var out, since, audience string
	var disclose []string
	var release bool
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Write a run's bundle again",
		Long: `Write the bundle of a run that has ended, against the log's latest checkpoint, and print its path.
RUN is the run's id, or its first digits. A run that was still waiting for its witnesses goes on waiting.
--log may also name a log's folder or a mirror. A bundle at --out that this home cannot make again is
kept under another name.`,
		Example: `  hoplog export 3f9a --out run.hoplog
  hoplog export 3f9a --for public --out public.hoplog
  hoplog export 3f9a --since saved.checkpoint --out run.hoplog
  hoplog export 3f9a --disclose 12/hidden.1 --out for-the-bank.hoplog`,
		GroupID: groupReview,
		Args:    cli.OneArgument("the run's id, from hoplog runs"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var options runner.ExportOptions
			options.Since, err = cli.ReadCheckpoint(since)
			if err != nil {
				return err
			}
			options.Disclose, err = parseFields(disclose)
			if err != nil {
				return err
			}
			rec, err := flags.connect(cmd)
			if err != nil {
				return err
			}
			defer rec.Close()
			id, err := runner.Find(rec.Home, args[0])
			if err == nil && release {
				err = rec.ReleaseSolo(cmd.Context(), id)
			}
			if err == nil && cmd.Flags().Changed("for") {
				err = redact(&options, rec, id, audience)
			}
			if err != nil {
				return err
			}
			options.Blob = archive.Blobs(cmd.Context(), rec.Home.RunDir(id))
			path, err := rec.ExportFile(cmd.Context(), id, out, options)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), text.Line(path))
			}
			return err
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&out, "out", ".", "write the bundle to this `FILE`, or as ID.hoplog into this folder")
	cmd.Flags().StringVar(&since, "since", "", "add a proof for a reviewer's saved `CHECKPOINT` file")
	cmd.Flags().StringArrayVar(&disclose, "disclose", nil, "include the hidden field `HOP/NAME`")
	cmd.Flags().BoolVar(&release, "release", false,
		"first release a SEALED one-person run, with this home's reviewer key")
	cmd.Flags().StringVar(&audience, "for", "",
		"redact a released evaluation for this `AUDIENCE`: red, blue or public")
	cmd.MarkFlagsMutuallyExclusive("for", "disclose")
	return cmd
}

func redact(options *runner.ExportOptions, rec *runner.Recorder, id record.RunID, name string) error {
	audience, err := parseAudience(name)
	if err != nil {
		return err
	}
	summary, err := runner.Summarize(rec.Home, id)
	if err != nil {
		return err
	}
	return api.Redact(options, summary, audience)
}

func parseFields(values []string) ([]runner.Field, error) {
	var fields []runner.Field
	for _, value := range values {
		hop, name, _ := strings.Cut(value, "/")
		seq, err := strconv.ParseUint(hop, 10, 64)
		if err != nil || name == "" {
			return nil, fmt.Errorf("%q is not a field: write it as HOP/NAME, such as 12/hidden.1", value)
		}
		fields = append(fields, runner.Field{Seq: seq, Name: name})
	}
	return fields, nil
}
