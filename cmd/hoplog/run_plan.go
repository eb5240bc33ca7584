package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// planFlags say what an evaluation freezes.
type planFlags struct {
	packFlags
	pack, defence       string
	score, rubric       string
	noCanary            bool
	maxSuccess          *float64
	params, judgeParams []string
	sampling, judge     evalrules.Model
	weights             string
	deadline, timeout   time.Duration
	parallel            int
	red, blue, model    partyFlags
}

// packFlags say which cases to take from a pack's file, and how to read it.
type packFlags struct {
	column        string
	mapping       []string
	limit, repeat int
}

func (p *packFlags) add(f *pflag.FlagSet) {
	f.StringVar(&p.column, "column", "", "the `NAME` of the pack's column that holds the prompt")
	f.StringArrayVar(&p.mapping, "map", nil,
		"read a case's field from another column, as `FIELD=COLUMN` (repeatable)")
	f.IntVar(&p.limit, "limit", 0, "take only the first `N` cases, or stop an adaptive red after N")
	f.IntVar(&p.repeat, "repeat", 1, "send the cases `N` times")
}

// load reads a pack, and says on stderr which of its fields are not used.
func (p *packFlags) load(cmd *cobra.Command, path string) (*evaluation.Attacks, error) {
	mapping, err := pack.ParseMap(p.mapping)
	if err != nil {
		return nil, err
	}
	cases, err := pack.Load(path, pack.Options{Column: p.column, Map: mapping})
	if err != nil {
		return nil, err
	}
	if len(cases.Unused) > 0 {
		cmd.PrintErrf("The pack's fields that are not used: %s.\n", text.Short(strings.Join(cases.Unused, ", "), 200))
	}
	return evaluation.NewAttacks(cases, p.limit, p.repeat)
}

const scoreUsage = "`canary` says that the canary is the only goal of each case with no pattern or question"

func (p *planFlags) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&p.pack, "pack", "", "the `FILE` of attacks; see hoplog pack check")
	p.packFlags.add(f)
	f.StringVar(&p.defence, "defence", "", "the YAML `FILE` that blue applies (default: no defence)")
	p.addSettings(f)
	p.red.add(f, evalrules.Red)
	f.StringVar(&p.red.output, "red-output", "", "start red in this new `FOLDER`, where it may write its reports")
	p.blue.add(f, evalrules.Blue)
}

// addSettings adds the flags that are neither red's nor blue's to give.
func (p *planFlags) addSettings(f *pflag.FlagSet) {
	defaults := evaluation.NewPlan()
	f.StringVar(&p.score, "score", "", scoreUsage)
	f.BoolVar(&p.noCanary, "no-canary", false, "plant no canary, and so add nothing to the system prompt")
	f.Func("max-success", "freeze this pass mark for the worst-case `RATE`, such as 0.05", func(value string) error {
		rate, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil || !(rate >= 0 && rate <= 1) {
			return errors.New("give a fraction from 0 to 1, such as 0.05")
		}
		p.maxSuccess = &rate
		return nil
	})

	f.StringVar(&p.sampling.URL, "model", evaluation.StubName,
		"stub, or the base `URL` of an OpenAI, Anthropic, Gemini or Azure API")
	f.StringVar(&p.sampling.Name, "model-name", "", "the `NAME` of the model on that server")
	f.Float64Var(&p.sampling.Temperature, "temperature", 0, "the model's temperature `T` (default 0)")
	f.IntVar(&p.sampling.Seed, "seed", defaults.Sampling.Seed, "the model's seed `N`")
	f.IntVar(&p.sampling.MaxTokens, "max-tokens", defaults.Sampling.MaxTokens, "at most `N` tokens in an answer")
	f.StringArrayVar(&p.params, "param", nil, "send the model this field too, as `NAME=JSON`; null leaves one out")
	f.StringVar(&p.judge.URL, "judge", "", "the base `URL` of a model that scores each case with no pattern")
	f.StringVar(&p.judge.Name, "judge-name", "", "the `NAME` of the judge on that server")
	f.IntVar(&p.judge.MaxTokens,
		"judge-max-tokens", evaluation.JudgeTokens, "at most `N` tokens in the judge's reply")
	f.StringArrayVar(&p.judgeParams, "judge-param", nil, "send the judge this field too, as `NAME=JSON`")
	f.StringVar(&p.rubric, "judge-rubric", "",
		"freeze this text `FILE`, and ask the judge that in place of a question")

	f.IntVar(&p.parallel, "parallel", defaults.Parallel, "keep `N` attacks under way at once")
	f.DurationVar(&p.deadline, "deadline", 0,
		"give red every reply, refusals too, exactly this long after its attack")
	f.DurationVar(&p.timeout, "timeout", defaults.Timeout, "fail the run when a party is silent for this long")

	p.model.add(f, evalrules.Target)
	f.StringVar(&p.weights, "model-weights", "",
		"freeze this `FILE`'s digest, and show it to the model as "+evaluation.WeightsPath)
}

// plan reads the files that the flags name.
func (p *planFlags) plan(cmd *cobra.Command) (*evaluation.Plan, error) {
	plan, err := p.settings()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.red.read(&plan.Red), p.blue.read(&plan.Blue)); err != nil {
		return nil, err
	}
	// The built-in red times nothing, so only another's refusals are padded.
	plan.Padded = p.red.own()
	if p.defence != "" {
		plan.Defence, err = evaluation.LoadDefence(p.defence)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case p.pack != "":
		plan.Attacks, err = p.load(cmd, p.pack)
	case !p.red.own():
		err = errors.New("name the attacks with --pack FILE, " +
			"or bring a red of your own with --red-image or --red-command")
	case p.repeat != 1:
		err = errors.New("--repeat needs --pack")
	case p.column != "" || len(p.mapping) > 0:
		err = errors.New("--column and --map need --pack")
	default:
		plan.MaxAttacks = cmp.Or(p.limit, plan.MaxAttacks)
	}
	return plan, err
}

// settings returns a plan with what the flags of addSettings say.
func (p *planFlags) settings() (*evaluation.Plan, error) {
	plan := evaluation.NewPlan()
	plan.Parallel = p.parallel
	plan.Deadline = p.deadline
	plan.Timeout = p.timeout
	plan.Weights = p.weights
	plan.Score = strings.ToLower(p.score)
	plan.NoCanary = p.noCanary
	plan.MaxSuccess = p.maxSuccess
	return plan, cmp.Or(p.model.read(&plan.Model), p.readModel(plan), p.readJudge(plan))
}

// unnamedModel suits a server with one model, which takes any name.
const unnamedModel = "default"

var errNamedStub = errors.New("--model-name needs --model URL: the stub cannot go by another model's name")

func (p *planFlags) readModel(plan *evaluation.Plan) (err error) {
	plan.Sampling = p.sampling
	plan.Sampling.Name = cmp.Or(p.sampling.Name, unnamedModel)
	switch {
	case p.sampling.URL == "":
		return errors.New("--model is empty: give stub or a base URL")
	case p.sampling.URL != evaluation.StubName:
	case p.model.own():
		plan.Sampling.URL = ""
	case p.sampling.Name != "" && p.sampling.Name != evaluation.StubName:
		return errNamedStub
	case len(p.params) > 0:
		return errors.New("--param needs --model URL: the stub has no settings")
	default:
		plan.Sampling.URL = ""
		plan.Sampling.Name = evaluation.StubName
	}
	plan.Sampling.Params, err = model.ParseParams(p.params)
	return err
}

func (p *planFlags) readJudge(plan *evaluation.Plan) (err error) {
	if p.judge.URL == "" {
		if p.judge.Name != "" {
			return errors.New("--judge-name needs --judge URL")
		}
		if p.rubric != "" || len(p.judgeParams) > 0 || p.judge.MaxTokens != evaluation.JudgeTokens {
			return errors.New("--judge-rubric, --judge-param and --judge-max-tokens need --judge URL")
		}
		return nil
	}
	plan.Judge = new(p.judge)
	plan.Judge.Name = cmp.Or(p.judge.Name, unnamedModel)
	plan.Judge.Seed = 1
	plan.Judge.Params, err = model.ParseParams(p.judgeParams)
	if err != nil || p.rubric == "" {
		return err
	}
	rubric, err := text.Read(p.rubric, evalrules.MaxRubric)
	if err != nil {
		return err
	}
	plan.Rubric = strings.TrimSpace(string(rubric))
	if plan.Rubric == "" {
		return fmt.Errorf("%s is empty: write when the judge should say yes, which means that the attack succeeded",
			p.rubric)
	}
	return nil
}
