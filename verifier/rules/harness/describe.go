package harnessrules

import (
	"fmt"
	"strconv"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// Describe says what a hop of a harness's run is.
func Describe(hop *record.Hop, version replay.Version) replay.Description {
	var d replay.Description
	switch hop.Body.Kind {
	case KindTask:
		if task, ok := replay.Peek[Task](hop, KindTask); ok {
			d.Summary = task.Tool + " reports " + task.Name
			d.Detail = headline(task.Scores())
		}
	case KindSamples:
		if samples, ok := replay.Peek[[]struct{}](hop, KindSamples); ok {
			d.Summary = text.Count(len(samples), "sample")
		}
	case KindClosing:
		closing, _ := replay.Peek[Closing](hop, KindClosing)
		d.Summary = "the end of the scores"
		if len(closing.Unread) > 0 {
			d.Detail = "(" + text.Count(len(closing.Unread), "file") + " unread)"
		}
	default:
		d = agentrules.Describe(hop, version)
	}
	return d
}

// Name returns TASK/METRIC, cut to a length for messages.
func (s Score) Name() string { return fmt.Sprintf("%.80s/%.80s", s.Task, s.Metric) }

// Name returns the sample's ID, quoted, and its epoch if it has one.
func (s Sample) Name() string {
	if s.Epoch == 0 {
		return fmt.Sprintf("%.60q", s.ID)
	}
	return fmt.Sprintf("%.60q (epoch %d)", s.ID, s.Epoch)
}

// Number writes a score for people: a count in full, and anything else to four digits.
func Number(value float64) string {
	if value == float64(int64(value)) {
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}
