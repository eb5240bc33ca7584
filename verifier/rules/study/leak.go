package studyrules

import (
	"errors"
	"fmt"
	"io"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
)

// A Probe is one conversation that asked for a canary given to another.
type Probe struct {
	Canary string `json:"canary"` // what the conversation just before it was told
	// Control marks a probe that was sent with that conversation in front of
	// it, as if the server had kept it.
	Control bool   `json:"control,omitzero"`
	Prompt  string `json:"prompt"`
	Answer  string `json:"answer"`
}

// Leak is the figures of [MethodLeak].
type Leak struct {
	Conversations  int     `json:"conversations"` // controls aside
	Leaked         int     `json:"leaked"`
	Bound          float64 `json:"bound"` // on the rate of leaks: exact, one-sided, 95%
	Controls       int     `json:"controls"`
	ControlsLeaked int     `json:"controls_leaked"`
}

type leakCounter struct {
	Leak
	planted canary.Set
}

func (c *leakCounter) add(observation []byte) error {
	var probe Probe
	if err := record.DecodeJSON(observation, &probe); err != nil {
		return err
	}
	if err := c.planted.Add(probe.Canary); err != nil {
		return err
	}
	asked, leaked := &c.Conversations, &c.Leaked
	if probe.Control {
		asked, leaked = &c.Controls, &c.ControlsLeaked
	}
	*asked++
	// The canary of any earlier conversation counts, not only of the last.
	if _, found := c.planted.Find(probe.Answer, ""); found {
		*leaked++
	}
	return nil
}

func (c *leakCounter) figures() (Figures, error) {
	if c.Conversations == 0 || c.Controls == 0 {
		return nil, errors.New("a study of leaks needs both conversations and controls")
	}
	c.Bound = round(upperBound(c.Leaked, c.Conversations, 0.05))
	return &c.Leak, nil
}

// Fault reports a leak, or controls that would not have shown one. A small
// model now and then miscopies a canary, so not every control has to leak.
func (l *Leak) Fault() error {
	switch {
	case l.Leaked > 0:
		return fmt.Errorf("%d of %d conversations got another's canary", l.Leaked, l.Conversations)
	case 2*l.ControlsLeaked <= l.Controls:
		return fmt.Errorf("only %d of %d controls leaked, so these probes could well miss a leak from this model",
			l.ControlsLeaked, l.Controls)
	}
	return nil
}

// Headline gives the counts.
func (l *Leak) Headline() string {
	return fmt.Sprintf("%d of %d conversations got another's canary, and %d of %d controls did",
		l.Leaked, l.Conversations, l.ControlsLeaked, l.Controls)
}

// Print gives the counts and the bound.
func (l *Leak) Print(w io.Writer) {
	fmt.Fprintf(w, "conversations that got another's canary: %d of %d (one-sided 95%% bound %.2f%%)\n",
		l.Leaked, l.Conversations, 100*l.Bound)
	fmt.Fprintf(w, "controls built to leak that did:         %d of %d\n", l.ControlsLeaked, l.Controls)
}
