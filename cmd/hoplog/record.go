package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/secrets"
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
	cmd := &cobra.Command{
		Use:   "record (--policy FILE -- COMMAND... | --events FILE) --out BUNDLE",
		Short: "Record an agent behind a policy, or a stream of events",
		Long: `With --policy, run an unmodified agent in a sandbox whose only door is the broker.
Every model call, tool call, web request and program is decided, recorded, and only
then let through. The changes to --workdir are recorded when the agent ends. Its
exit status becomes hoplog's.

With --events, record what another program reports, one JSON object a line. A
line that is not JSON is kept as text. SIGTERM or Ctrl-C seals a stream.

Secrets are hidden in the record, and never changed on their way.`,
		Example: `  hoplog record --policy policy.yaml --model https://api.openai.com/v1 --out run.hoplog -- python3 agent.py
  hoplog record --policy policy.yaml --workdir . --timeout 20m --out runs/ -- sh fix.sh
  hoplog record --policy policy.yaml --steps browse.yaml --out run.hoplog
  hoplog record --events trace.jsonl --out run.hoplog
  my-agent | hoplog record --events - --subject nightly --out run.hoplog`,
		GroupID: groupRecord,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case eventsFile == "" && forAgent.policy == "":
				return errors.New("give --policy FILE and a command to record an agent, or name the events to " +
					"record with --events FILE (- is standard input)")
			case eventsFile == "":
				return recordAgent(cmd, &flags, &forAgent, args, agent.Record)
			case len(args) > 0 || forAgent.given():
				return errors.New("--events runs no command, so it takes none, and none of an agent's flags")
			}
			return recordEvents(cmd, &flags, eventsFile)
		},
	}
	flags.add(cmd)
	forAgent.add(cmd)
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

func recordEvents(cmd *cobra.Command, flags *recordFlags, path string) error {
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
	job := runner.Job{Subject: cmp.Or(flags.subject, "events"), Rules: events.Rules, Out: flags.out}
	var counts events.Counts
	outcome, err := rec.Record(cmd.Context(), job, func(ctx context.Context, run *runner.Run) (err error) {
		counts, err = events.Copy(ctx, run.Journal, stream)
		return err
	})
	if counts.Text > 0 {
		cmd.PrintErrf("Not JSON, and so kept as text: %s, first line %d.\n", text.Count(counts.Text, "line"), counts.FirstText)
	}
	reportHidden(cmd, outcome, counts.Hidden)
	return flags.announce(cmd, rec, outcome, err)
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
