package harnessrules

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The bounds of a [Mark].
const (
	AtLeast = "min"
	AtMost  = "max"
)

// A Mark is a pass mark for a named metric.
type Mark struct {
	// Metric is the end of TASK/METRIC, from the start or after a slash. Every metric that it names must pass.
	Metric string  `json:"metric"`
	Bound  string  `json:"bound"`
	Value  float64 `json:"value"`
}

// ParseMarks reads lower and upper bounds, each as METRIC=VALUE.
func ParseMarks(least, most []string) (marks []Mark, err error) {
	for i, setting := range slices.Concat(least, most) {
		bound := AtLeast
		if i >= len(least) {
			bound = AtMost
		}
		mark, err := parseMark(bound, setting)
		if err != nil {
			return nil, err
		}
		marks = append(marks, mark)
	}
	return marks, nil
}

func parseMark(bound, setting string) (Mark, error) {
	at := strings.LastIndex(setting, "=")
	value, err := strconv.ParseFloat(setting[at+1:], 64)
	if at < 1 || err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return Mark{}, fmt.Errorf("--%s-score takes METRIC=NUMBER, as in accuracy=0.8, and %.60q is not that",
			bound, setting)
	}
	return Mark{Metric: setting[:at], Bound: bound, Value: value}, nil
}

func (m Mark) String() string {
	if m.Bound == AtMost {
		return fmt.Sprintf("%.80s at most %v", m.Metric, m.Value)
	}
	return fmt.Sprintf("%.80s at least %v", m.Metric, m.Value)
}

// missedBy says why some scores miss the mark, or is empty if they meet it.
func (m Mark) missedBy(scores []Score) string {
	why := "the run has no such metric"
	for _, s := range scores {
		switch {
		case !strings.HasSuffix("/"+s.Task+"/"+s.Metric, "/"+m.Metric):
		case !s.Recomputed:
			return fmt.Sprintf("%s cannot be recomputed from the samples", s.Name())
		case m.Bound == AtLeast && s.Value >= m.Value, m.Bound == AtMost && s.Value <= m.Value:
			why = ""
		default:
			return fmt.Sprintf("%s is %v", s.Name(), s.Value)
		}
	}
	return why
}
