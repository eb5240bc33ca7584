package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/verifier/rules"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// signPlanFlags are those of hoplog plan. It takes a test as hoplog run or hoplog eval does.
type signPlanFlags struct {
	key, out, subject, origin string
	attempts                  int
	models                    []string

	evaluation planFlags
	noDefence  bool

	harness     agent.Options
	least, most []string
}

// The flags that describe one kind of run, in the groups that a plan fixes together.
var (
	settingFlags = []string{"temperature", "seed", "max-tokens", "param", "no-canary", "deadline"}
	scoringFlags = []string{
		"score", "judge", "judge-name", "judge-max-tokens", "judge-param", "judge-rubric", "max-success",
	}
	evaluationFlags = slices.Concat(settingFlags, scoringFlags,
		[]string{"pack", "column", "map", "limit", "repeat", "defence", "model-name"})
	harnessFlags = []string{"workdir", "env", "min-score", "max-score"}
)

func newPlanCommand() *cobra.Command {
	var f signPlanFlags
	cmd := &cobra.Command{
		Use:   "plan --key FILE (--pack FILE | --workdir FOLDER) --out PLAN [-- COMMAND...]",
		Short: "Sign what will count before any run, or read a signed plan",
		Long: `Sign what will count, for hoplog run --plan or hoplog eval --plan. Describe the test with
the flags of that command. What you do not name is left open, and is listed as open.

Naming the model or any of its settings fixes all of its settings. Naming a pass mark or
any part of the scoring fixes all of the scoring. A command is fixed with its variables.

With only a FILE, check that plan's signature and print its terms.`,
		Example: `  hoplog plan --key reviewer.key --pack attacks.json --max-success 0.05 --out test.plan
  hoplog plan --key reviewer.key --workdir task --attempts 3 --out test.plan -- inspect eval task.py
  hoplog plan test.plan`,
		GroupID: groupParties,
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.key, "key", "", signingKeyUsage)
	flags.StringVar(&f.out, "out", "", "write the plan to this `FILE`")
	flags.IntVar(&f.attempts, "attempts", 1, "allow `N` runs, however they end")
	flags.StringVar(&f.subject, "subject", "", "fix the runs' public `NAME`")
	flags.StringVar(&f.origin, "origin", "", "fix the log, by its `ORIGIN`")
	flags.StringArrayVar(&f.models, "model", nil, "fix the model: stub, or a base `URL`; repeatable")

	var run cobra.Command
	f.evaluation.add(&run)
	run.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(evaluationFlags, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	flags.Lookup("defence").Usage = "fix the YAML `FILE` that blue applies"
	flags.BoolVar(&f.noDefence, "no-defence", false, "fix that there is no defence")

	flags.StringVar(&f.harness.WorkDir, "workdir", "", "fix the harness's inputs: those in this `FOLDER`")
	flags.StringArrayVar(&f.harness.Env, "env", nil, "the command has this `NAME[=VALUE]`; repeatable")
	flags.StringArrayVar(&f.least, "min-score", nil, "fix a pass mark: `METRIC=NUMBER` or more; repeatable")
	flags.StringArrayVar(&f.most, "max-score", nil, "fix a pass mark: `METRIC=NUMBER` or less; repeatable")
	cmd.MarkFlagsMutuallyExclusive("defence", "no-defence")
	return cmd
}

func (f *signPlanFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && cmd.Flags().NFlag() == 0 {
		plan, err := rules.LoadPlan(args[0])
		if err == nil {
			printPlan(cmd.OutOrStdout(), plan)
		}
		return err
	}
	if err := f.check(cmd, args); err != nil {
		return err
	}
	describe := f.evaluationTest
	if f.harness.WorkDir != "" {
		describe = f.harnessTest
	}
	test, err := describe(cmd, args)
	if err != nil {
		return err
	}
	test.Log = f.origin
	test.Subject = f.subject
	signer, err := signingKey(f.key, nil)
	if err != nil {
		return err
	}
	terms := rules.PlanTerms{Nonce: record.NewNonce(), Attempts: f.attempts, Test: test}
	plan, err := rules.SignPlan(terms, signer)
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(f.out, bytes.NewReader(plan.Signed)); err != nil {
		return err
	}
	printPlan(cmd.OutOrStdout(), plan)
	return nil
}

func (f *signPlanFlags) check(cmd *cobra.Command, args []string) error {
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	// An unset shell variable must not leave a part open.
	for _, name := range []string{"subject", "origin", "defence", "model-name"} {
		if given(name) && cmd.Flag(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	switch isHarness := f.harness.WorkDir != ""; {
	case f.key == "" || f.out == "" || !isHarness && f.evaluation.pack == "":
		return errors.New("a plan needs --key, --out, and --pack FILE or --workdir FOLDER")
	case isHarness && (given(evaluationFlags...) || f.noDefence):
		return errors.New("with --workdir, the harness's own command sets its pack, model's name and scoring")
	case !isHarness && (given(harnessFlags...) || len(args) > 0 || len(f.models) > 1):
		return errors.New("a command, --env, --min-score, --max-score and a second --model need --workdir")
	case given("env") && len(args) == 0:
		return errors.New("--env is a part of the command: name that after --")
	}
	// Neither a key nor a plan that runs may already be under is to be lost by a slip.
	if _, err := os.Lstat(f.out); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists, and is left alone: choose another --out", f.out)
	}
	return nil
}

func (f *signPlanFlags) evaluationTest(cmd *cobra.Command, _ []string) (rules.Test, error) {
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	if len(f.models) > 0 {
		f.evaluation.sampling.URL = f.models[0]
	} else {
		f.evaluation.sampling.URL = "https://open.invalid" // stands for any server while the rest is checked
	}
	evaluation, err := f.evaluation.plan(cmd)
	if err != nil {
		return rules.Test{}, err
	}
	if err := evaluation.Check(); err != nil {
		return rules.Test{}, err
	}
	test, err := evaluation.Test()
	if !given("model") {
		test.Models = nil
	}
	if !given("model-name") {
		test.ModelName = ""
	}
	if !given(settingFlags...) && !given("model", "model-name") {
		test.Settings = nil
	}
	if !given(scoringFlags...) {
		test.Scoring = nil
	}
	if !given("defence") && !f.noDefence {
		test.Defence = record.Hash{}
	}
	return test, err
}

func (f *signPlanFlags) harnessTest(cmd *cobra.Command, args []string) (rules.Test, error) {
	marks, err := harnessrules.ParseMarks(f.least, f.most)
	if err != nil {
		return rules.Test{}, err
	}
	job := agent.Job{Config: agent.Config{Policy: policy.Blank(), Models: f.models}}
	job.Command, err = f.harness.Command([]string{"open"})
	if err != nil {
		return rules.Test{}, err
	}
	job.Command.Args = args
	test, err := job.Test(cmd.Context(), marks)
	if err != nil {
		return rules.Test{}, err
	}
	if policy.FindMarkers([]byte(strings.Join(test.Command.Args, " "))) != nil {
		return rules.Test{}, errors.New("the command holds a secret, which no record would show: leave it out")
	}
	if len(args) == 0 {
		test.Command = nil
	}
	return test, nil
}

func printPlan(w io.Writer, plan *rules.Plan) {
	row := func(name, value string) { fmt.Fprintf(w, "%-18s%s\n", name, text.Line(value)) }
	row("plan", plan.Tag.ID)
	row("signer", plan.Signer)
	row("attempts", fmt.Sprint(plan.Attempts))
	for _, part := range plan.Test.Parts() {
		if part.Value != "" {
			row(part.Name, part.Value)
		}
	}
	row("open", cmp.Or(strings.Join(plan.Test.Open(), ", "), "nothing"))
}
