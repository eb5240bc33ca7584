// Package cli holds what hoplog's commands share. A main function calls [Run].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/log/text"
)

// An ExitError ends a command with a chosen status. Any other error ends it
// with status 2, which means that the job could not be done or checked.
type ExitError struct {
	Status int
	Err    error // printed unless nil
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// ErrVerdict ends with status 1 a command that has printed a bad verdict.
var ErrVerdict = &ExitError{Status: 1}

// Run runs a command line and returns its exit status. The first Ctrl-C or
// SIGTERM cancels the command's context; a second one ends the process.
func Run(root *cobra.Command) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Under nohup, a hang-up stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		bad, ok := errors.AsType[*pflag.InvalidValueError](err)
		if ok && bad.GetFlag().Value.Type() == "duration" {
			err = fmt.Errorf("%w; write a duration as in 30s, 10m or 2h", err)
		}
		return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := &ExitError{Status: 2, Err: err}
	errors.As(err, &exit)
	if exit.Err != nil {
		fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), text.Block(err.Error()))
	}
	return exit.Status
}

// PrintJSON writes v as indented JSON with a final newline.
func PrintJSON(w io.Writer, v any) error {
	data, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s\n", text.JSON(data))
	return err
}
