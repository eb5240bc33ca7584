package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/report"
)

const notIsolated = "NOT ISOLATED: the server runs the parties as plain processes, and the record says so."

func newStatusCommand() *cobra.Command {
	var asJSON, follow bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show where a run on the server stands, and after its release, the results",
		Example: `  hoplog status --token observer.token
  hoplog status --follow --token operator.token`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status as JSON")
	cmd.Flags().BoolVar(&follow, "follow", false,
		"first show events and progress, until the run is RELEASED or FAILED")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, _ []string) error {
		done := 0
		status, err := r.Follow(ctx, r.run, func(page api.Events) bool {
			if !follow {
				return true
			}
			if page.Status.Done != done {
				done = page.Status.Done
				cmd.PrintErrln(countAttacks(done, page.Status.Total))
			}
			for _, e := range page.Events {
				clock, message := e.Time.Local().Format(time.TimeOnly), strings.TrimSpace(e.Who+" "+e.Text)
				cmd.PrintErrln(text.Line(fmt.Sprintf("%s  %-9s  %s", clock, e.Kind, message)))
			}
			return page.Status.State == record.Released || page.Status.State == record.Failed
		})
		if err != nil {
			return err
		}
		if asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), status)
		}
		printStatus(cmd.OutOrStdout(), &status)
		if status.State != record.Released {
			return nil
		}
		results, err := r.Results(ctx, r.run)
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(),
				"\nThese results are the server's word. For the evidence: hoplog download\n\n")
			report.PrintResults(cmd.OutOrStdout(), &results.Terms, &results.Counts, status.State)
		}
		return err
	})
}

func printStatus(w io.Writer, s *api.Status) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", name, text.Line(fmt.Sprintf(format, args...)))
	}
	handed := map[bool]string{true: "has handed over its part", false: "has not handed over its part"}
	line("Run", "%s", s.Run)
	line("Subject", "%s", s.Settings.Subject)
	switch {
	case s.State == record.Failed:
		line("State", "FAILED: %s", s.Reason)
	case s.State == record.Running && s.Finished:
		line("State", "RUNNING, and ready to be sealed")
	case s.State == record.Running && s.Done > 0:
		line("State", "RUNNING, %s", countAttacks(s.Done, s.Total))
	default:
		line("State", "%s", s.State)
	}
	line("Red", "%s; %s", describeSeat(s.Settings.Red, "answer"), handed[s.PackCommitted])
	line("Blue", "%s; %s", describeSeat(s.Settings.Blue, "attack"), handed[s.DefenceSubmitted])
	line("Model", "%s", strings.TrimSpace(s.Settings.Sampling.Name+" "+s.Settings.Sampling.URL))
	if judge := s.Settings.Judge; judge != nil {
		line("Judge", "%s %s", judge.Name, judge.URL)
	}
	if mark := s.Settings.MaxSuccess; mark != nil {
		line("Pass mark", "a worst-case rate of at most %v", *mark)
	}
	line("Reviewer", "%s", s.Settings.Reviewer)
	line("You", "%s, who may now: %s", s.Role, strings.Trim(fmt.Sprint(s.May), "[]"))
	if !s.Isolated {
		fmt.Fprintln(w, notIsolated)
	}
}

func describeSeat(seat api.Seat, sees string) string {
	switch {
	case seat.Outside:
		return "outside, where it sees every " + sees
	case seat.Image != "":
		return "its own program, in the image " + seat.Image
	case seat.Programs:
		return "its own command"
	}
	return "built in"
}
