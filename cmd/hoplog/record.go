package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/gateway"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/events"
)

// recordFlags are the flags that "hoplog mcp" and both forms of "hoplog record" take.
type recordFlags struct {
	recorderFlags
	subject string
	out     string
}

func newRecordCommand() *cobra.Command {
	var flags recordFlags
	var eventsFile string
	var forAgent agentFlags
	var rotation rotationFlags
	cmd := &cobra.Command{
		Use:   "record (--policy FILE -- COMMAND... | --events FILE) --out BUNDLE",
		Short: "Record an agent behind a policy, or a stream of events",
		Long: `With --policy, run an unmodified agent in a sandbox whose only door is the broker.
Every model call, tool call, web request and program is decided, recorded, and only
then let through. The changes to --workdir are recorded when the agent ends. Its
exit status becomes hoplog's.

With --events, record what another program reports, one JSON object a line. A
line that is not JSON is kept as text. SIGTERM or Ctrl-C seals a stream. With
--rotate, --idle or --rotate-size, the stream becomes a series of runs, with their
bundles in the folder --out. A later stream of the same --subject continues it.

Secrets are hidden in the record, and never changed on their way.`,
		Example: `  hoplog record --policy policy.yaml --model https://api.openai.com/v1 --out run.hoplog -- python3 agent.py
  hoplog record --policy policy.yaml --workdir . --timeout 20m --out runs/ -- sh fix.sh
  hoplog record --policy policy.yaml --steps browse.yaml --out run.hoplog
  hoplog record --events trace.jsonl --out run.hoplog
  my-agent | hoplog record --events - --subject nightly --out run.hoplog
  my-service | hoplog record --events - --subject orders --rotate 1h --out bundles`,
		GroupID: groupRecord,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case eventsFile == "" && forAgent.policy == "":
				return errors.New("give --policy FILE and a command to record an agent, or name the events to " +
					"record with --events FILE (- is standard input)")
			case eventsFile == "" && rotation.given():
				return errors.New("only --events rotates: for an agent that stays up, use hoplog gateway")
			case eventsFile == "":
				return recordAgent(cmd, &flags, &forAgent, args, agent.Record)
			case len(args) > 0 || forAgent.given():
				return errors.New("--events runs no command, so it takes none, and none of an agent's flags")
			}
			return recordEvents(cmd, &flags, &rotation, eventsFile)
		},
	}
	flags.add(cmd)
	forAgent.add(cmd)
	rotation.add(cmd)
	cmd.Flags().StringVar(&eventsFile, "events", "", "record each line of this JSON Lines `FILE` as it comes; - is standard input")
	return cmd
}

func (f *recordFlags) add(cmd *cobra.Command) {
	f.recorderFlags.add(cmd)
	// What follows the command's first word is the command's own.
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&f.subject, "subject", "", "the run's public `NAME` in the log (default: the command's name, or \"events\")")
	cmd.Flags().StringVar(&f.out, "out", "", "write the bundle to this `FILE`, or into this folder")
}

func recordEvents(cmd *cobra.Command, flags *recordFlags, rotation *rotationFlags, path string) error {
	if err := runner.CheckOut(flags.out); err != nil {
		return err
	}
	stream := cmd.InOrStdin()
	if path != "-" {
		f, err := openEvents(path)
		if err != nil {
			return err
		}
		defer f.Close()
		stream = f
	}
	rec, err := flags.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	// The subject is public, and a file's name may say too much.
	subject := cmp.Or(flags.subject, "events")
	if rotation.given() {
		return recordSeries(cmd, gateway.PoolConfig{Recorder: rec, Subject: subject, Out: flags.out}, rotation, stream)
	}
	job := runner.Job{Subject: subject, Rules: events.Rules, Out: flags.out}
	var counts events.Counts
	outcome, err := rec.Record(cmd.Context(), job, func(ctx context.Context, run *runner.Run) (err error) {
		counts, err = events.Copy(ctx, run.Journal, stream)
		return err
	})
	reportText(cmd, counts)
	reportHidden(cmd, outcome, counts.Hidden)
	return flags.announce(cmd, rec, outcome, err)
}

func recordSeries(cmd *cobra.Command, config gateway.PoolConfig, flags *rotationFlags, stream io.Reader) (err error) {
	config.Rotation, err = flags.rotation()
	if err != nil {
		return err
	}
	config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	counts, err := gateway.RecordStream(cmd.Context(), config, stream)
	reportText(cmd, counts)
	if counts.Events > 0 {
		cmd.PrintErrln(secrets.Summary(counts.Hidden))
	}
	if err == nil {
		announceSeries(cmd, config)
	}
	return err
}

func announceSeries(cmd *cobra.Command, config gateway.PoolConfig) {
	cmd.PrintErrf("Every run has its bundle. To check them:\n  hoplog verify %s/*.hoplog --trust %s\n",
		shellWord(filepath.Clean(config.Out)), shellWord(config.Recorder.TrustFile))
}

func reportText(cmd *cobra.Command, counts events.Counts) {
	if counts.Text > 0 {
		cmd.PrintErrf("Not JSON, and so kept as text: %s, first line %d.\n",
			text.Count(counts.Text, "line"), counts.FirstText)
	}
}

// openEvents checks a file that can be read twice, so that the wrong one leaves no FAILED run in the log.
func openEvents(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder: name a file of JSON Lines")
	} else if err == nil && info.Mode().IsRegular() {
		err = events.Check(io.NewSectionReader(f, 0, info.Size()))
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// reportHidden says how many values a run hid, if a run was opened.
func reportHidden(cmd *cobra.Command, outcome *runner.Outcome, count int) {
	if outcome != nil {
		cmd.PrintErrln(secrets.Summary(count))
	}
}
