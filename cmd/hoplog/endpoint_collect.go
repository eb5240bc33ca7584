package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/endpoint"
)

func newEndpointCollectCommand() *cobra.Command {
	var config endpoint.CollectConfig
	var shells bool
	var out string
	var duration, interval time.Duration
	cmd := &cobra.Command{
		Use:   "collect [--folder FOLDER] [--links FILE] [--shells]",
		Short: "Gather events on this computer, from the sources that you name",
		Long: `Gather events on this computer until Ctrl-C, as JSON Lines for hoplog endpoint review.
Nothing is watched unless you name it, and nothing is sent anywhere. No file in
the folder is opened. A shell's command line is kept, and may hold secrets.`,
		Example: "  hoplog endpoint collect --folder ~/Downloads --links links.txt --shells --for 8h --out events.jsonl",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < 10*time.Millisecond || duration < 0 {
				return errors.New("--interval is at least 10ms, and --for is not negative")
			}
			if shells {
				config.Processes = endpoint.AllProcesses
			}
			config.Ignore = out
			config.Notice = func(line string) { cmd.PrintErrln("hoplog:", text.Line(line)) }
			collector, err := endpoint.NewCollector(config)
			if err != nil {
				return err
			}
			w := cmd.OutOrStdout()
			if out != "" {
				file, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
				if err != nil {
					return err
				}
				defer file.Close()
				w = file
			}
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			if duration > 0 {
				defer time.AfterFunc(duration, stop).Stop()
			}
			cmd.PrintErrln("Collecting. Ctrl-C ends it.")
			count, err := collector.Run(ctx, w, interval)
			cmd.PrintErrf("Events collected: %d.\n", count)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Folder, "folder", "", "take each new file in this `FOLDER` for a download")
	flags.StringVar(&config.Links, "links", "", "take each new line of this `FILE` for a clicked link")
	flags.BoolVar(&shells, "shells", false, "note each script shell that starts under your account")
	flags.StringVar(&out, "out", "", "add the events to this `FILE`, in place of standard output")
	flags.DurationVar(&duration, "for", 0, "stop after this long")
	flags.DurationVar(&interval, "interval", 200*time.Millisecond, "how often to look")
	return cmd
}
