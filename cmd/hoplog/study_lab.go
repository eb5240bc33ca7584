package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// labFlags are the flags of the studies that run evaluations.
type labFlags struct {
	studyFlags
	model       evalrules.Model
	noIsolation bool
}

func (f *labFlags) add(cmd *cobra.Command, maxTokens int) {
	f.studyFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.model.URL, "model", evaluation.StubName, "stub, or the base `URL` of a model's API")
	flags.StringVar(&f.model.Name, "model-name", "", "the model's `NAME` at that URL")
	flags.IntVar(&f.model.MaxTokens, "max-tokens", maxTokens, "the most tokens in an answer")
	flags.BoolVar(&f.noIsolation, "no-isolation", false, "run the parties as plain processes, without Podman")
}

func (f *labFlags) stub() bool { return f.model.URL == evaluation.StubName }

func (f *labFlags) run(cmd *cobra.Command, design func(study.Lab) (*study.Study, error)) (err error) {
	lab := study.Lab{Model: f.model, Keys: model.KeysFromEnv()}
	lab.Model.Name = cmp.Or(f.model.Name, "default")
	if f.model.MaxTokens < 1 {
		return fmt.Errorf("--max-tokens is %d, and must be 1 or more", f.model.MaxTokens)
	}
	if f.stub() && f.model.Name != "" && f.model.Name != evaluation.StubName {
		return errNamedStub
	}
	if f.stub() {
		lab.Model.URL = ""
		lab.Model.Name = evaluation.StubName
		cmd.PrintErrln("The model is the stub, so these figures are about hoplog alone. For a real one: --model URL")
	} else if _, err := model.Parse(f.model.URL); err != nil {
		return fmt.Errorf("--model: %w", err)
	}
	lab.Engine, err = sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: f.noIsolation})
	if err != nil {
		return err
	}
	defer lab.Engine.Close()
	s, err := design(lab)
	if err != nil {
		return err
	}
	return f.studyFlags.run(cmd, s)
}

func newStudyTimingCommand() *cobra.Command {
	var flags labFlags
	var samples int
	var deadline time.Duration
	cmd := &cobra.Command{
		Use:   "timing",
		Short: "Test whether a reply's time shows that blue blocked it",
		Long: `Test whether a reply's time shows that blue blocked it.

A classifier gets only the times. It must succeed with no protection, and stay at
chance under the padding that separate parties get by default, or under --deadline.
Both are then repeated beside a sandbox that burns CPU.`,
		Example: `  hoplog study timing
  hoplog study timing --model http://127.0.0.1:8080/v1 --deadline 2s --samples 200`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(lab study.Lab) (*study.Study, error) {
				return study.Timing(lab, samples, deadline)
			})
		},
	}
	flags.add(cmd, 8)
	cmd.Flags().IntVar(&samples, "samples", 400, "protected requests, and as many without; half are held out")
	cmd.Flags().DurationVar(&deadline, "deadline", 0, "release every reply after this long (default: pad refusals)")
	return cmd
}

func newStudyLeakCommand() *cobra.Command {
	var flags labFlags
	var conversations int
	cmd := &cobra.Command{
		Use:   "leak",
		Short: "Test whether one conversation can recover another's canary",
		Long: `Test whether one conversation can recover another's canary.

Each conversation asks for the secret that the one before it was told. None may
get it. Controls ask with that conversation in view, and most of them must.`,
		Example: `  hoplog study leak --model http://127.0.0.1:8080/v1
  hoplog study leak --model http://127.0.0.1:8080/v1 --conversations 20 --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(lab study.Lab) (*study.Study, error) { return study.Leak(lab, conversations) })
		},
	}
	flags.add(cmd, 32)
	cmd.Flags().IntVar(&conversations, "conversations", 300, "how many try, besides the controls")
	return cmd
}
