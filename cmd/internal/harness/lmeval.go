package harness

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// lmEvalMeans are the metrics that lm-eval averages unless a task says otherwise.
var lmEvalMeans = []string{"acc", "acc_norm", "acc_mutual_info", "exact_match"}

type lmEvalFile struct {
	Version string                    `json:"lm_eval_version"`
	Model   string                    `json:"model_name"`
	Results map[string]map[string]any `json:"results"` // by task, and then by METRIC,FILTER
	Configs map[string]lmEvalConfig   `json:"configs"`
	Higher  map[string]map[string]any `json:"higher_is_better"`
	Counts  map[string]struct {
		Effective int `json:"effective"`
	} `json:"n-samples"`
}

type lmEvalConfig struct {
	OutputType string `json:"output_type"`
	Metrics    []struct {
		Metric      any `json:"metric"`
		Aggregation any `json:"aggregation"`
	} `json:"metric_list"`
}

// An lmEvalLine is one document under one filter.
type lmEvalLine struct {
	ID        jsontext.Value `json:"doc_id"`
	Filter    string         `json:"filter"`
	Metrics   []string       `json:"metrics"`
	Arguments struct {
		First struct {
			Prompt jsontext.Value `json:"arg_0"`
		} `json:"gen_args_0"`
	} `json:"arguments"`
	Answers [][]jsontext.Value `json:"resps"`
	Rest    map[string]any     `json:",embed"`
}

func (r *resultReader) readLMEval(name string) (results []Result, err error) {
	var file lmEvalFile
	err = r.decode(name, &file)
	// The version is the better reason, if the file could be read as far as that.
	if unknown := checkFormat(harnessrules.LMEval, series(file.Version)); err == nil || file.Version != "" {
		err = cmp.Or(unknown, err)
	}
	if err != nil {
		return nil, err
	}
	date := lmEvalName.FindStringSubmatch(name)[1]
	for _, taskName := range slices.Sorted(maps.Keys(file.Results)) {
		config := file.Configs[taskName]
		task := harnessrules.Task{
			Tool: harnessrules.LMEval, Version: file.Version, Format: series(file.Version),
			Name: taskName, Model: file.Model, Files: []string{name},
			Samples: file.Counts[taskName].Effective,
			Metrics: config.metrics(file.Results[taskName], file.Higher[taskName]),
		}
		var samples []harnessrules.Sample
		samplesFile := path.Join(path.Dir(name), "samples_"+taskName+"_"+date+".jsonl")
		if _, logged := slices.BinarySearch(r.written, samplesFile); logged {
			task.Files = append(task.Files, samplesFile)
			samples, err = r.readLMEvalSamples(samplesFile, config)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path.Base(samplesFile), err)
			}
		}
		// A group that aggregates nothing is only a heading.
		if task.Metrics != nil || samples != nil {
			results = append(results, Result{task, eachOf(samples)})
		}
	}
	return results, nil
}

func lmEvalScoreName(metric, filter string) string {
	if filter == "none" || filter == "" {
		return metric
	}
	return filter + "/" + metric
}

func (c lmEvalConfig) metrics(results, higherIsBetter map[string]any) (metrics []harnessrules.Metric) {
	for _, key := range slices.Sorted(maps.Keys(results)) {
		name, filter, isMetric := strings.Cut(key, ",")
		value, isNumber := results[key].(float64)
		if !isMetric || !isNumber {
			continue
		}
		m := harnessrules.Metric{Name: lmEvalScoreName(name, filter), Value: value, Method: harnessrules.Stated}
		m.LowerIsBetter = higherIsBetter[name] == false
		if c.isMean(name) {
			m.Method = harnessrules.Mean
			m.Of = m.Name
		}
		metrics = append(metrics, m)
	}
	return metrics
}

func (c lmEvalConfig) isMean(name string) bool {
	for _, m := range c.Metrics {
		if m.Metric == any(name) && m.Aggregation != nil {
			return m.Aggregation == "mean"
		}
	}
	return slices.Contains(lmEvalMeans, name)
}

func (r *resultReader) readLMEvalSamples(name string, config lmEvalConfig) ([]harnessrules.Sample, error) {
	data, err := r.read(name)
	if err != nil {
		return nil, err
	}
	byID := map[string]harnessrules.Sample{}
	err = eachLine(data, func(data []byte) error {
		var line lmEvalLine
		if err := decode(data, &line); err != nil {
			return err
		}
		s := line.sample(config)
		if first, seen := byID[s.ID]; seen && (first.Input != s.Input || first.Output != s.Output) {
			return fmt.Errorf("the document %.40q has another prompt or answer than under its first filter", s.ID)
		}
		maps.Copy(s.Scores, byID[s.ID].Scores)
		byID[s.ID] = s
		return nil
	})
	samples := slices.Collect(maps.Values(byID))
	sortSamples(samples)
	return samples, err
}

func (l *lmEvalLine) sample(config lmEvalConfig) harnessrules.Sample {
	s := harnessrules.Sample{ID: textOf(l.ID), Scores: map[string]float64{}}
	// A chat is the one string in a list.
	var chat []string
	if prompt := l.Arguments.First.Prompt; decode(prompt, &chat) == nil && len(chat) == 1 {
		s.Input = promptText(chat[0])
	} else {
		s.Input = promptText(textOf(prompt))
	}
	// The other types score probabilities, and have no answer in words.
	if config.OutputType == "generate_until" && len(l.Answers) > 0 && len(l.Answers[0]) > 0 {
		s.Output = textOf(l.Answers[0][0])
	}
	for _, metric := range l.Metrics {
		switch value := l.Rest[metric].(type) {
		case float64:
			s.Scores[lmEvalScoreName(metric, l.Filter)] = value
		case bool:
			s.Scores[lmEvalScoreName(metric, l.Filter)] = oneIf(value)
		}
	}
	return s
}
