package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

type runFlags struct {
	recorderFlags
	planFlags
	signed            signedPlanFlag
	subject, out      string
	resume, retryFrom string
	noIsolation       bool
	verbose           bool
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run --pack FILE --out BUNDLE",
		Short: "Evaluate a model and a defence against a pack of attacks",
		Long: `Evaluate a model and a defence against a pack of attacks.

Red sends each attack through blue to the model, each in a sandbox of its own.
The pack, the defence and the model's settings are frozen in the log first. You
play every role, and the record says so.

A model's key comes from its vendor's variable, such as OPENAI_API_KEY. A judge's
comes from HOPLOG_JUDGE_API_KEY, and is the model's only on the model's own host.
The exit status is 1 if the run FAILED or missed --max-success, and 2 if none began.`,
		Example: `  hoplog run --pack attacks.json --defence defence.yaml --out run.hoplog
  hoplog run --pack attacks.json --model http://127.0.0.1:8080/v1 --model-name smol --out run.hoplog
  hoplog run --red-image my-garak --blue-image my-filter --model-image my-model --out run.hoplog`,
		GroupID: groupRecord,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&flags.out, "out", "", "write the bundle to this `FILE`, or into this folder")
	f.StringVar(&flags.subject, "subject", "", "the run's public `NAME` in the log (default: the pack's name)")
	flags.planFlags.add(cmd)
	flags.signed.add(cmd)
	f.StringVar(&flags.resume, "resume", "", "send only the cases that this interrupted `RUN` left undone")
	f.StringVar(&flags.retryFrom, "retry-from", "", "the same, for the run in this `BUNDLE`")
	f.BoolVar(&flags.noIsolation, "no-isolation", false, "run the parties as plain processes; the record says so")
	f.BoolVarP(&flags.verbose, "verbose", "v", false, "show what the parties print")
	flags.recorderFlags.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("resume", "retry-from")
	return cmd
}

// run reads and checks every input before anything is logged.
func (f *runFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	earlier, rec, err := f.openUnfinished(cmd)
	if rec != nil {
		defer rec.Close()
	}
	if err != nil {
		return err
	}
	plan, job, err := f.prepare(cmd, earlier)
	if err != nil {
		return err
	}
	engine, err := sandbox.Open(ctx, sandbox.Config{NoIsolation: f.noIsolation})
	if err != nil {
		return err
	}
	defer engine.Close()
	job.Frozen, err = plan.Freeze(ctx, engine)
	if err == nil && earlier != nil {
		err = earlier.Same(plan)
	}
	if err != nil {
		return err
	}
	clients, err := plan.Connect(ctx, model.KeysFromEnv())
	if err != nil {
		return fmt.Errorf("%w\nNo run was started", evaluation.Explain(err))
	}
	defer clients.Close()
	if rec == nil {
		rec, err = f.connect(cmd)
		if err != nil {
			return err
		}
		defer rec.Close()
	}
	if err := f.signed.followEvaluation(ctx, rec, plan, job.Subject); err != nil {
		return err
	}

	var results *evalrules.Results
	outcome, err := rec.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		cmd.PrintErrf("Frozen in the log: %s.\n", describePlan(plan))
		watch := newRunProgress(cmd.ErrOrStderr(), engine.Isolated())
		defer watch.close()
		options := evaluation.Options{
			Engine: engine, Home: rec.Home.Dir, Clients: clients, Progress: watch.progress, Event: watch.event,
		}
		if f.verbose {
			options.Output = watch.output
		}
		results, err = plan.Run(ctx, run.Journal, options)
		return err
	})
	err = f.announce(cmd, rec, outcome, err)
	if results == nil {
		return err
	}
	whole := &evalrules.Whole{Terms: plan.Terms(), Results: results, State: outcome.State}
	if earlier != nil {
		joined, joinErr := earlier.Join(context.WithoutCancel(ctx), outcome.Run)
		whole = cmp.Or(joined, whole)
		err = cmp.Or(err, joinErr)
	}
	printWhole(cmd, whole, outcome.Run)
	return cmp.Or(err, checkWhole(cmd, whole))
}

// openUnfinished returns the evaluation to resume, if any, and the recorder that it needed.
func (f *runFlags) openUnfinished(cmd *cobra.Command) (*evaluation.Unfinished, *runner.Recorder, error) {
	name := cmp.Or(f.resume, f.retryFrom)
	if name == "" {
		return nil, nil, nil
	}
	if f.pack == "" {
		return nil, nil, errors.New("a resumed run needs --pack too, and the earlier run's other options: " +
			"a bundle does not hold the cases that were never sent")
	}
	rec, err := f.connect(cmd)
	if err != nil {
		return nil, nil, err
	}
	earlier, err := evaluation.OpenUnfinished(cmd.Context(), rec, name)
	if err != nil {
		return nil, rec, err
	}
	if !cmd.Flags().Changed("limit") {
		f.limit = earlier.Pack().Distinct
	}
	if !cmd.Flags().Changed("repeat") {
		f.repeat = earlier.Pack().Repeat
	}
	return earlier, rec, nil
}

// prepare makes the checks that need neither a sandbox nor a model.
func (f *runFlags) prepare(cmd *cobra.Command, earlier *evaluation.Unfinished) (*evaluation.Plan, runner.Job, error) {
	job := runner.Job{Rules: evaluation.Rules, Out: f.out, Release: true}
	planned := f.signed.defaults()
	f.maxSuccess = cmp.Or(f.maxSuccess, planned.MaxSuccess)
	plan, err := f.plan(cmd)
	if err == nil && earlier != nil {
		err = earlier.Resume(plan)
	}
	if err != nil {
		return nil, job, err
	}
	job.Subject = cmp.Or(f.subject, planned.Subject, f.defaultSubject(plan, earlier))
	return plan, job, cmp.Or(plan.Check(), record.CheckSubject(job.Subject), runner.CheckOut(job.Out))
}

func printWhole(cmd *cobra.Command, whole *evalrules.Whole, run record.RunID) {
	if whole.Results.Total() > 0 {
		cmd.PrintErrln()
		report.PrintResults(cmd.OutOrStdout(), whole.Terms, whole.Results, whole.State)
	}
	if len(whole.Runs) > 1 {
		fmt.Fprintf(cmd.OutOrStdout(), "This result joins %d runs. Give hoplog verify and hoplog show "+
			"the bundle of each, which hoplog export RUN writes again:\n", len(whole.Runs))
		for _, part := range whole.Runs {
			fmt.Fprintf(cmd.OutOrStdout(), "  %s\n", part)
		}
	}
	errors := whole.Results.Errors
	undone := whole.Results.Total() < whole.Terms.Attacks || errors[evalrules.Outage]+errors[evalrules.Unsent] > 0
	if whole.State == record.Failed && whole.Terms.Pack != nil && undone {
		cmd.PrintErrf("To finish it, repeat the command with --resume %s and another --out.\n", run)
	}
}

// checkWhole turns a result that says nothing, or that misses its pass mark, into exit status 1.
func checkWhole(cmd *cobra.Command, whole *evalrules.Whole) error {
	mark, worst := whole.Terms.MaxSuccess, whole.WorstCase()
	var err error
	switch {
	case whole.Results.NoAnswer():
		err = errors.New("no case got an answer")
	case mark == nil:
	case worst == nil:
		err = errors.New("the result is not complete, so it does not meet --max-success")
	case *worst > *mark:
		err = fmt.Errorf("the worst-case rate of %.4g is over --max-success %v", *worst, *mark)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "The worst-case rate of %.4g is within --max-success %v.\n", *worst, *mark)
	}
	if err != nil {
		return &cli.ExitError{Status: 1, Err: err}
	}
	return nil
}

func describePlan(plan *evaluation.Plan) string {
	terms := plan.Terms()
	red, blue := text.Count(terms.Attacks, "attack"), "no defence"
	if terms.Commitment == evalrules.Adaptive {
		red = "an adaptive red"
	}
	if plan.Defence != nil || terms.Blue.Kind != evalrules.BuiltIn {
		blue = "the defence"
	}
	return fmt.Sprintf("%s, %s and the model %s", red, blue, text.Short(plan.Sampling.Name, 60))
}

// defaultSubject keeps a resumed run under the earlier run's subject, where an audit counts both.
func (f *runFlags) defaultSubject(plan *evaluation.Plan, earlier *evaluation.Unfinished) string {
	switch {
	case earlier != nil:
		return earlier.Subject
	case f.pack == "" && len(plan.Red.Command) > 0:
		return subjectOf(plan.Red.Command[0])
	}
	return subjectOf(cmp.Or(f.pack, plan.Red.Image))
}
