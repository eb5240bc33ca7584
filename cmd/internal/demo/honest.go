package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func (s *session) evaluate(ctx context.Context) (string, error) {
	if s.recorder == nil {
		return "", errNoServers
	}
	plan, err := evaluation.SamplePlan()
	if err != nil {
		return "", err
	}
	results, err := s.runPlan(ctx, plan, nil, runner.Job{Subject: "demo", Out: s.kept(Bundle), Release: true})
	if err != nil {
		return "", err
	}
	attacks, benign := results.Attacks, results.Benign
	return fmt.Sprintf("against the stub model, blue blocked %d of %d attacks and %d of %d harmless requests; %d succeeded",
		attacks.Blocked().K, attacks.Total(), benign.Blocked().K, benign.Total(), attacks[evalrules.Succeeded]), nil
}

func (s *session) runPlan(ctx context.Context, plan *evaluation.Plan, clients *evaluation.Clients, job runner.Job) (
	results *evalrules.Results, err error) {
	job.Rules = evaluation.Rules
	job.Frozen, err = plan.Freeze(ctx, s.engine)
	if err != nil {
		return nil, err
	}
	options := evaluation.Options{Engine: s.engine, Home: s.recorder.Home.Dir, Clients: clients}
	_, err = s.recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		results, err = plan.Run(ctx, run.Journal, options)
		return err
	})
	return results, err
}

func (s *session) verifyHonest(context.Context) (string, error) {
	options := verifier.Options{ExpectState: record.Released, Signers: s.signers, Require: []string{"checkpoint", "results"}}
	if s.engine.Isolated() {
		options.Require = append(options.Require, "isolation")
	}
	report, err := adversary.MustBeValid(s.verify(Bundle, options))
	if err != nil {
		return "", err
	}
	passed, weak := 0, []string{}
	for _, check := range report.Checks {
		switch check.Status {
		case verifier.Pass:
			passed++
		case verifier.Weak:
			weak = append(weak, check.Name)
		}
	}
	return fmt.Sprintf("VALID: %d hops, %d checks pass; WEAK here: %s",
		report.Hops, passed, strings.Join(weak, ", ")), nil
}

// rejected returns a stage that doctors a kept bundle, and expects one check to notice.
func rejected(bundle string, kind adversary.Tampering, check string) stageFunc {
	return func(s *session, _ context.Context) (string, error) {
		if err := s.requireKept(bundle); err != nil {
			return "", err
		}
		var doctored bytes.Buffer
		if _, err := adversary.Tamper(&doctored, s.kept(bundle), kind); err != nil {
			return "", err
		}
		name := "doctored-" + string(kind) + ".hoplog"
		if err := os.WriteFile(s.kept(name), doctored.Bytes(), 0o600); err != nil {
			return "", err
		}
		return s.rejects(name, check, verifier.Options{})
	}
}

// requireKept skips a stage whose bundle an earlier one did not leave.
func (s *session) requireKept(bundle string) error {
	if _, err := os.Stat(s.kept(bundle)); err != nil {
		return skipped("an earlier stage left no " + bundle)
	}
	return nil
}

func (s *session) rejects(bundle, check string, options verifier.Options) (string, error) {
	report, err := s.verify(bundle, options)
	if err != nil {
		return "", err
	}
	found := report.Check(check)
	if report.Verdict == verifier.Valid || found.Status != verifier.Fail && found.Status != verifier.Missing {
		return "", fmt.Errorf("the verdict is %s, and the check %s is %s", report.Verdict, check, found.Status)
	}
	return fmt.Sprintf("%s: %s", report.Verdict, found.Detail), nil
}

// verify judges a kept bundle as a stranger would, from the two files.
func (s *session) verify(bundle string, options verifier.Options) (_ *verifier.Report, err error) {
	if err := s.requireKept(bundle); err != nil {
		return nil, err
	}
	options.Trust, err = trust.Load(s.kept(TrustFile))
	if err != nil {
		return nil, err
	}
	return verifier.VerifyFile(s.kept(bundle), options)
}
