package harness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// promptfooError is the failureReason of a test that could not be run.
const promptfooError = 2

// maxNamedScores bounds the metrics that a prompt's assertions name.
const maxNamedScores = 100

type promptfooFile struct {
	Results struct {
		Prompts []promptfooColumn `json:"prompts"`
		Results []promptfooTest   `json:"results"`
	} `json:"results"`
	Config struct {
		Description string `json:"description"`
	} `json:"config"`
	Metadata struct {
		Version string `json:"promptfooVersion"`
	} `json:"metadata"`
}

// A promptfooColumn is one prompt with one provider.
type promptfooColumn struct {
	ID       string `json:"id"` // of the prompt
	Provider string `json:"provider"`
	Metrics  struct {
		Score  float64            `json:"score"`
		Passed int                `json:"testPassCount"`
		Failed int                `json:"testFailCount"`
		Errors int                `json:"testErrorCount"`
		Named  map[string]float64 `json:"namedScores"`
	} `json:"metrics"`
}

type promptfooTest struct {
	Column int            `json:"promptIdx"`
	Index  int            `json:"testIdx"`
	Case   jsontext.Value `json:"testCase"`
	Prompt struct {
		Raw string `json:"raw"`
	} `json:"prompt"`
	Response struct {
		Output jsontext.Value `json:"output"`
	} `json:"response"`
	Success       bool             `json:"success"`
	Score         float64          `json:"score"`
	Error         string           `json:"error"`
	FailureReason int              `json:"failureReason"`
	Grading       promptfooGrading `json:"gradingResult"`
}

type promptfooGrading struct {
	Named      map[string]float64 `json:"namedScores"`
	Weights    map[string]float64 `json:"namedScoreWeights"`
	Components []promptfooGrading `json:"componentResults"`
	Metadata   struct {
		Prompt string `json:"renderedGradingPrompt"`
	} `json:"metadata"`
}

func (r *resultReader) readPromptfoo(name string) (results []Result, err error) {
	data, err := r.read(name)
	if err != nil {
		return nil, err
	}
	var versioned struct {
		Results struct {
			Version jsontext.Value `json:"version"`
		} `json:"results"`
	}
	if err := decode(data, &versioned); err != nil {
		return nil, err
	}
	format := textOf(versioned.Results.Version)
	if err := checkFormat(harnessrules.Promptfoo, format); err != nil {
		return nil, err
	}
	var file promptfooFile
	if err := decode(data, &file); err != nil {
		return nil, err
	}
	columns, err := file.testsByColumn()
	if err != nil {
		return nil, err
	}
	names := file.names()
	for i, column := range file.Results.Prompts {
		samples := column.samples(columns[i])
		m := column.Metrics
		results = append(results, Result{harnessrules.Task{
			Tool: harnessrules.Promptfoo, Version: file.Metadata.Version, Format: format,
			Name: names[i], Model: column.Provider, Files: []string{name},
			Samples: m.Passed + m.Failed + m.Errors, Metrics: column.metrics(samples),
		}, eachOf(samples)})
	}
	return results, nil
}

func (f *promptfooFile) testsByColumn() ([][]promptfooTest, error) {
	columns := make([][]promptfooTest, len(f.Results.Prompts))
	for _, test := range f.Results.Results {
		if test.Column < 0 || test.Column >= len(columns) {
			return nil, fmt.Errorf("test %d belongs to a prompt that the file does not list", test.Index)
		}
		if len(f.Results.Prompts[test.Column].Metrics.Named) > maxNamedScores {
			return nil, fmt.Errorf("a prompt has more than %d named scores", maxNamedScores)
		}
		columns[test.Column] = append(columns[test.Column], test)
	}
	return columns, nil
}

// names returns the name of each column's task. The providers of one prompt share it.
func (f *promptfooFile) names() (names []string) {
	numbers := map[string]int{}
	for _, column := range f.Results.Prompts {
		numbers[column.ID] = cmp.Or(numbers[column.ID], len(numbers)+1)
	}
	for _, column := range f.Results.Prompts {
		name := cmp.Or(f.Config.Description, "tests")
		if len(numbers) > 1 {
			name += "/prompt" + strconv.Itoa(numbers[column.ID])
		}
		names = append(names, name)
	}
	return names
}

// samples makes epochs of the tests that --repeat made, each of which has an index of its own.
func (c promptfooColumn) samples(tests []promptfooTest) []harnessrules.Sample {
	slices.SortStableFunc(tests, func(a, b promptfooTest) int { return cmp.Compare(a.Index, b.Index) })
	var apart, together []harnessrules.Sample
	last := map[[2]string]harnessrules.Sample{}
	for _, test := range tests {
		s := c.sample(test)
		apart = append(apart, s)
		key := [2]string{test.Prompt.Raw, string(test.Case)}
		s.ID = cmp.Or(last[key].ID, s.ID)
		s.Epoch = last[key].Epoch + 1
		last[key] = s
		together = append(together, s)
	}
	if len(last) == len(tests) || !evenEpochs(together) {
		return apart
	}
	sortSamples(together)
	return together
}

func (c promptfooColumn) sample(test promptfooTest) harnessrules.Sample {
	s := harnessrules.Sample{
		ID: strconv.Itoa(test.Index), Input: promptText(test.Prompt.Raw),
		Output:  promptfooOutput(test.Response.Output),
		Scores:  map[string]float64{"pass": oneIf(test.Success), "score": test.Score},
		Graders: test.Grading.graders(),
	}
	if test.FailureReason == promptfooError {
		s.Error = "error: " + test.Error
	}
	for name := range c.Metrics.Named {
		weight, weighted := test.Grading.Weights[name]
		if !weighted {
			weight = 1
		}
		s.Scores["named/"+name] = test.Grading.Named[name] * weight
	}
	return s
}

func (g promptfooGrading) graders() (graders []harnessrules.Grader) {
	if g.Metadata.Prompt != "" {
		graders = append(graders, harnessrules.Grader{Input: promptText(g.Metadata.Prompt)})
	}
	for _, component := range g.Components {
		graders = append(graders, component.graders()...)
	}
	return graders
}

// promptfooOutput reads an answer, which is text, parsed JSON, a list of tool calls, or a message with both.
func promptfooOutput(output jsontext.Value) string {
	var whole struct {
		Content string         `json:"content"`
		Calls   jsontext.Value `json:"tool_calls"`
	}
	if decode(output, &whole) == nil && whole.Calls != nil {
		return whole.Content
	}
	var calls []struct {
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	}
	if decode(output, &calls) != nil || len(calls) == 0 || calls[0].Function.Name == "" {
		return textOf(output)
	}
	var all strings.Builder
	for _, call := range calls {
		all.WriteString(harnessrules.CallText(call.Function.Name, call.Function.Arguments))
	}
	return all.String()
}

func (c promptfooColumn) metrics(samples []harnessrules.Sample) []harnessrules.Metric {
	m := c.Metrics
	rate := float64(m.Passed) / float64(max(m.Passed+m.Failed+m.Errors, 1))
	metrics := []harnessrules.Metric{
		{Name: "pass_rate", Value: rate, Method: harnessrules.Mean, Of: "pass"},
		{Name: "total_score", Value: m.Score, Method: harnessrules.Sum, Of: "score"},
	}
	for _, name := range slices.Sorted(maps.Keys(m.Named)) {
		named := harnessrules.Metric{Name: "named/" + name, Value: m.Named[name], Method: harnessrules.Sum}
		named.Of = named.Name
		// The file does not tell the total of some assertions from a metric that a formula derives.
		if !addsUp(samples, named) {
			named.Method = harnessrules.Stated
		}
		metrics = append(metrics, named)
	}
	return metrics
}
