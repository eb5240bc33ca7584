package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// statusTimeout is what timeout(1) exits with.
const statusTimeout = 124

// gateFlags say what a gate enforces.
type gateFlags struct {
	policy, mandate string
	fallback        *policy.Policy // where --policy is optional
}

func (f *gateFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.policy, "policy", "", "decide each action by this policy `FILE`")
	flags.StringVar(&f.mandate, "mandate", "", "also keep within the signed mandate in this `FILE`")
}

func (f *gateFlags) config(cmd *cobra.Command) (config agent.Config, err error) {
	config.Keys = model.KeysFromEnv()
	config.Notice = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), "hoplog:", line) }
	if f.policy == "" && f.fallback != nil {
		config.Policy = f.fallback
	} else {
		config.Policy, err = input.LoadPolicy(f.policy)
	}
	if err == nil && f.mandate != "" {
		config.Mandate, err = agentrules.LoadMandate(f.mandate)
	}
	if err != nil {
		return config, err
	}
	for _, warning := range config.Policy.Warnings() {
		config.Notice(text.Line(warning))
	}
	h, err := home.Open("")
	if err == nil {
		config.Approvals, err = approvals.Open(filepath.Join(h.Dir, approvals.Folder))
	}
	return config, err
}

// agentFlags set up an agent's sandbox.
type agentFlags struct {
	gateFlags
	agent.Options
	set *pflag.FlagSet

	models, secrets []string
}

func (f *agentFlags) add(cmd *cobra.Command) {
	set := pflag.NewFlagSet("agent", pflag.ContinueOnError)
	f.set = set
	f.gateFlags.add(set)
	set.StringArrayVar(&f.models, "model", nil,
		"a model's base `[NAME=]URL`, whose key is in NAME_API_KEY or its vendor's variable; repeatable")
	set.StringArrayVar(&f.secrets, "secret", nil,
		"give the agent a placeholder for `VARIABLE=HOST`, replaced only on the way to that host; repeatable")
	set.StringVar(&f.Image, "image", "", "take the agent's tools from this local `IMAGE`, not the host's system folders")
	set.StringArrayVar(&f.Mounts, "mount", nil, "show the agent this `PATH[:TARGET]`, read-only; repeatable")
	set.StringArrayVar(&f.Env, "env", nil, "give the agent this `NAME[=VALUE]`; repeatable")
	set.StringVar(&f.WorkDir, "workdir", "",
		"start in this `FOLDER` and let the agent write to it (default: the current one, read-only)")
	set.StringVar(&f.Memory, "memory", "",
		"the sandbox's memory, as a `SIZE` such as 8g (default 2g, or 4g for steps in a browser)")
	set.DurationVar(&f.Timeout, "timeout", 0, "stop the agent after this long, and exit 124")
	set.StringVar(&f.Steps, "steps", "", "play this `FILE` of steps in place of a command")
	set.BoolVar(&f.NoIsolation, "no-isolation", false,
		"run it as a plain process, which can go round the broker; the record says so")
	cmd.Flags().AddFlagSet(set)
}

func (f *agentFlags) given() (given bool) {
	f.set.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed })
	return given
}

// job returns what the flags and a command line ask for.
func (f *agentFlags) job(cmd *cobra.Command, args []string) (job agent.Job, err error) {
	job.Config, err = f.config(cmd)
	if err != nil {
		return job, err
	}
	job.Models = f.models
	for _, spec := range f.secrets {
		secret, err := proxy.ParseSecret(spec)
		if err != nil {
			return job, err
		}
		job.Secrets = append(job.Secrets, secret)
	}
	job.Command, err = f.Command(args)
	return job, err
}

// A recordFunc is [agent.Record], or that of a kind of run that embeds an agent's.
type recordFunc func(context.Context, *runner.Recorder, *sandbox.Engine, agent.Job) (
	*runner.Outcome, *agent.Result, error)

func recordAgent(cmd *cobra.Command, flags *recordFlags, f *agentFlags, args []string, record recordFunc) error {
	job, err := f.job(cmd, args)
	if err != nil {
		return err
	}
	if err := runner.CheckOut(flags.out); err != nil {
		return err
	}
	job.Out = flags.out
	job.Subject = cmp.Or(flags.subject, subjectOf(cmp.Or(f.Steps, strings.Join(args[:min(len(args), 1)], ""), f.Image)))
	job.Hider = secrets.NewHider()
	c := &job.Command
	c.Stdin, c.Stdout, c.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	c.Terminal = f.Steps == ""
	if len(args) > 0 && f.WorkDir == "" && f.Image == "" {
		if err := c.StartHere(!f.NoIsolation); err != nil {
			job.Notice(fmt.Sprintf("the agent does not see the current folder, because %v; see --workdir and --mount", err))
		}
	}
	surviveClosedPipes()

	engine, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: f.NoIsolation})
	if err != nil {
		return err
	}
	defer engine.Close()
	rec, err := flags.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	outcome, result, err := record(cmd.Context(), rec, engine, job)
	if result != nil {
		describeAgent(cmd, result, job.Command)
	}
	reportHidden(cmd, outcome, job.Hider.Count())
	err = flags.announce(cmd, rec, outcome, err)
	switch {
	case result == nil || outcome.Path == "":
		return err
	case errors.Is(err, agent.ErrTimeout):
		return &cli.ExitError{Status: statusTimeout, Err: err}
	}
	return exitWith(result.Status, err)
}

// describeAgent says what the record of an agent does not hold.
func describeAgent(cmd *cobra.Command, result *agent.Result, c agent.Command) {
	w := cmd.ErrOrStderr()
	if !result.Gated {
		fmt.Fprintln(w, "The agent could go round the broker, so its steps are observed, not gated.")
	}
	if c.Workload != "" {
		return
	}
	if result.Unwatched != "" {
		fmt.Fprintf(w, "The programs that it started are not all recorded, because %s.\n", result.Unwatched)
	}
	if c.WorkDir == "" {
		return
	}
	fmt.Fprintf(w, "Changes recorded in %s: %d.", shellWord(c.WorkDir), len(result.Changes))
	if files, ignored := result.LeftOut(); files > 0 {
		fmt.Fprintf(w, " Content is left out for %s (%d ignored); %s says why.",
			text.Count(files, "file"), ignored, agent.ChangesArtifact)
	}
	fmt.Fprintln(w)
}

// exitWith ends a command with another program's status, printing err if there
// is one. That program's success does not hide a FAILED run.
func exitWith(status int, err error) error {
	if status == 0 {
		return err
	}
	return &cli.ExitError{Status: status, Err: err}
}

// surviveClosedPipes keeps a reader that leaves early, such as head, from
// ending this process before it has written the bundle.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
