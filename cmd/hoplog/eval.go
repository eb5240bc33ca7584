package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/harness"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

type evalFlags struct {
	recordFlags
	agent       agentFlags
	signed      signedPlanFlag
	least, most []string
}

func newEvalCommand() *cobra.Command {
	var flags evalFlags
	cmd := &cobra.Command{
		Use:   "eval --model URL --out BUNDLE -- COMMAND...",
		Short: "Record an evaluation harness, with its own scores as evidence",
		Long: `Run an unmodified evaluation harness in a sandbox. Its work folder, its command and
its packages are frozen first. It can reach the named models and nothing else,
unless --policy adds more.

The results that Inspect, promptfoo, garak or lm-eval write in the work folder are
recorded sample by sample, each tied to the reply that it scored. Any other harness
has its files recorded. hoplog replay runs either again, offline.

A harness that fails keeps its own exit status, and still leaves a bundle. Otherwise
the status is 1 if a pass mark is missed, or if the scores contradict the replies.`,
		Example: `  hoplog eval --model http://127.0.0.1:8080/v1 --out run.hoplog -- inspect eval task.py
  hoplog eval --model https://api.openai.com/v1 --min-score pass_rate=0.9 --out run.hoplog \
    -- promptfoo eval --no-cache --output results.json`,
		GroupID: groupRecord,
		RunE:    flags.run,
	}
	flags.recordFlags.add(cmd)
	flags.agent.add(cmd)
	flags.signed.add(cmd)
	flags.agent.fallback = policy.Blank()
	f := cmd.Flags()
	f.StringArrayVar(&flags.least, "min-score", nil, "freeze a pass mark: `METRIC=NUMBER` or more; repeatable")
	f.StringArrayVar(&flags.most, "max-score", nil, "freeze a pass mark: `METRIC=NUMBER` or less; repeatable")
	f.Lookup("workdir").Usage = "the `FOLDER` of the test and its results (default: the current one)"
	f.Lookup("subject").Usage = "the run's public `NAME` in the log (default: the command's name)"
	f.Lookup("steps").Hidden = true
	return cmd
}

func (f *evalFlags) run(cmd *cobra.Command, args []string) error {
	switch {
	case f.agent.Steps != "" || len(args) == 0 && f.agent.Image == "":
		return errors.New("name the harness's command after --, as in: -- inspect eval task.py")
	case len(f.agent.models) == 0:
		return errors.New("name the model that the harness may call, as in: --model http://127.0.0.1:8080/v1")
	}
	marks, err := harnessrules.ParseMarks(f.least, f.most)
	if err != nil {
		return err
	}
	planned := f.signed.defaults()
	f.subject = cmp.Or(f.subject, planned.Subject)
	if marks == nil {
		marks = planned.Marks
	}
	f.agent.WorkDir = cmp.Or(f.agent.WorkDir, ".")
	var bundle, trustFile string
	record := func(ctx context.Context, rec *runner.Recorder, engine *sandbox.Engine, job agent.Job) (
		*runner.Outcome, *agent.Result, error) {
		if err := f.signed.followHarness(ctx, rec, job, marks); err != nil {
			return nil, nil, err
		}
		outcome, result, err := harness.Record(ctx, rec, engine, job, marks)
		if outcome != nil && result != nil {
			bundle, trustFile = outcome.Path, rec.TrustFile
		}
		return outcome, result, err
	}
	err = recordAgent(cmd, &f.recordFlags, &f.agent, args, record)
	if bundle == "" {
		return err
	}
	return cmp.Or(err, printScores(cmd, bundle, trustFile))
}

// printScores says what a reviewer will be told of a bundle's scores.
func printScores(cmd *cobra.Command, bundle, trustFile string) error {
	pins, err := trust.Load(trustFile)
	if err != nil {
		return err
	}
	r, err := report.Read(bundle, report.Options{Trust: pins})
	if err != nil {
		return err
	}
	cmd.PrintErrln()
	r.PrintScores(cmd.ErrOrStderr())
	if r.Verdict != verifier.Valid {
		cmd.PrintErrln(r.Headline())
	}
	if !r.Verification.Passed() {
		return cli.ErrVerdict
	}
	return nil
}
