package harnessrules

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"

	"example.com/hoplog/log/record"
)

// tolerance is how far a metric may be from its recomputed value, relative to its size or to 1.
const tolerance = 1e-6

// spread matches the metrics that say how uncertain another is. They are no result by themselves.
var spread = regexp.MustCompile(`(^|[/_])(stderr|std|var)$`)

// IsSpread reports whether the score only says how uncertain another is.
func (s Score) IsSpread() bool { return !s.Recomputed && spread.MatchString(s.Metric) }

// A tally adds up the samples of one task. The epochs of an ID must come together, and in order.
type tally struct {
	samples int
	ids     map[record.Hash]bool
	last    Sample
	scores  map[string]*total // only those that a metric is of
}

type total struct {
	sum     float64
	samples int
	// means adds up the mean of each finished ID, and epochSum the scores of the last.
	means, epochSum float64
	ids, epochs     int
}

func newTally(task *Task) *tally {
	t := &tally{ids: map[record.Hash]bool{}, scores: map[string]*total{}}
	for _, m := range task.Metrics {
		t.scores[m.Of] = new(total)
	}
	return t
}

func (t *tally) add(s Sample) error {
	id := record.Hash(sha256.Sum256([]byte(s.ID)))
	if t.samples == 0 || s.ID != t.last.ID {
		if t.ids[id] {
			return fmt.Errorf("the sample %.60q is listed twice, or apart from its other epochs", s.ID)
		}
		t.endID()
	} else if s.Epoch <= t.last.Epoch {
		return fmt.Errorf("the sample %.60q is listed twice, or its epochs are out of order", s.ID)
	}
	t.ids[id] = true
	t.last = s
	t.samples++
	for name, value := range s.Scores {
		if total := t.scores[name]; total != nil {
			total.sum += value
			total.samples++
			total.epochSum += value
			total.epochs++
		}
	}
	return nil
}

func (t *tally) endID() {
	for _, total := range t.scores {
		if total.epochs > 0 {
			total.means += total.epochSum / float64(total.epochs)
			total.ids++
			total.epochSum = 0
			total.epochs = 0
		}
	}
}

// recompute returns a mean or a sum, and how many samples have no part in it. The mean of nothing is zero.
func (t *tally) recompute(m Metric) (value float64, unscored int) {
	t.endID()
	total := t.scores[m.Of]
	if m.Method == Sum {
		return total.sum, t.samples - total.samples
	}
	return total.means / float64(max(total.ids, 1)), t.samples - total.samples
}

// Agree reports whether a metric is as close to its recomputed value as rounding allows.
func Agree(stated, recomputed float64) bool {
	return math.Abs(stated-recomputed) <= tolerance*max(1, math.Abs(stated))
}
