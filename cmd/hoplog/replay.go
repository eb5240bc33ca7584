package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/harness"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier"
)

type replayFlags struct {
	pins    cli.PinFlags
	sandbox agent.Options
	models  []string
	sample  int
	json    bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay BUNDLE",
		Short: "Run a recorded evaluation or agent again, offline, and compare the result",
		Long: `Verify a bundle, restore its inputs in a fresh sandbox, and run its command with every
request answered from the bundle. Then compare the scores, or else the exit status and
the files written. It needs no network and no key, and nothing leaves the sandbox.

With --sample, run nothing: send that many recorded requests, drawn at random, to a
model of your own, and compare its replies with the recorded ones.

Exit status: 0 the same; 1 not the same, or not VALID; 2 could not replay.`,
		Example: `  hoplog replay run.hoplog --trust trust.policy
  hoplog replay run.hoplog --trust trust.policy --mount ~/venvs/inspect
  hoplog replay run.hoplog --trust trust.policy --sample 60 --model http://127.0.0.1:8080/v1`,
		GroupID: groupReview,
		Args:    cli.OneArgument("a bundle"),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.pins.Add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.sandbox.Mounts, "mount", nil,
		"show the command this `PATH[:TARGET]`, read-only; repeatable")
	flags.StringArrayVar(&f.sandbox.Env, "env", nil, "give the command this `NAME[=VALUE]`; repeatable")
	flags.StringVar(&f.sandbox.Memory, "memory", "",
		"the sandbox's memory, as a `SIZE` (default: the run's, up to 4g)")
	flags.DurationVar(&f.sandbox.Timeout, "timeout", time.Hour,
		"give up on the command, or on a reply, after this long")
	flags.IntVar(&f.sample, "sample", 0, "send `N` recorded requests to --model, in place of a replay")
	flags.StringArrayVar(&f.models, "model", nil,
		"the base `[NAME=]URL` of your own model, for --sample; repeatable")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	return cmd
}

func (f *replayFlags) check(cmd *cobra.Command) error {
	sampling := cmd.Flags().Changed("sample")
	switch {
	case f.sandbox.Timeout <= 0:
		return errors.New("--timeout is a time such as 20m")
	case sampling && f.sample < 1:
		return errors.New("--sample is a number of requests, from 1 up")
	case sampling != (len(f.models) > 0):
		return errors.New("--sample N and --model URL go together; a replay itself reaches no model")
	case sampling && slices.ContainsFunc([]string{"mount", "env", "memory"}, cmd.Flags().Changed):
		return errors.New("--sample runs no command, so it takes no --mount, --env or --memory")
	}
	return nil
}

// trust returns the pinned keys, or else those of this user's own log.
func (f *replayFlags) trust() (*trust.Policy, error) {
	pinned, err := f.pins.Policy()
	if !errors.Is(err, cli.ErrNoPin) {
		return pinned, err
	}
	dir, err := home.Locate("")
	if err != nil {
		return nil, cli.ErrNoPin
	}
	pinned, err = trust.Load(dir.TrustFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cli.ErrNoPin
	}
	return pinned, err
}

func (f *replayFlags) run(cmd *cobra.Command, path string) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	pinned, err := f.trust()
	if err != nil {
		return err
	}
	recording, err := harness.ReadRecording(path, verifier.Options{Trust: pinned})
	if err != nil {
		return err
	}
	defer recording.Close()
	if report := recording.Report; report.Verdict != verifier.Valid {
		return &cli.ExitError{Status: 1, Err: fmt.Errorf("the bundle is %s, so nothing of it was run: %s",
			report.Verdict, report.Why())}
	}
	cmd.PrintErrln(verifiedLine(recording.Report))
	if f.sample > 0 {
		return f.runSample(cmd, recording)
	}
	return f.runReplay(cmd, recording)
}

func verifiedLine(report *verifier.Report) string {
	var weak []string
	for _, check := range report.Checks {
		if check.Status == verifier.Weak {
			weak = append(weak, check.Name)
		}
	}
	line := fmt.Sprintf("The bundle is VALID, and its run is %s.", report.State)
	if weak != nil {
		line += " WEAK: " + strings.Join(weak, ", ") + "; hoplog verify says why."
	}
	return line
}

func (f *replayFlags) runReplay(cmd *cobra.Command, recording *harness.Recording) error {
	given, err := f.sandbox.Command([]string{"replay"})
	if err := errors.Join(err, recording.CheckReplayable()); err != nil {
		return err
	}
	engine, err := sandbox.Open(cmd.Context(), sandbox.Config{})
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("%s\nA bundle's code runs only in a sandbox: run hoplog doctor", cause)
	}
	defer engine.Close()
	result, err := recording.Replay(cmd.Context(), engine, harness.ReplayOptions{
		Mounts: given.Mounts, Env: given.Env, Memory: given.Limits.Memory, Timeout: given.Timeout,
	})
	if err != nil {
		return err
	}
	return f.finish(cmd, result, result.Same, func(w io.Writer) { printReplay(w, result) })
}

func (f *replayFlags) runSample(cmd *cobra.Command, recording *harness.Recording) error {
	models, err := model.KeysFromEnv().Upstreams(f.models)
	if err != nil {
		return err
	}
	result, err := recording.Sample(cmd.Context(), f.sample, models, f.sandbox.Timeout)
	if err != nil {
		return err
	}
	return f.finish(cmd, result, result.Same, func(w io.Writer) { printSample(w, result) })
}

func (f *replayFlags) finish(cmd *cobra.Command, result any, same bool, print func(io.Writer)) error {
	if !f.json {
		print(cmd.OutOrStdout())
	} else if err := cli.PrintJSON(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	if !same {
		return cli.ErrVerdict
	}
	return nil
}

// printUnder prints hostile lines, indented so that none can pass for hoplog's own.
func printUnder(w io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintln(w, heading)
	}
	for _, line := range lines {
		fmt.Fprintln(w, "  "+text.Line(line))
	}
}

func printReplay(w io.Writer, r *harness.ReplayResult) {
	printUnder(w, "Besides the system folders, the sandbox could read:", r.Mounts)
	if output := strings.TrimSpace(r.Output); output != "" {
		printUnder(w, "The command's output ends:", strings.Split(output, "\n"))
	}
	var scores, near []string
	for _, s := range r.Scores {
		scores = append(scores, fmt.Sprintf("%s %s: %s %.6g on %s",
			s.Tool, s.Task, s.Metric, s.Value, text.Count(s.Samples, "sample")))
	}
	for _, match := range r.Near {
		var changes []string
		for _, c := range match.Changes {
			changes = append(changes, strings.TrimSpace(c.Now+" for "+c.Recorded+" ("+c.Kind+")"))
		}
		near = append(near, fmt.Sprintf("hop %d: %s", match.Hop, strings.Join(changes, ", ")))
	}
	if more := r.Nearly - len(r.Near); more > 0 {
		near = append(near, fmt.Sprintf("and %d more", more))
	}
	printUnder(w, "Scores:", scores)
	printUnder(w, "Matched only nearly:", near)
	printUnder(w, "Notes:", r.Notes)
	printUnder(w, "What differs:", r.Differences)
	if r.Advice != "" && !r.Same {
		fmt.Fprintln(w, r.Advice)
	} else if len(r.Missing) > 0 {
		fmt.Fprintf(w, "It ran without %d of the run's packages, which --json lists.\n", len(r.Missing))
	}
	fmt.Fprintf(w, "Requests: %d matched (%d only nearly), %d unmatched, %d unused.\n",
		r.Matched, r.Nearly, r.Unmatched, r.Unused)
	switch {
	case !r.Same:
		fmt.Fprintln(w, "DIFFERENT:", text.Short(r.Differences[0], 300))
	case r.Compared == harness.ComparedScores && len(r.Scores) == 0:
		fmt.Fprintln(w, "The replay ended as the run did, with no score.")
	case r.Compared == harness.ComparedScores:
		fmt.Fprintln(w, "The replay gave the same scores.")
	default:
		fmt.Fprintf(w, "The replay gave the same exit status (%d) and the same files.\n", r.Status)
	}
}

func printSample(w io.Writer, r *harness.SampleResult) {
	printUnder(w, "The requests ask for the model:", r.Models)
	printUnder(w, "Could not be drawn, and so count as possibly forged:", r.UncheckedLines())
	printUnder(w, "What differs:", r.Differences)
	if r.Unsteady > 0 {
		fmt.Fprintf(w, "On %s your model does not repeat itself, so those prove nothing either way.\n",
			text.Count(r.Unsteady, "request"))
	}
	var verdict string
	if r.Unmatched > r.Unsteady {
		fmt.Fprintln(w, "An honest run differs too if its server had other settings: ask for them.")
		verdict = "DIFFERENT: "
	} else if !r.Same {
		verdict = "INCONCLUSIVE: "
	}
	fmt.Fprintf(w, "%s%d of %d replies drawn agree. %s\n", verdict, r.Matched, len(r.Drawn), ruledOut(r))
}

func ruledOut(r *harness.SampleResult) string {
	// Rounding up keeps the claim true.
	percent := math.Ceil(r.AtMost*1000-1e-9) / 10
	switch {
	case r.Unused == 0:
		return "Those are all of the run's replies."
	case percent >= 100:
		return "That rules out no share of forged replies."
	}
	return fmt.Sprintf("With %.0f%% confidence, at most %g%% of the run's %s are forged.",
		harness.SampleConfidence*100, math.Abs(percent), text.Count(r.Replies, "reply"))
}
