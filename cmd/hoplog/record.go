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

func init() { commands = append(commands, newRecordCommand) }

// recordFlags are the flags that both forms of "hoplog record" take.
type recordFlags struct {
	recorderFlags
	subject string
	out     string
}

func newRecordCommand() *cobra.Command {
	var flags recordFlags
	var eventsFile string
	cmd := &cobra.Command{
		Use:   "record --events FILE --out BUNDLE",
		Short: "Record a stream of events",
		Example: `  hoplog record --events trace.jsonl --out run.hoplog
  my-agent | hoplog record --events - --subject nightly --out run.hoplog`,
		GroupID: groupRecord,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if eventsFile == "" {
				return errors.New("name the events to record with --events FILE, or --events - for standard input")
			}
			return recordEvents(cmd, &flags, eventsFile)
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&eventsFile, "events", "", "record each line of this JSON Lines `FILE` as it comes; - is standard input")
	cmd.Flags().StringVar(&flags.subject, "subject", "", "the run's public `NAME` in the log (default: the file's name)")
	cmd.Flags().StringVar(&flags.out, "out", "", "write the bundle to this `FILE`, or into this folder")
	return cmd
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
