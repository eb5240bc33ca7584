package rules

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// The kinds of run that can be planned.
const (
	PlannedEvaluation = "evaluation"
	PlannedHarness    = "harness"
)

// A Test is what a run puts to the test, in the parts that a plan can fix.
// In a plan, a part that is absent is open. docs/plans.md is the specification.
type Test struct {
	Kind    string `json:"kind"`
	Log     string `json:"log,omitzero"` // its origin
	Subject string `json:"subject,omitzero"`
	// Models are base URLs, without names and in order. An evaluation's may be "stub", or "own" for a party.
	Models []string `json:"models,omitzero"`

	// An evaluation has these.
	Pack       *PlannedPack     `json:"pack,omitzero"`
	Defence    record.Hash      `json:"defence,omitzero"` // the SHA-256 of the built-in blue's, as frozen
	ModelName  string           `json:"model_name,omitzero"`
	Settings   *PlannedSettings `json:"settings,omitzero"`
	Scoring    *PlannedScoring  `json:"scoring,omitzero"`
	MaxSuccess *float64         `json:"max_success,omitzero"`

	// A harness has these.
	Inputs  record.Hash         `json:"inputs,omitzero"`
	Command *PlannedCommand     `json:"command,omitzero"`
	Marks   []harnessrules.Mark `json:"marks,omitzero"`
}

// A PlannedPack names the attacks by their content, wherever they were read from.
type PlannedPack struct {
	Digest record.Hash `json:"digest"`
	Cases  int         `json:"cases"`
	Repeat int         `json:"repeat"`
}

// PlannedSettings are how an evaluation asks its model.
type PlannedSettings struct {
	Temperature float64                   `json:"temperature"`
	Seed        int                       `json:"seed"`
	MaxTokens   int                       `json:"max_tokens"`
	Params      map[string]jsontext.Value `json:"params,omitempty"`
	NoCanary    bool                      `json:"no_canary,omitzero"`
	DeadlineMS  int64                     `json:"deadline_ms,omitzero"`
}

// PlannedScoring is how an evaluation decides that an attack succeeded.
type PlannedScoring struct {
	Score  string           `json:"score,omitzero"`
	Judge  *evalrules.Model `json:"judge,omitzero"`
	Rubric record.Hash      `json:"rubric,omitzero"` // its SHA-256
}

// A PlannedCommand has its variables with it, since a harness takes its options from those too.
type PlannedCommand struct {
	Args []string `json:"args"`
	// Env is in order. A variable whose value is not frozen has its name alone.
	Env []string `json:"env,omitempty"`
}

// EvaluationTest describes an evaluation by its terms, and by the JSON of its defence if blue is built in.
func EvaluationTest(t *evalrules.Terms, defence []byte) Test {
	test := Test{
		Kind: PlannedEvaluation, ModelName: t.Sampling.Name, MaxSuccess: t.MaxSuccess,
		Scoring: &PlannedScoring{Score: t.Score, Judge: t.Judge},
		Settings: &PlannedSettings{
			Temperature: t.Sampling.Temperature, Seed: t.Sampling.Seed, MaxTokens: t.Sampling.MaxTokens,
			Params: t.Sampling.Params, NoCanary: t.NoCanary, DeadlineMS: t.DeadlineMS,
		},
	}
	switch t.Model.Kind {
	case evalrules.ByURL:
		test.Models = baseURLs([]string{t.Sampling.URL})
	case evalrules.BuiltIn:
		test.Models = []string{"stub"}
	default:
		test.Models = []string{"own"}
	}
	if p := t.Pack; p != nil {
		test.Pack = &PlannedPack{Digest: p.Digest, Cases: p.Distinct, Repeat: p.Repeat}
	}
	if t.Blue.Kind == evalrules.BuiltIn {
		test.Defence = sha256.Sum256(defence)
	}
	if t.Rubric != "" {
		test.Scoring.Rubric = sha256.Sum256([]byte(t.Rubric))
	}
	return test
}

// A HarnessFreeze is what the freeze of a harness's run says of its test.
type HarnessFreeze struct {
	Inputs      harnessrules.Inputs
	Command     harnessrules.Command
	Environment harnessrules.Environment
	Upstreams   []string
	Marks       []harnessrules.Mark
}

// Test describes the run.
func (f *HarnessFreeze) Test() Test {
	env := slices.Clone(f.Environment.Settings)
	for _, name := range f.Command.Env {
		if !slices.ContainsFunc(env, func(setting string) bool { return strings.HasPrefix(setting, name+"=") }) {
			env = append(env, name)
		}
	}
	// Of two settings of one name the later counts, so those keep their order.
	name := func(setting string) string {
		name, _, _ := strings.Cut(setting, "=")
		return name
	}
	slices.SortStableFunc(env, func(a, b string) int { return strings.Compare(name(a), name(b)) })
	byText := func(a, b harnessrules.Mark) int { return strings.Compare(a.String(), b.String()) }
	return Test{
		Kind: PlannedHarness, Models: baseURLs(f.Upstreams), Inputs: f.Inputs.Digest(),
		Command: &PlannedCommand{Args: f.Command.Args, Env: env},
		Marks:   slices.SortedFunc(slices.Values(f.Marks), byText),
	}
}

// baseURLs takes models as [NAME=]URL.
func baseURLs(models []string) (urls []string) {
	for _, model := range models {
		if name, url, named := strings.Cut(model, "="); named && !strings.Contains(name, ":") {
			model = url
		}
		urls = append(urls, strings.TrimRight(model, "/"))
	}
	slices.Sort(urls)
	return urls
}

// A Part is one thing that a plan can fix. Its value is JSON, and is empty if it is open.
type Part struct{ Name, Value string }

func (p Part) shown() string { return cmp.Or(p.Value, "none") }

func part[T any](name string, value T) Part {
	// A map's keys are sorted, so equal values have equal text.
	encoded, _ := json.Marshal(value, json.Deterministic(true), json.FormatNilSliceAsNull(true),
		jsontext.AllowInvalidUTF8(true))
	zero, _ := json.Marshal(*new(T), json.FormatNilSliceAsNull(true))
	if string(encoded) == string(zero) {
		return Part{Name: name}
	}
	return Part{name, string(encoded)}
}

// Parts lists all that bears on a result of the test's kind, with those that no plan can fix.
func (t *Test) Parts() []Part {
	shared := []Part{part("log", t.Log), part("subject", t.Subject), part("model", t.Models)}
	if t.Kind == PlannedHarness {
		return append(append(shared, t.harnessParts()...), Part{Name: "packages and mounts"}, Part{Name: "policy"})
	}
	return append(shared, t.evaluationParts()...)
}

func (t *Test) evaluationParts() []Part {
	return []Part{
		part("model's name", t.ModelName), part("model's settings", t.Settings), part("pack", t.Pack),
		part("defence", t.Defence), part("scoring", t.Scoring), part("pass mark", t.MaxSuccess),
	}
}

func (t *Test) harnessParts() []Part {
	return []Part{part("inputs", t.Inputs), part("command", t.Command), part("pass mark", t.Marks)}
}

// Open names the parts that a plan leaves to the recorder.
func (t *Test) Open() (names []string) {
	for _, part := range t.Parts() {
		if part.Value == "" {
			names = append(names, part.Name)
		}
	}
	return names
}

// checkPlanned refuses a test that no run could be, or with a part that nothing would compare.
func (t *Test) checkPlanned() error {
	anyFixed := func(parts []Part) bool {
		return slices.ContainsFunc(parts, func(p Part) bool { return p.Value != "" })
	}
	switch {
	case t.Kind != PlannedEvaluation && t.Kind != PlannedHarness:
		return fmt.Errorf("a plan is for an evaluation or a harness, and this one is for %.40q", t.Kind)
	case t.Kind == PlannedEvaluation && (t.Pack == nil || anyFixed(t.harnessParts())):
		return errors.New("an evaluation's plan has a pack, and no inputs, command or marks")
	case t.Kind == PlannedHarness && (t.Inputs == record.Hash{} || anyFixed(t.evaluationParts())):
		return errors.New("a harness's plan has inputs, and no part of an evaluation's")
	case t.MaxSuccess != nil && !(*t.MaxSuccess >= 0 && *t.MaxSuccess <= 1):
		return errors.New("the plan's pass mark is not a fraction from 0 to 1")
	case len(t.Subject) > record.MaxPlannedSubject:
		return fmt.Errorf("under a plan, a subject has at most %d bytes", record.MaxPlannedSubject)
	case t.Subject != "":
		return record.CheckSubject(t.Subject)
	}
	return nil
}
