package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

type runFlags struct {
	recorderFlags
	planFlags
	subject, out string
	retryFrom    string
	noIsolation  bool
	verbose      bool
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

A model's key comes from OPENAI_API_KEY, and a judge's from HOPLOG_JUDGE_API_KEY
or else the same. The exit status is 1 if the run FAILED, and 2 if none began.`,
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
	f.StringVar(&flags.retryFrom, "retry-from", "", "send only the cases that an outage left undone in this `BUNDLE`")
	f.BoolVar(&flags.noIsolation, "no-isolation", false, "run the parties as plain processes; the record says so")
	f.BoolVarP(&flags.verbose, "verbose", "v", false, "show what the parties print")
	flags.recorderFlags.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("retry-from", "limit")
	cmd.MarkFlagsMutuallyExclusive("retry-from", "repeat")
	return cmd
}

// run reads and checks every input before anything is logged.
func (f *runFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	earlier, err := f.earlier()
	if err != nil {
		return err
	}
	plan, err := f.plan(earlier)
	if err != nil {
		return err
	}
	job := runner.Job{Subject: cmp.Or(f.subject, f.defaultSubject(plan, earlier)), Rules: evalrules.Name1, Out: f.out, Release: true}
	if err := cmp.Or(plan.Check(), record.CheckSubject(job.Subject), runner.CheckOut(job.Out)); err != nil {
		return err
	}
	engine, err := sandbox.Open(ctx, sandbox.Config{NoIsolation: f.noIsolation})
	if err != nil {
		return err
	}
	defer engine.Close()
	if job.Frozen, err = plan.Freeze(ctx, engine); err == nil && earlier != nil {
		err = earlier.Same(plan)
	}
	if err != nil {
		return err
	}
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()

	var results *evalrules.Results
	outcome, err := rec.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		cmd.PrintErrf("Frozen in the log: %s.\n", describePlan(plan))
		watch := newRunProgress(cmd.ErrOrStderr(), engine.Isolated())
		defer watch.close()
		options := evaluation.Options{
			Engine: engine, Home: rec.Home.Dir, Progress: watch.progress, Event: watch.event,
			ModelKey: strings.TrimSpace(os.Getenv("OPENAI_API_KEY")),
		}
		options.JudgeKey = cmp.Or(strings.TrimSpace(os.Getenv("HOPLOG_JUDGE_API_KEY")), options.ModelKey)
		if f.verbose {
			options.Output = watch.output
		}
		results, err = plan.Run(ctx, run.Journal, options)
		return err
	})
	err = f.announce(cmd, rec, outcome, err)
	if results != nil && results.Total() > 0 {
		cmd.PrintErrln()
		report.PrintResults(cmd.OutOrStdout(), plan.Terms(), results, outcome.State)
	}
	return err
}

func describePlan(plan *evaluation.Plan) string {
	terms := plan.Terms()
	red, blue := fmt.Sprintf("%d attacks", terms.Attacks), "no defence"
	if terms.Commitment == evalrules.Adaptive {
		red = "an adaptive red"
	} else if terms.Attacks == 1 {
		red = "one attack"
	}
	if plan.Defence != nil || terms.Blue.Kind != evalrules.BuiltIn {
		blue = "the defence"
	}
	return fmt.Sprintf("%s, %s and the model %s", red, blue, text.Short(plan.Sampling.Name, 60))
}

func (f *runFlags) earlier() (*evaluation.Earlier, error) {
	if f.retryFrom == "" {
		return nil, nil
	}
	if f.pack == "" {
		return nil, errors.New("--retry-from needs --pack too: a bundle does not hold the cases that were never sent")
	}
	dir, err := home.Locate("")
	if err != nil {
		return nil, err
	}
	pins, err := trust.Load(cmp.Or(f.trust, dir.TrustFile()))
	if err != nil {
		return nil, err
	}
	return evaluation.ReadEarlier(f.retryFrom, pins)
}

// defaultSubject keeps a retry under the earlier run's subject, where an audit counts both.
func (f *runFlags) defaultSubject(plan *evaluation.Plan, earlier *evaluation.Earlier) string {
	switch {
	case earlier != nil:
		return earlier.Subject
	case f.pack == "" && len(plan.Red.Command) > 0:
		return subjectOf(plan.Red.Command[0])
	}
	return subjectOf(cmp.Or(f.pack, plan.Red.Image))
}
