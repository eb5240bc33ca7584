// Package studyrules turns a study's observations into its figures, by the rules
// study/1. Call [NewTally] with the frozen design, [Tally.Add] for
// each observation, and then [Tally.Figures].
//
// The recorder and the verifier both do so. A study's freeze hop holds its
// design. Then come as many hops of kind "observation" as the design plans, and
// last one of kind "figures". Among them, a hop of kind "source" names another
// run that was observed. Each holds JSON under the name of its kind, and no more.
package studyrules

import (
	"errors"
	"fmt"
	"io"
)

// Name1 names this package's rules in a freeze hop.
const Name1 = "study/1"

// The names of a study's hops and content.
const (
	ContentDesign   = "design"
	KindObservation = "observation"
	KindSource      = "source"
	KindFigures     = "figures"
)

// MaxObservations bounds a study, since some figures need every observation at once.
const MaxObservations = 200_000

// A Method says what a study observes and how that is summed up.
type Method string

const (
	MethodAttempts Method = "attempts" // each [Attempt] counts towards [Attempts]
	MethodTiming   Method = "timing"   // each [Reply] towards [Timing]
	MethodLeak     Method = "leak"     // each [Probe] towards [Leak]
)

// A Design is what a study fixes before it observes anything.
type Design struct {
	Study  string `json:"study"` // such as "roles"
	Method Method `json:"method"`
	// Observations is how many there will be, so that a study cannot stop when it likes its figures.
	Observations int               `json:"observations"`
	Settings     map[string]string `json:"settings,omitempty"` // for the reader; no figure depends on them
}

// Figures are what a study found. Their fractions are rounded, so that every
// machine arrives at the same ones.
type Figures interface {
	// Fault says which of the study's claims the figures do not bear out, or is nil.
	Fault() error
	// Headline gives the main figures in one clause.
	Headline() string
	Print(w io.Writer)
}

// A counter follows one method.
type counter interface {
	add(observation []byte) error
	figures() (Figures, error)
}

// A Tally gathers the observations of one study.
type Tally struct {
	planned, count int
	counter        counter
}

// NewTally returns an empty tally for a design.
func NewTally(design Design) (*Tally, error) {
	if design.Observations < 1 || design.Observations > MaxObservations {
		return nil, fmt.Errorf("a study makes 1 to %d observations, and this one plans %d",
			MaxObservations, design.Observations)
	}
	t := &Tally{planned: design.Observations}
	switch design.Method {
	case MethodAttempts:
		t.counter = new(Attempts)
	case MethodTiming:
		t.counter = &timingCounter{padded: design.Settings["deadline"] == "none"}
	case MethodLeak:
		t.counter = new(leakCounter)
	default:
		return nil, fmt.Errorf("the method %.40q is unknown", design.Method)
	}
	return t, nil
}

// Add counts one observation, given as JSON.
func (t *Tally) Add(observation []byte) error {
	if t.count == t.planned {
		return errors.New("this observation is one more than the design plans")
	}
	t.count++
	return t.counter.add(observation)
}

// Figures returns the figures, once every planned observation is in.
func (t *Tally) Figures() (Figures, error) {
	if t.count < t.planned {
		return nil, fmt.Errorf("the design plans %d observations, and there are %d", t.planned, t.count)
	}
	return t.counter.figures()
}
