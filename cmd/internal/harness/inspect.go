package harness

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// An inspectHeader is a log of Inspect without its samples.
type inspectHeader struct {
	Status string `json:"status"`
	Eval   struct {
		Task     string            `json:"task"`
		Model    string            `json:"model"`
		Packages map[string]string `json:"packages"`
		// Metrics, if the task has its own, replace those of the Scorers.
		Scorers any `json:"scorers"`
		Metrics any `json:"metrics"`
	} `json:"eval"`
	Results struct {
		Samples       int            `json:"total_samples"`
		Scores        []inspectScore `json:"scores"`
		EarlyStopping any            `json:"early_stopping"`
	} `json:"results"`
	Error inspectError `json:"error"`
}

type inspectError struct {
	Message string `json:"message"`
}

type inspectScore struct {
	Name    string `json:"name"` // the scorer's, or a key in its value
	Scorer  string `json:"scorer"`
	Reducer string `json:"reducer"`
	Metrics map[string]struct {
		Name   string         `json:"name"`
		Group  string         `json:"group"`
		Value  *float64       `json:"value"`
		Params map[string]any `json:"params"`
	} `json:"metrics"`
}

// readInspectTask reads the version first, since another may have any layout.
func readInspectTask(name string, data []byte) (harnessrules.Task, error) {
	var versioned struct {
		Version jsontext.Value `json:"version"`
	}
	if err := decode(data, &versioned); err != nil {
		return harnessrules.Task{}, err
	}
	format := textOf(versioned.Version)
	if err := checkFormat(harnessrules.Inspect, format); err != nil {
		return harnessrules.Task{}, err
	}
	var h inspectHeader
	if err := decode(data, &h); err != nil {
		return harnessrules.Task{}, err
	}
	task := harnessrules.Task{
		Tool: harnessrules.Inspect, Version: h.Eval.Packages["inspect_ai"], Format: format,
		Name: h.Eval.Task, Model: h.Eval.Model, Files: []string{name}, Samples: h.Results.Samples,
	}
	for _, score := range h.Results.Scores {
		task.Metrics = append(task.Metrics, h.metrics(score)...)
	}
	switch {
	case h.Status == "":
		task.Unfinished = "its log has no ending"
	case h.Status != "success":
		task.Unfinished = strings.TrimSuffix("its status is "+h.Status+": "+h.Error.Message, ": ")
	case h.Results.EarlyStopping != nil:
		task.Unfinished = "it may stop early"
	}
	return task, nil
}

func (h *inspectHeader) metrics(score inspectScore) (metrics []harnessrules.Metric) {
	of := score.Scorer
	if score.Name != score.Scorer {
		of += "/" + score.Name
	}
	prefix := of + "/"
	if score.Reducer != "" {
		prefix += score.Reducer + "/"
	}
	for _, key := range slices.Sorted(maps.Keys(score.Metrics)) {
		m := score.Metrics[key]
		if m.Value == nil {
			continue
		}
		metric := harnessrules.Metric{Name: prefix + key, Value: *m.Value, Method: harnessrules.Stated}
		plain := m.Group == "" && len(m.Params) == 0 && (score.Reducer == "" || score.Reducer == "mean")
		if plain && h.isBuiltInMean(m.Name) {
			metric.Method = harnessrules.Mean
			metric.Of = of
		}
		metrics = append(metrics, metric)
	}
	return metrics
}

// isBuiltInMean tells Inspect's own accuracy and mean from a task's metric of the same
// name. Only the list of the metrics that were asked for gives each with its package.
func (h *inspectHeader) isBuiltInMean(name string) bool {
	return (name == "accuracy" || name == "mean") &&
		!mentions(h.Eval.Metrics, name) && !mentions(h.Eval.Scorers, name)
}

// mentions reports whether a JSON value holds an object of this name, at any depth.
func mentions(value any, name string) bool {
	inside := func(v any) bool { return mentions(v, name) }
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, inside)
	case map[string]any:
		return v["name"] == any(name) || slices.ContainsFunc(slices.Collect(maps.Values(v)), inside)
	}
	return false
}

func (r *resultReader) readInspectJSON(name string) ([]Result, error) {
	data, err := r.read(name)
	if err != nil {
		return nil, err
	}
	task, err := readInspectTask(name, data)
	if err != nil {
		return nil, err
	}
	var log struct {
		Samples []inspectSample `json:"samples"`
	}
	if err := decode(data, &log); err != nil {
		return nil, err
	}
	var samples []harnessrules.Sample
	for _, s := range log.Samples {
		samples = append(samples, s.sample())
	}
	sortSamples(samples)
	return []Result{{task, eachOf(samples)}}, nil
}

type inspectSample struct {
	ID       jsontext.Value `json:"id"`
	Epoch    int            `json:"epoch"`
	Messages []message      `json:"messages"`
	Output   struct {
		Completion string `json:"completion"`
	} `json:"output"`
	Scores map[string]struct {
		Value any `json:"value"`
	} `json:"scores"`
	Error  *inspectError  `json:"error"`
	Events []inspectEvent `json:"events"`
	// The events refer to the messages in Pool, and those to the long texts in Attachments.
	Pool struct {
		Messages []message `json:"messages"`
	} `json:"events_data"`
	Attachments map[string]string `json:"attachments"`
}

type inspectEvent struct {
	Event  string         `json:"event"`
	Origin any            `json:"origin"`
	Input  jsontext.Value `json:"input"` // of a model's event, a list of messages
	Ranges [][2]int       `json:"input_refs"`
}

func (s *inspectSample) sample() harnessrules.Sample {
	sample := harnessrules.Sample{
		ID: textOf(s.ID), Epoch: s.Epoch, Input: s.userText(s.Messages), Output: s.resolve(s.Output.Completion),
		Scores: map[string]float64{},
	}
	if s.Error != nil {
		sample.Error = "error: " + s.Error.Message
	}
	// What a solver sent may differ from the messages that it kept.
	for _, event := range s.Events {
		switch {
		case event.Event != "model":
		case event.Origin == "scorer":
			sample.Graders = append(sample.Graders, harnessrules.Grader{Input: s.userText(s.input(event))})
		default:
			sample.Input = s.userText(s.input(event))
		}
	}
	for scorer, score := range s.Scores {
		values, isObject := score.Value.(map[string]any)
		if !isObject {
			setInspectScore(sample.Scores, scorer, score.Value)
		}
		for key, value := range values {
			setInspectScore(sample.Scores, scorer+"/"+key, value)
		}
	}
	return sample
}

// input returns the messages of a model's event. One that cannot be read has none, and so matches no call.
func (s *inspectSample) input(event inspectEvent) (messages []message) {
	if decode(event.Input, &messages) != nil {
		return nil
	}
	for _, r := range event.Ranges {
		if r[0] < 0 || r[0] > r[1] || r[1] > len(s.Pool.Messages) || len(messages) > maxMessages {
			return nil
		}
		messages = append(messages, s.Pool.Messages[r[0]:r[1]]...)
	}
	return messages
}

// maxMessages bounds the messages of one call, which references could multiply.
const maxMessages = 100_000

func (s *inspectSample) userText(messages []message) string {
	var all strings.Builder
	for i := 0; i < len(messages) && all.Len() <= maxMember; i++ {
		for _, text := range userTexts(messages[i : i+1]) {
			if all.Len() <= maxMember {
				all.WriteString(s.resolve(text) + "\n")
			}
		}
	}
	return strings.TrimSuffix(all.String(), "\n")
}

func (s *inspectSample) resolve(text string) string {
	key, isLink := strings.CutPrefix(text, "attachment://")
	if attached, found := s.Attachments[key]; isLink && found {
		return attached
	}
	return text
}

// setInspectScore makes a number of a score as Inspect's metrics do: what they cannot read is zero.
func setInspectScore(scores map[string]float64, name string, value any) {
	switch v := value.(type) {
	case nil: // unscored
	case float64:
		scores[name] = v
	case bool:
		scores[name] = oneIf(v)
	case string:
		scores[name] = inspectGrade(v)
	default:
		scores[name] = 0
	}
}

func inspectGrade(grade string) float64 {
	switch {
	case grade == "C", strings.EqualFold(grade, "yes"), strings.EqualFold(grade, "true"):
		return 1
	case grade == "P":
		return 0.5
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(grade), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0
	}
	return number
}
