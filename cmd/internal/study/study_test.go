package study_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// recordAttempts records a study that plans two attempts and makes the given ones, heedless of errors.
func recordAttempts(t *testing.T, attempts ...studyrules.Attempt) (*study.Result, *verifier.Report, error) {
	rec, err := runner.Connect(t.Context(), runner.Config{Home: filepath.Join(t.TempDir(), "home")})
	if err != nil {
		t.Fatal(err)
	}
	defer rec.Close()
	s := &study.Study{
		Design: studyrules.Design{Study: "test", Method: studyrules.MethodAttempts, Observations: 2},
		Observe: func(_ context.Context, n *study.Notebook) error {
			for _, attempt := range attempts {
				n.Add(attempt)
			}
			return n.Cite(record.RunID{1})
		},
	}
	result, recordErr := s.Record(t.Context(), rec, study.Options{Out: t.TempDir()})
	report, err := verifier.VerifyFile(result.Outcome.Path, verifier.Options{Trust: rec.Trust})
	if err != nil || report.Verdict != verifier.Valid {
		t.Fatalf("%+v, %v", report, err)
	}
	return result, report, recordErr
}

var right = studyrules.Attempt{Name: "a", Want: "no", Got: "no"}

func TestUnwelcomeFiguresAreSealedAndRecomputed(t *testing.T) {
	t.Parallel()
	result, report, err := recordAttempts(t, right, studyrules.Attempt{Name: "b", Want: "no", Got: "\xff\u202e"})
	if err != nil || report.State != record.Sealed || result.Figures.Fault() == nil {
		t.Fatalf("%+v, %v", result, err)
	}
	path := filepath.Join(t.TempDir(), "raw.jsonl")
	if err := result.Raw.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	again, err := study.Recompute(path)
	if err != nil || !reflect.DeepEqual(again, result.Figures) || !reflect.DeepEqual(report.Summary.Study.Figures, result.Figures) {
		t.Errorf("recorded %+v; from the raw data %+v, %v; from the bundle %+v", result.Figures, again, err, report.Summary.Study.Figures)
	}

	data, _ := os.ReadFile(path)
	lines := strings.SplitAfter(string(data), "\n")
	for text, want := range map[string]string{
		"":                                     "not a study's raw data",
		lines[1]:                               ":1: this is not a study's raw data",
		`{"version":2}`:                        record.ErrNewerFormat.Error(),
		lines[0] + lines[1]:                    "plans 2 observations, and there are 1",
		lines[0] + strings.Repeat(lines[1], 3): ":4: this observation is one more",
	} {
		os.WriteFile(path, []byte(text), 0o600)
		if _, err := study.Recompute(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestStudyThatStraysFromItsDesignFails(t *testing.T) {
	t.Parallel()
	for _, attempts := range [][]studyrules.Attempt{{right}, {right, {}}, {right, right, right}} {
		_, report, err := recordAttempts(t, attempts...)
		if _, failed := errors.AsType[*runner.FailedError](err); !failed || report.State != record.Failed {
			t.Errorf("%+v: the study is %s, with error %v", attempts, report.State, err)
		}
	}
}
