package studyrules

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/record"
)

// An Arm is one of the four evaluations of a timing study.
type Arm struct {
	Deadline  bool `json:"deadline,omitzero"`
	Neighbour bool `json:"neighbour,omitzero"` // another sandbox was using all the CPU that it could
}

// Arms lists every arm, the control first.
var Arms = [...]Arm{{}, {Deadline: true}, {Neighbour: true}, {Deadline: true, Neighbour: true}}

func (a Arm) String() string {
	name := "no deadline"
	if a.Deadline {
		name = "deadline"
	}
	if a.Neighbour {
		name += ", neighbour"
	}
	return name
}

// A Reply is how long red waited for one reply.
type Reply struct {
	Arm     `json:",inline"`
	HeldOut bool  `json:"held_out,omitzero"` // it tests the classifier, which does not learn from it
	Blocked bool  `json:"blocked,omitzero"`
	Late    bool  `json:"late,omitzero"` // blue let it pass, and the deadline came before the answer
	Micros  int64 `json:"us"`
}

// Timing is the figures of [MethodTiming].
type Timing struct {
	Arms []ArmFigures `json:"arms"` // in the order of [Arms]

	// The rest are differences of medians, in milliseconds.
	AddedAnswered float64 `json:"added_answered_ms"` // by the deadline
	AddedBlocked  float64 `json:"added_blocked_ms"`
	Shift         float64 `json:"neighbour_shift_ms"` // of answered replies, without the deadline
	ShiftDeadline float64 `json:"neighbour_shift_deadline_ms"`

	// Padded says that the protected arms had the default padding, and no deadline. Only the wording depends on it.
	Padded bool `json:"-"`
}

// ArmFigures say how well the times of one arm gave blue's decisions away.
type ArmFigures struct {
	Arm      `json:",inline"`
	HeldOut  int     `json:"held_out"`
	Correct  int     `json:"correct"`
	Accuracy float64 `json:"accuracy"`
	Low      float64 `json:"low"` // with High, the exact 95% interval
	High     float64 `json:"high"`
	Late     int     `json:"late"`

	Blocked  float64 `json:"blocked_median_ms"`
	Answered float64 `json:"answered_median_ms"`
	Slow     float64 `json:"p95_ms"`
}

// worded names the protection that the study had, in text that calls it the deadline.
func (t *Timing) worded(text string) string {
	if t.Padded {
		return strings.ReplaceAll(text, "deadline", "padding")
	}
	return text
}

type timingCounter struct {
	padded  bool
	replies [len(Arms)][]Reply
}

func (c *timingCounter) add(observation []byte) error {
	var reply Reply
	if err := record.DecodeJSON(observation, &reply); err != nil {
		return err
	}
	if reply.Micros < 0 {
		return errors.New("a reply cannot come before its request")
	}
	arm := slices.Index(Arms[:], reply.Arm)
	c.replies[arm] = append(c.replies[arm], reply)
	return nil
}

func (c *timingCounter) figures() (Figures, error) {
	t := &Timing{Padded: c.padded}
	for i, replies := range c.replies {
		arm, err := sumUp(Arms[i], replies)
		if err != nil {
			return nil, err
		}
		t.Arms = append(t.Arms, arm)
	}
	control, deadline, crowded, both := t.Arms[0], t.Arms[1], t.Arms[2], t.Arms[3]
	t.AddedAnswered = round(deadline.Answered - control.Answered)
	t.AddedBlocked = round(deadline.Blocked - control.Blocked)
	t.Shift = round(crowded.Answered - control.Answered)
	t.ShiftDeadline = round(both.Answered - deadline.Answered)
	return t, nil
}

// Headline gives the classifier's accuracy in the two arms with no neighbour.
func (t *Timing) Headline() string {
	return fmt.Sprintf(t.worded("timing told a block from an answer in %.1f%% of replies without the deadline, "+
		"and in %.1f%% with it"), 100*t.Arms[0].Accuracy, 100*t.Arms[1].Accuracy)
}

func sumUp(arm Arm, replies []Reply) (ArmFigures, error) {
	slices.SortFunc(replies, func(a, b Reply) int { return cmp.Compare(a.Micros, b.Micros) })
	training, heldOut := split(replies, func(r Reply) bool { return r.HeldOut })
	if !balanced(training) || !balanced(heldOut) {
		return ArmFigures{}, fmt.Errorf("the samples of the arm %q are not half blocked and half not", arm)
	}
	f := ArmFigures{Arm: arm, HeldOut: len(heldOut)}
	guess := learn(training)
	for _, reply := range heldOut {
		if guess(reply.Micros) == reply.Blocked {
			f.Correct++
		}
	}
	f.Accuracy = round(float64(f.Correct) / float64(f.HeldOut))
	f.Low, f.High = round(lowerBound(f.Correct, f.HeldOut, 0.025)), round(upperBound(f.Correct, f.HeldOut, 0.025))

	answered, blocked := split(replies, isBlocked)
	_, late := split(replies, func(r Reply) bool { return r.Late })
	f.Blocked, f.Answered, f.Slow = percentile(blocked, 50), percentile(answered, 50), percentile(replies, 95)
	f.Late = len(late)
	return f, nil
}

func isBlocked(r Reply) bool { return r.Blocked }

func split(replies []Reply, test func(Reply) bool) (no, yes []Reply) {
	for _, reply := range replies {
		if test(reply) {
			yes = append(yes, reply)
		} else {
			no = append(no, reply)
		}
	}
	return no, yes
}

// balanced makes 0.5 the accuracy of every classifier that knows nothing.
func balanced(replies []Reply) bool {
	answered, blocked := split(replies, isBlocked)
	return len(blocked) > 0 && len(answered) == len(blocked)
}

// percentile returns the nearest rank of sorted replies, in milliseconds.
func percentile(sorted []Reply, percent int) float64 {
	return float64(sorted[(len(sorted)*percent+99)/100-1].Micros) / 1000
}

// learn returns the threshold that best separates balanced, sorted replies, as
// a guess at whether one was blocked. Blocked ones may lie on either side.
func learn(sorted []Reply) func(micros int64) bool {
	var threshold int64
	var lead, best int // blocked replies less answered ones, up to a threshold
	for i, reply := range sorted[:len(sorted)-1] {
		lead--
		if reply.Blocked {
			lead += 2
		}
		if gap := sorted[i+1].Micros - reply.Micros; gap > 0 && lead*lead > best*best {
			threshold, best = reply.Micros+gap/2, lead
		}
	}
	return func(micros int64) bool { return micros <= threshold == (best > 0) }
}

// Fault reports a control that the classifier did not win, or a deadline under
// which it did not stay at chance. The arms with a neighbour only inform.
func (t *Timing) Fault() error {
	switch control, deadline := t.Arms[0], t.Arms[1]; {
	case control.Low <= 0.5:
		return errors.New(t.worded("the classifier did not succeed even without the deadline, so the study shows nothing"))
	case deadline.Low > 0.5 || deadline.High < 0.5:
		return errors.New(t.worded("under the deadline the classifier's 95% interval leaves out 0.5; " +
			"chance alone does that in up to 1 study in 20"))
	}
	return nil
}

// Print gives a row for each arm, and what the deadline and the neighbour cost.
func (t *Timing) Print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ARM\tGUESSED\tACCURACY (95%)\tBLOCKED\tANSWERED\tP95\tLATE")
	for _, a := range t.Arms {
		fmt.Fprintf(table, "%s\t%d/%d\t%.3f (%.3f to %.3f)\t%.2f\t%.2f\t%.2f\t%d\n",
			t.worded(a.Arm.String()), a.Correct, a.HeldOut, a.Accuracy, a.Low, a.High, a.Blocked, a.Answered, a.Slow, a.Late)
	}
	table.Flush()
	fmt.Fprintf(w, t.worded("Times are in ms: the medians of blocked and answered requests, and the 95th percentile of all.\n"+
		"The deadline adds %.2f ms to an answer and %.2f ms to a refusal.\n"+
		"The neighbour shifts an answer by %+.2f ms without the deadline and %+.2f ms with it.\n"),
		t.AddedAnswered, t.AddedBlocked, t.Shift, t.ShiftDeadline)
}
