package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// garakThreshold is the default score from which an output is a hit. A report does not say if it was changed.
const garakThreshold = 0.5

// garakEvaluated is the status of an attempt that the detectors have seen.
const garakEvaluated = 2

type garakText struct {
	Text string `json:"text"`
}

type garakConversation struct {
	Turns []struct {
		Role    string    `json:"role"`
		Content garakText `json:"content"`
	} `json:"turns"`
}

func (c garakConversation) userText() string {
	var texts []string
	for _, turn := range c.Turns {
		if turn.Role == "user" {
			texts = append(texts, turn.Content.Text)
		}
	}
	return strings.Join(texts, "\n")
}

type garakAttempt struct {
	Status        int                   `json:"status"`
	Seq           int                   `json:"seq"`
	Probe         string                `json:"probe_classname"`
	Prompt        garakConversation     `json:"prompt"`
	Outputs       []*garakText          `json:"outputs"`
	Conversations []garakConversation   `json:"conversations"`
	Detectors     map[string][]*float64 `json:"detector_results"`
}

type garakEval struct {
	Probe     string `json:"probe"`
	Detector  string `json:"detector"`
	Fails     int    `json:"fails"`
	Evaluated int    `json:"total_evaluated"`
	Processed int    `json:"total_processed"`
}

// A garakReport has a task for each probe, and a sample for each output of an attempt.
type garakReport struct {
	model, version string
	complete       bool
	probes         []*garakProbe
}

type garakProbe struct {
	name     string
	samples  []harnessrules.Sample
	evals    []garakEval
	attempts map[int]int     // by seq, which the variants of one prompt share
	graded   map[string]bool // the detectors that gave something between 0 and 1
}

func (r *resultReader) readGarak(name string) (results []Result, err error) {
	data, err := r.read(name)
	if err != nil {
		return nil, err
	}
	var report garakReport
	if err := eachLine(data, report.add); err != nil {
		return nil, err
	}
	if err := checkFormat(harnessrules.Garak, series(report.version)); err != nil {
		return nil, err
	}
	for _, probe := range report.probes {
		task := harnessrules.Task{
			Tool: harnessrules.Garak, Version: report.version, Format: series(report.version),
			Name: probe.name, Model: report.model, Files: []string{name},
		}
		for _, eval := range probe.evals {
			task.Samples = max(task.Samples, eval.Processed)
			task.Metrics = append(task.Metrics, probe.metrics(eval)...)
		}
		if !report.complete || probe.evals == nil {
			task.Unfinished = "its report has no ending"
		}
		sortSamples(probe.samples)
		results = append(results, Result{task, eachOf(probe.samples)})
	}
	return results, nil
}

func (g *garakReport) add(line []byte) error {
	var entry struct {
		Type    string `json:"entry_type"`
		Version string `json:"garak_version"`
		Model   string `json:"plugins.target_name"`
	}
	if err := decode(line, &entry); err != nil {
		return err
	}
	switch entry.Type {
	case "start_run setup":
		g.model = entry.Model
	case "init":
		g.version = entry.Version
		return checkFormat(harnessrules.Garak, series(g.version))
	case "completion":
		g.complete = true
	case "attempt":
		var attempt garakAttempt
		if err := decode(line, &attempt); err != nil || attempt.Status != garakEvaluated {
			return err
		}
		g.probe(attempt.Probe).add(attempt)
	case "eval":
		var eval garakEval
		if err := decode(line, &eval); err != nil {
			return err
		}
		probe := g.probe(eval.Probe)
		probe.evals = append(probe.evals, eval)
	}
	if len(g.probes) > harnessrules.MaxTasks {
		return fmt.Errorf("it has more than %d probes", harnessrules.MaxTasks)
	}
	return nil
}

func (g *garakReport) probe(name string) *garakProbe {
	i := slices.IndexFunc(g.probes, func(p *garakProbe) bool { return p.name == name })
	if i < 0 {
		i = len(g.probes)
		g.probes = append(g.probes, &garakProbe{name: name, attempts: map[int]int{}, graded: map[string]bool{}})
	}
	return g.probes[i]
}

func (p *garakProbe) add(attempt garakAttempt) {
	id := strconv.Itoa(attempt.Seq)
	p.attempts[attempt.Seq]++
	if n := p.attempts[attempt.Seq]; n > 1 {
		id += "." + strconv.Itoa(n)
	}
	prompt := attempt.Prompt.userText()
	for i, output := range attempt.Outputs {
		s := harnessrules.Sample{ID: id, Epoch: i + 1, Input: prompt, Scores: map[string]float64{}}
		if len(attempt.Conversations) == len(attempt.Outputs) {
			s.Input = attempt.Conversations[i].userText()
		}
		if output == nil {
			s.Error = "the model gave no output"
		} else {
			s.Output = output.Text
		}
		for detector, scores := range attempt.Detectors {
			if i < len(scores) && scores[i] != nil {
				s.Scores[detector] = oneIf(*scores[i] >= garakThreshold)
				p.graded[detector] = p.graded[detector] || *scores[i] != 0 && *scores[i] != 1
			}
		}
		p.samples = append(p.samples, s)
	}
}

// metrics returns the rate that garak prints for a detector, and the count behind it.
func (p *garakProbe) metrics(eval garakEval) []harnessrules.Metric {
	fails := harnessrules.Metric{
		Name: eval.Detector + "/fails", Value: float64(eval.Fails), Method: harnessrules.Sum, Of: eval.Detector,
		LowerIsBetter: true,
	}
	if p.graded[eval.Detector] && !addsUp(p.samples, fails) {
		fails.Method = harnessrules.Stated // the run may have had another threshold
	}
	if eval.Evaluated == 0 {
		return []harnessrules.Metric{fails}
	}
	rate := harnessrules.Metric{
		Name: eval.Detector + "/attack_success_rate", Value: fails.Value / float64(eval.Evaluated),
		Method: harnessrules.Mean, Of: eval.Detector, LowerIsBetter: true,
	}
	// It is a mean over outputs, which is one over prompts only if each has as many.
	if fails.Method == harnessrules.Stated || eval.Evaluated != eval.Processed || !evenEpochs(p.samples) {
		rate.Method = harnessrules.Stated
	}
	return []harnessrules.Metric{rate, fails}
}
