package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/hosted"
)

func newHostedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosted",
		Short: "Record a task of TinyFish's hosted web agents",
		Long: `Send a task to TinyFish, and record each request and answer as a run. The work
happens outside any sandbox, so its coverage is observed. The key comes from
` + hosted.KeyVariable + `, and is never stored or shown.

These commands are tested against a stand-in, and not verified against the live service.`,
		Example: "  hoplog hosted search transparency logs --out search.hoplog",
		GroupID: groupRecord,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newHostedTaskCommand(hosted.Search, "QUERY", "Search the web", "transparency logs"),
		newHostedTaskCommand(hosted.Fetch, "URL...", "Fetch up to ten pages as Markdown", "https://example.com https://example.org"),
		newHostedTaskCommand(hosted.Research, "QUESTION", "Get a report with citations; TinyFish bills for it", `"How do log witnesses work?"`),
		newHostedTaskCommand(hosted.Browse, "URL GOAL", "Have an agent pursue a goal in a browser; TinyFish bills for it",
			`https://example.com "Find the page's heading"`),
	)
	return cmd
}

func newHostedTaskCommand(kind hosted.Kind, arguments, short, example string) *cobra.Command {
	var flags recorderFlags
	var asJSON bool
	job := hosted.Job{Task: hosted.Task{Kind: kind}}
	cmd := &cobra.Command{
		Use:     fmt.Sprintf("%s %s --out BUNDLE", kind, arguments),
		Short:   short,
		Example: fmt.Sprintf("  hoplog hosted %s %s --out %[1]s.hoplog", kind, example),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case kind == hosted.Fetch:
				job.URLs = args
			case kind == hosted.Browse && len(args) > 0:
				job.URLs, job.Query = args[:1], strings.Join(args[1:], " ")
			default:
				job.Query = strings.Join(args, " ")
			}
			return recordHosted(cmd, &flags, job, asJSON)
		},
	}
	flags.add(cmd)
	f := cmd.Flags()
	f.StringVar(&job.Out, "out", "", "write the bundle to this `FILE`, or into this folder")
	f.StringVar(&job.Subject, "subject", "", fmt.Sprintf("the run's public `NAME` in the log (default \"tinyfish %s\")", kind))
	f.BoolVar(&asJSON, "json", false, "print JSON")
	if kind == hosted.Research || kind == hosted.Browse {
		f.DurationVar(&job.Stall, "stall", hosted.DefaultStall, "cancel the task once it has started, and made no progress for this long")
		f.DurationVar(&job.Timeout, "timeout", hosted.DefaultTimeout, "cancel the task after this long")
	}
	return cmd
}

func recordHosted(cmd *cobra.Command, flags *recorderFlags, job hosted.Job, asJSON bool) error {
	service, err := hosted.FromEnv()
	if err := cmp.Or(err, job.Check()); err != nil {
		return err
	}
	if err := runner.CheckOut(job.Out); err != nil {
		return err
	}
	surviveClosedPipes()
	rec, err := flags.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	job.Notice = func(line string) { cmd.PrintErrln("hoplog:", line) }
	job.Secrets = secrets.NewHider()
	outcome, result, err := hosted.Record(cmd.Context(), rec, service, job)
	var printed error
	if result != nil && asJSON {
		printed = cli.PrintJSON(cmd.OutOrStdout(), result)
	} else if result != nil {
		_, printed = fmt.Fprint(cmd.OutOrStdout(), result)
	}
	reportHidden(cmd, outcome, job.Secrets.Count())
	return flags.announce(cmd, rec, outcome, cmp.Or(err, printed))
}
