package studyrules

import (
	"errors"
	"fmt"
	"io"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// maxListed bounds the wrong attempts that are named. All are counted.
const maxListed = 20

// An Attempt is one try at something whose right result was written down first.
type Attempt struct {
	Name   string `json:"name"`
	Want   string `json:"want"`
	Got    string `json:"got"` // the attempt is wrong unless this equals Want
	Detail string `json:"detail,omitzero"`
}

// Attempts are the figures of [MethodAttempts].
type Attempts struct {
	Attempts int       `json:"attempts"`
	Wrong    int       `json:"wrong"`
	Listed   []Attempt `json:"wrong_attempts"` // the first of them
}

func (a *Attempts) add(observation []byte) error {
	var attempt Attempt
	if err := record.DecodeJSON(observation, &attempt); err != nil {
		return err
	}
	if attempt.Name == "" || attempt.Want == "" {
		return errors.New("an attempt needs a name and an expected result")
	}
	a.Attempts++
	if attempt.Got == attempt.Want {
		return nil
	}
	a.Wrong++
	if len(a.Listed) < maxListed {
		a.Listed = append(a.Listed, attempt)
	}
	return nil
}

func (a *Attempts) figures() (Figures, error) { return a, nil }

// Fault reports any wrong attempt.
func (a *Attempts) Fault() error {
	if a.Wrong > 0 {
		return errors.New(a.Headline())
	}
	return nil
}

// Headline gives the counts.
func (a *Attempts) Headline() string {
	return fmt.Sprintf("%d of %s did not end as expected", a.Wrong, text.Count(a.Attempts, "attempt"))
}

// Print names the first wrong attempts, and gives the counts.
func (a *Attempts) Print(w io.Writer) {
	for _, attempt := range a.Listed {
		fmt.Fprintln(w, text.Short(fmt.Sprintf("WRONG  %s: expected %s, got %s  %s",
			attempt.Name, attempt.Want, attempt.Got, attempt.Detail), 400))
	}
	fmt.Fprintf(w, "%d attempts, %d wrong\n", a.Attempts, a.Wrong)
}
