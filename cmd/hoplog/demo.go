package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/demo"
	"example.com/hoplog/log/text"
)

func newDemoCommand() *cobra.Command {
	var config demo.Config
	var pause, asJSON bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See hoplog refuse a hostile sandbox, record a run and reject a forgery",
		Long: `Try each of hoplog's claims in turn, with a real log, a real witness and real
sandboxes. It takes a few seconds, in a temporary folder, and leaves your home alone.

Without Podman the parties run as plain processes, and the stages that need a
sandbox are skipped. The exit status is 1 if a stage fails.`,
		Example: "  hoplog demo\n  hoplog demo --pause --keep demo-files\n  hoplog demo --json",
		GroupID: groupRecord,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			config.Program, err = os.Executable()
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if asJSON {
				out = cmd.ErrOrStderr()
			}
			config.Begin = func(unisolated string) {
				if unisolated != "" {
					fmt.Fprintf(out, "UNISOLATED: %s.\nThe parties run as plain processes, and the record says so.\n\n", unisolated)
				}
			}
			config.After = func(r demo.Result) {
				fmt.Fprintf(out, "%s  %-10s %s\n%17s%s\n", r.Status, r.Name, r.Claim, "", text.Line(r.Detail))
			}
			if pause {
				config.Before = pauseFor(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr())
			}
			transcript, err := demo.Play(cmd.Context(), config)
			if err != nil {
				return err
			}
			sumUpDemo(out, transcript, config.Keep)
			if asJSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), transcript)
			}
			if err == nil && !transcript.Passed {
				return cli.ErrVerdict
			}
			return err
		},
	}
	f := cmd.Flags()
	f.BoolVar(&pause, "pause", false, "wait for Enter before each stage")
	f.BoolVar(&asJSON, "json", false, "print a timed transcript as JSON")
	f.StringVar(&config.Keep, "keep", "", "keep the bundles and the trust file in this new `FOLDER`")
	f.BoolVar(&config.NoIsolation, "no-isolation", false, "run the parties as plain processes, even with Podman")
	return cmd
}

// pauseFor waits for a line before each stage. At the end of the input it waits no more.
func pauseFor(ctx context.Context, in io.Reader, out io.Writer) func(claim string) error {
	entered := make(chan struct{})
	go func() {
		defer close(entered)
		for lines := bufio.NewScanner(in); lines.Scan(); {
			entered <- struct{}{}
		}
	}()
	return func(claim string) error {
		fmt.Fprintf(out, "\nNext: %s. Press Enter.\n", claim)
		select {
		case <-entered:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func sumUpDemo(out io.Writer, t *demo.Transcript, kept string) {
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped, in %.1f s", t.Count(demo.Pass), t.Count(demo.Fail), t.Count(demo.Skip), t.Seconds)
	if !t.Isolated {
		fmt.Fprint(out, ", with no isolation")
	}
	fmt.Fprintln(out, ".")
	switch {
	case !t.Passed:
	case kept == "":
		fmt.Fprintln(out, "To look at the evidence yourself: hoplog demo --keep FOLDER")
	default:
		files := shellWord(filepath.Join(kept, demo.Bundle)) + " --trust " + shellWord(filepath.Join(kept, demo.TrustFile))
		fmt.Fprintf(out, "To look at the evidence yourself:\n  hoplog show %s\n  hoplog verify %[1]s\n", files)
	}
}
