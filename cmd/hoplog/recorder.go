package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
)

// recorderFlags are the flags of every command that writes to a log.
type recorderFlags struct {
	log   string
	trust string
	wait  time.Duration
}

func (f *recorderFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.log, "log", os.Getenv("HOPLOG_LOG"),
		"use the log server at this `URL` (default: $HOPLOG_LOG, the home's own log, or the last one used)")
	flags.StringVar(&f.trust, "trust", "", "pin the log with this trust `FILE`, not the home's")
	flags.DurationVar(&f.wait, "wait", journal.DefaultWait, "how long to wait for the log and its witnesses")
}

func (f *recorderFlags) connect(cmd *cobra.Command) (*runner.Recorder, error) {
	return runner.Connect(cmd.Context(), f.config(cmd))
}

func (f *recorderFlags) config(cmd *cobra.Command) runner.Config {
	return runner.Config{
		LogURL: f.log, TrustFile: f.trust, Wait: f.wait,
		Notice: func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), text.Line(message)) },
	}
}

// announce says on stderr where a run's bundle is and how to check it. It turns
// the error of [runner.Recorder.Record] into the command's: a FAILED run exits 1.
func (f *recorderFlags) announce(cmd *cobra.Command, rec *runner.Recorder, outcome *runner.Outcome, err error) error {
	if outcome != nil && outcome.Path != "" {
		cmd.PrintErrf("Run %s is %s, with %d hops. To check its bundle:\n  hoplog verify %s --trust %s\n",
			outcome.Run, outcome.State, outcome.Hops, shellWord(outcome.Path), shellWord(rec.TrustFile))
	}
	if _, failed := errors.AsType[*runner.FailedError](err); failed {
		return &cli.ExitError{Status: 1, Err: err}
	}
	return err
}

// shellWord quotes a path for a command that a person will paste.
func shellWord(path string) string {
	path = text.Line(path)
	if strings.ContainsAny(path, " !\"#$&'()*;<>?[]`{|}~") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}

// subjectOf makes a default subject from the name of a file or a program.
func subjectOf(path string) string {
	name := filepath.Base(path)
	name = strings.TrimSpace(text.Short(strings.TrimSuffix(name, filepath.Ext(name)), record.MaxSubject/4))
	if name == "" {
		return "unnamed"
	}
	return name
}
