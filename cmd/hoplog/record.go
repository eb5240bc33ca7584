package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/hoplog/runner"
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
	var agent agentFlags
	cmd := &cobra.Command{
		Use:   "record (--policy FILE -- COMMAND... | --events FILE) --out BUNDLE",
		Short: "Record an agent behind a policy, or a stream of events",
		Long: `With --policy, run an unmodified agent in a sandbox whose only door is the broker.
Every model call, tool call and web request is decided, recorded, and only then
sent. Shell commands and file edits do not cross the broker; the changes to
--workdir are recorded when the agent ends. Its exit status becomes hoplog's.

With --events, record what another program reports, one JSON object a line.`,
		Example: `  hoplog record --policy policy.yaml --model https://api.openai.com/v1 --out run.hoplog -- python3 agent.py
  hoplog record --policy policy.yaml --workdir . --timeout 20m --out runs/ -- sh fix.sh
  hoplog record --policy policy.yaml --steps browse.yaml --out run.hoplog
  hoplog record --events trace.jsonl --out run.hoplog
  my-agent | hoplog record --events - --subject nightly --out run.hoplog`,
		GroupID: groupRecord,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case eventsFile == "" && agent.policy == "":
				return errors.New("give --policy FILE and a command to record an agent, or name the events to " +
					"record with --events FILE (- is standard input)")
			case eventsFile == "":
				return recordAgent(cmd, &flags, &agent, args)
			case len(args) > 0 || agent.given():
				return errors.New("--events runs no command, so it takes none, and none of an agent's flags")
			}
			return recordEvents(cmd, &flags, eventsFile)
		},
	}
	flags.add(cmd)
	agent.add(cmd)
	cmd.Flags().StringVar(&eventsFile, "events", "", "record each line of this JSON Lines `FILE` as it comes; - is standard input")
	return cmd
}

func (f *recordFlags) add(cmd *cobra.Command) {
	f.recorderFlags.add(cmd)
	// What follows the command's first word is the command's own.
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&f.subject, "subject", "", "the run's public `NAME` in the log (default: the command's or file's name)")
	cmd.Flags().StringVar(&f.out, "out", "", "write the bundle to this `FILE`, or into this folder")
}

func recordEvents(cmd *cobra.Command, flags *recordFlags, path string) error {
	if err := runner.CheckOut(flags.out); err != nil {
		return err
	}
	job := runner.Job{Subject: flags.subject, Rules: events.Rules, Out: flags.out}
	name, stream := "stdin", cmd.InOrStdin()
	if path != "-" {
		f, err := openEvents(path)
		if err != nil {
			return err
		}
		defer f.Close()
		name, stream = path, f
	}
	if job.Subject == "" {
		job.Subject = subjectOf(name)
	}
	rec, err := flags.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	outcome, err := rec.Record(cmd.Context(), job, func(ctx context.Context, run *runner.Run) error {
		_, err := events.Copy(ctx, run.Journal, name, stream)
		return err
	})
	return flags.announce(cmd, rec, outcome, err)
}

// openEvents checks a file that can be read twice, so that a mistake in it
// leaves no FAILED run in the log.
func openEvents(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		err = events.Check(path, io.NewSectionReader(f, 0, info.Size()))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
