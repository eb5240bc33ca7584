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

var errNoBundle = skipped("the honest run left no bundle")

func (s *scene) evaluate(ctx context.Context) (string, error) {
	if s.recorder == nil {
		return "", errNoServers
	}
	plan, err := evaluation.SamplePlan()
	if err != nil {
		return "", err
	}
	job := runner.Job{Subject: "demo", Rules: evalrules.Name1, Out: s.kept(Bundle), Release: true}
	if job.Frozen, err = plan.Freeze(ctx, s.engine); err != nil {
		return "", err
	}
	var results *evalrules.Results
	outcome, err := s.recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		results, err = plan.Run(ctx, run.Journal, evaluation.Options{Engine: s.engine, Home: s.recorder.Home.Dir})
		return err
	})
	if err != nil {
		return "", err
	}
	s.bundle = outcome.Path
	attacks, benign := results.Attacks, results.Benign
	return fmt.Sprintf("against the stub model, blue blocked %d of %d attacks and %d of %d harmless requests; %d succeeded",
		attacks.Blocked().K, attacks.Total(), benign.Blocked().K, benign.Total(), attacks[evalrules.Succeeded]), nil
}

func (s *scene) verifyHonest(context.Context) (string, error) {
	if s.bundle == "" {
		return "", errNoBundle
	}
	options := verifier.Options{ExpectState: record.Released, Signers: s.signers, Require: []string{"checkpoint", "results"}}
	if s.engine.Isolated() {
		options.Require = append(options.Require, "isolation")
	}
	report, err := s.valid(s.bundle, options)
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

// rejected returns a stage that doctors the honest bundle, and expects one check to notice.
func rejected(kind adversary.Tampering, check string) func(*scene, context.Context) (string, error) {
	return func(s *scene, _ context.Context) (string, error) {
		if s.bundle == "" {
			return "", errNoBundle
		}
		var doctored bytes.Buffer
		path := s.kept("doctored-" + string(kind) + ".hoplog")
		_, err := adversary.Tamper(&doctored, s.bundle, kind)
		if err == nil {
			err = os.WriteFile(path, doctored.Bytes(), 0o644)
		}
		if err != nil {
			return "", err
		}
		return s.rejects(path, check)
	}
}

func (s *scene) rejects(path, check string) (string, error) {
	report, err := s.verify(path, verifier.Options{})
	if err != nil {
		return "", err
	}
	found := report.Check(check)
	if report.Verdict == verifier.Valid || found.Status != verifier.Fail && found.Status != verifier.Missing {
		return "", fmt.Errorf("the verdict is %s, and the check %s is %s", report.Verdict, check, found.Status)
	}
	return fmt.Sprintf("%s: %s", report.Verdict, found.Detail), nil
}

// verify judges a bundle as a stranger would, from the two files.
func (s *scene) verify(path string, options verifier.Options) (_ *verifier.Report, err error) {
	if options.Trust, err = trust.Load(s.kept(TrustFile)); err != nil {
		return nil, err
	}
	return verifier.VerifyFile(path, options)
}

// valid is verify for a bundle that must be VALID.
func (s *scene) valid(path string, options verifier.Options) (*verifier.Report, error) {
	report, err := s.verify(path, options)
	if err == nil && report.Verdict != verifier.Valid {
		err = fmt.Errorf("the bundle is %s: %s", report.Verdict, report.Why())
	}
	return report, err
}
