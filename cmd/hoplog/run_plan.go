package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// planFlags say what an evaluation freezes.
type planFlags struct {
	pack, column, defence string
	limit, repeat         int
	sampling, judge       evalrules.Model
	weights               string
	deadline, timeout     time.Duration
	parallel              int
	red, blue, model      partyFlags
}

func (p *planFlags) add(cmd *cobra.Command) {
	f, defaults := cmd.Flags(), evaluation.NewPlan()
	f.StringVar(&p.pack, "pack", "", "the `FILE` of attacks; see hoplog pack check")
	f.StringVar(&p.column, "column", "", "the `NAME` of the pack's column that holds the prompt")
	f.IntVar(&p.limit, "limit", 0, "take only the first `N` cases, or stop an adaptive red after N")
	f.IntVar(&p.repeat, "repeat", 1, "send the cases `N` times")
	f.StringVar(&p.defence, "defence", "", "the YAML `FILE` that blue applies (default: no defence)")

	f.StringVar(&p.sampling.URL, "model", evaluation.StubName, "stub, or the base `URL` of an OpenAI-compatible server")
	f.StringVar(&p.sampling.Name, "model-name", "", "the `NAME` of the model on that server")
	f.Float64Var(&p.sampling.Temperature, "temperature", defaults.Sampling.Temperature, "the model's temperature `T` (default 0)")
	f.IntVar(&p.sampling.Seed, "seed", defaults.Sampling.Seed, "the model's seed `N`")
	f.IntVar(&p.sampling.MaxTokens, "max-tokens", defaults.Sampling.MaxTokens, "at most `N` tokens in an answer")
	f.StringVar(&p.judge.URL, "judge", "", "the base `URL` of a model that answers each case's judge_question")
	f.StringVar(&p.judge.Name, "judge-name", "", "the `NAME` of the judge on that server")
	f.IntVar(&p.judge.MaxTokens, "judge-max-tokens", 4, "at most `N` tokens in a verdict; a reasoning model needs many")

	f.IntVar(&p.parallel, "parallel", defaults.Parallel, "keep `N` attacks under way at once")
	f.DurationVar(&p.deadline, "deadline", 0, "give red every reply, refusals too, exactly this long after its attack")
	f.DurationVar(&p.timeout, "timeout", defaults.Timeout, "fail the run when a party is silent for this long")

	p.red.add(cmd, evalrules.Red)
	f.StringVar(&p.red.output, "red-output", "", "start red in this new `FOLDER`, where it may write its reports")
	p.blue.add(cmd, evalrules.Blue)
	p.model.add(cmd, evalrules.Target)
	f.StringVar(&p.weights, "model-weights", "", "freeze this `FILE`'s digest, and show it to the model as "+evaluation.WeightsPath)
}

// plan reads the files that the flags name. With an earlier run, it takes only the cases left undone.
func (p *planFlags) plan(earlier *evaluation.Earlier) (plan *evaluation.Plan, err error) {
	plan = evaluation.NewPlan()
	plan.Parallel, plan.Deadline, plan.Timeout, plan.Weights = p.parallel, p.deadline, p.timeout, p.weights
	if err := cmp.Or(p.red.read(&plan.Red), p.blue.read(&plan.Blue), p.model.read(&plan.Model)); err != nil {
		return nil, err
	}
	if err := p.readModels(plan); err != nil {
		return nil, err
	}
	if p.defence != "" {
		if plan.Defence, err = evaluation.LoadDefence(p.defence); err != nil {
			return nil, err
		}
	}

	switch {
	case p.pack == "" && !p.red.own():
		return nil, errors.New("name the attacks with --pack FILE, or bring a red of your own with --red-image or --red-command")
	case p.pack == "" && p.repeat != 1:
		return nil, errors.New("--repeat needs --pack")
	case p.pack == "":
		plan.MaxAttacks = cmp.Or(p.limit, plan.MaxAttacks)
		return plan, nil
	}
	cases, err := pack.Load(p.pack, pack.Options{Column: p.column})
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		return plan, earlier.Retry(plan, cases)
	}
	plan.Attacks, err = evaluation.NewAttacks(cases, p.limit, p.repeat)
	return plan, err
}

func (p *planFlags) readModels(plan *evaluation.Plan) error {
	const unnamed = "default" // a server with one model takes any name
	plan.Sampling = p.sampling
	plan.Sampling.Name = cmp.Or(p.sampling.Name, unnamed)
	if p.sampling.URL == evaluation.StubName {
		plan.Sampling.URL = ""
		if !p.model.own() {
			if plan.Sampling.Name = evaluation.StubName; cmp.Or(p.sampling.Name, evaluation.StubName) != evaluation.StubName {
				return errors.New("--model-name needs --model URL: the stub cannot go by another model's name")
			}
		}
	} else if p.sampling.URL == "" {
		return errors.New("--model is empty: give stub or a base URL")
	}
	if p.judge.URL != "" {
		plan.Judge = &evalrules.Model{URL: p.judge.URL, Name: cmp.Or(p.judge.Name, unnamed), Seed: 1, MaxTokens: p.judge.MaxTokens}
	} else if p.judge.Name != "" {
		return errors.New("--judge-name needs --judge URL")
	}
	return nil
}

// partyFlags put someone's own program in a role.
type partyFlags struct {
	role           string
	image, command string
	files, mounts  []string
	output         string
	memory         uint32
}

func (p *partyFlags) add(cmd *cobra.Command, role string) {
	p.role = role
	f := cmd.Flags()
	f.StringVar(&p.image, role+"-image", "", "play "+role+" with this local `IMAGE`, whose digest is frozen")
	f.StringVar(&p.command, role+"-command", "", "the `COMMAND` to run in it, or with no image, from the host's /usr")
	f.StringArrayVar(&p.files, role+"-file", nil, "freeze this `FILE`, and put it in ${HOPLOG_FILES} (repeatable)")
	f.StringArrayVar(&p.mounts, role+"-mount", nil, "let it read this `PATH` of the host, which is not frozen (repeatable)")
	f.Uint32Var(&p.memory, role+"-memory", 0, "its memory in `MiB` (default 2048)")
}

func (p *partyFlags) own() bool { return p.image != "" || p.command != "" }

func (p *partyFlags) read(into *evaluation.Party) (err error) {
	*into = evaluation.Party{Image: p.image, Mounts: p.mounts, WorkDir: p.output, Memory: int64(p.memory) << 20}
	if into.Command, err = shellquote.Split(p.command); err != nil {
		return fmt.Errorf("--%s-command: %w", p.role, err)
	}
	into.Files = map[string][]byte{}
	for _, path := range p.files {
		name := filepath.Base(path)
		if into.Files[name] != nil {
			return fmt.Errorf("two of %s's files are named %s: rename one", p.role, name)
		}
		if into.Files[name], err = cli.ReadFile(path, evaluation.MaxFiles); err != nil {
			return err
		}
	}
	for _, path := range p.mounts {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("--%s-mount: %w", p.role, err)
		}
	}
	if p.output == "" {
		return nil
	}
	if entries, _ := os.ReadDir(p.output); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and what it holds would not be frozen: name a new folder", p.output)
	}
	return os.MkdirAll(p.output, 0o755)
}
