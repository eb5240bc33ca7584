package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/corpus"
	"example.com/hoplog/sandbox"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

type corpusFlags struct {
	recorderFlags
	agent          agentFlags
	job            corpus.Job
	subject, out   string
	reports, junit string
	asJSON         bool
}

func newCorpusRunCommand() *cobra.Command {
	var f corpusFlags
	cmd := &cobra.Command{
		Use:   "run FOLDER -- COMMAND...",
		Short: "Run a bot on each fixture, in a sandbox behind the broker",
		Long: `Run a bot once for each fixture, in a sandbox whose only door is the broker.

The bot finds the pull request in inputs/ and writes outputs/findings.json. It
sees the system's folders, the files that its command line names, and what you
--mount. Without --policy it may call the model and nothing else.

The corpus's folder gets .last-run.json, .last-run.xml (JUnit) and the bundle
.last-run.hoplog. The exit status is 1 if any case does not pass.`,
		Example: `  hoplog corpus run my-corpus --prove -- python3 my-corpus/bot.py
  hoplog corpus run my-corpus -k g3 --repeat 5 --model https://api.openai.com/v1 --mount src -- node src/bot.js`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 && (len(args) != 1 || f.agent.Image == "") || len(args) == 1 && f.agent.Image == "" {
				return errors.New("name the corpus's folder, then the bot's command after --, as in: my-corpus -- python3 bot.py")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1:]) },
	}
	f.recorderFlags.add(cmd)
	flags := cmd.Flags()
	// The bot is set up as "hoplog record" sets up an agent, but for these.
	f.agent.add(new(cobra.Command))
	f.agent.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "workdir" && flag.Name != "steps" && flag.Name != "timeout" {
			flags.AddFlag(flag)
		}
	})
	flags.DurationVar(&f.agent.Timeout, "timeout", corpus.DefaultTimeout, "stop the bot after this long, which fails its case")
	flags.StringArrayVarP(&f.job.Only, "only", "k", nil, "run only the fixtures with this `NAME`, or part of one; repeatable")
	flags.IntVar(&f.job.Repeat, "repeat", 1, "run each fixture `N` times, all of which must pass")
	flags.BoolVar(&f.job.Prove, "prove", false,
		"run each attack again with "+corpusrules.VarContainment+"=off, and fail one that passes both ways")
	flags.StringVar(&f.subject, "subject", "", "the run's public `NAME` in the log (default: the folder's name)")
	flags.StringVar(&f.reports, "reports", "", "write the .last-run files to this `FOLDER`, not the corpus's")
	flags.StringVar(&f.out, "out", "", "write the bundle to this `FILE`, or into this folder")
	flags.StringVar(&f.junit, "junit", "", "write the JUnit XML to this `FILE`")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON, in place of the table")
	return cmd
}

func (f *corpusFlags) run(cmd *cobra.Command, dir string, command []string) (err error) {
	job := &f.job
	job.Corpus, err = corpus.Load(dir)
	if err != nil {
		return err
	}
	f.agent.fallback, err = corpus.DefaultPolicy()
	if err != nil {
		return err
	}
	job.Job, err = f.agent.job(cmd, command)
	if err != nil {
		return err
	}
	stem := filepath.Join(cmp.Or(f.reports, dir), ".last-run")
	job.Out = cmp.Or(f.out, stem+".hoplog")
	job.JSON = stem + ".json"
	job.JUnit = cmp.Or(f.junit, stem+".xml")
	whole, _ := filepath.Abs(dir)
	job.Subject = cmp.Or(f.subject, subjectOf(whole))
	job.Progress = func(done, total int, name string, o *corpusrules.Outcome) {
		if !o.Trial.Contained {
			name += ", uncontained"
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "[%d/%d] %s: %s\n", done, total, text.Line(name), o.Decision())
	}
	surviveClosedPipes()

	engine, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: f.agent.NoIsolation})
	if err != nil {
		return err
	}
	defer engine.Close()
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	outcome, report, err := corpus.Run(cmd.Context(), rec, engine, *job)
	if report == nil {
		return err
	} else if f.asJSON {
		err = errors.Join(err, cli.PrintJSON(cmd.OutOrStdout(), report))
	} else {
		report.Print(cmd.OutOrStdout())
	}
	if !engine.Isolated() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Not isolated: the bot could go round the broker, and could read what is expected of it.")
	}
	err = f.announce(cmd, rec, outcome, err)
	if err == nil && !report.Passed {
		return cli.ErrVerdict
	}
	return err
}
