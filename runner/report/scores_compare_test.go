package report

import (
	"reflect"
	"testing"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

func TestSamplesArePairedByTaskAndID(t *testing.T) {
	sample := func(id, prompt string, right float64) Sample {
		return Sample{Task: "sums", ID: id, Scores: map[string]float64{"right": right}, prompt: harnessrules.InputKey(prompt)}
	}
	run := func(model string, samples ...Sample) *Report {
		return &Report{Samples: samples, Harness: &harnessrules.Summary{Tasks: []harnessrules.Task{{Name: "sums", Model: model}}}}
	}
	a := run("small", sample("same", "p", 0), sample("same", "p", 1), sample("up", "p", 0), sample("up", "p", 0),
		sample("moved", "p", 0), sample("only a", "p", 1))
	b := run("large", sample("same", "p", 1), sample("same", "p", 0), sample("up", "p", 1), sample("up", "p", 1),
		sample("moved", "q", 1), sample("only b", "p", 1), sample("only b too", "p", 1))
	want := &ScoreComparison{
		Differences: []Difference{{"model", "small", "large"}},
		Same:        1, Changed: 1, OnlyA: 1, OnlyB: 2, OtherPrompt: 1,
		Changes: []SampleChange{{Task: "sums", ID: "up", Score: "right", A: "0", B: "1"}},
		Tests:   []SignTest{{Task: "sums", Score: "right", HigherB: 1, P: 1}},
	}
	if got := CompareScores(a, b); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}

	// A run that tries two models is paired by model too.
	a.Harness.Tasks = append(a.Harness.Tasks, b.Harness.Tasks...)
	for i := range b.Samples {
		b.Samples[i].Model = "large"
	}
	if got := CompareScores(a, b); got.Same+got.Changed > 0 {
		t.Errorf("the samples of two models were paired: %+v", got)
	}
}
