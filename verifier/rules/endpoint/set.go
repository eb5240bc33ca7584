package endpointrules

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/log/text"
)

const (
	maxRules   = 200
	maxSteps   = 8
	maxValues  = 20_000
	maxSeconds = 31 * 24 * 3600
)

// A Severity says how soon an alert needs a person.
type Severity string

const (
	Low    Severity = "LOW"
	Medium Severity = "MEDIUM"
	High   Severity = "HIGH"
)

// Rank is 0 for LOW, and rises from there. It is -1 for what is no severity.
func (s Severity) Rank() int { return slices.Index([]Severity{Low, Medium, High}, s) }

// A Set is a file of rules. Its JSON is what a review freezes.
type Set struct {
	Version int `json:"version"`
	// GapSeconds is the longest pause between two findings of one alert.
	GapSeconds int64 `json:"gap_seconds"`
	// Isolate is the least severity for which an analyst is asked to isolate the account.
	Isolate Severity `json:"isolate"`
	Rules   []Rule   `json:"rules"`
}

// A Rule has either When, to match one event, or Steps, to match a chain of
// one user's events on one host. A list of conditions holds if any of them does.
type Rule struct {
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	About    string   `json:"about,omitempty"`

	When          []Condition   `json:"when,omitempty"`
	Steps         [][]Condition `json:"steps,omitempty"`
	WithinSeconds int64         `json:"within_seconds,omitzero"`
	// Unless lists the events that the rule does not see.
	Unless []Condition `json:"unless,omitempty"`
}

// A RuleError says which rule is at fault, so that a reader of the file can name its line.
type RuleError struct {
	Index int
	error
}

// A compiled rule has one step if it reads one event.
type compiled struct {
	*Rule
	steps  [][]matcher
	unless []matcher
	within time.Duration
}

// Check reports whether the set can be used. A fault in one rule is a [*RuleError].
func (s *Set) Check() error {
	_, err := s.compile(new(compiler))
	return err
}

func (s *Set) compile(c *compiler) ([]compiled, error) {
	switch {
	case s.Version != 1:
		return nil, fmt.Errorf("this hoplog reads version 1 of the rules' format, not %d", s.Version)
	case s.GapSeconds < 1 || s.GapSeconds > maxSeconds:
		return nil, errors.New("gap is from 1 second to 31 days")
	case s.Isolate.Rank() < 0:
		return nil, fmt.Errorf("isolate is LOW, MEDIUM or HIGH, not %.40q", s.Isolate)
	case len(s.Rules) == 0 || len(s.Rules) > maxRules:
		return nil, fmt.Errorf("a file has from 1 to %d rules; hoplog endpoint rules prints one to begin from", maxRules)
	case s.values() > maxValues:
		return nil, fmt.Errorf("a file has at most %d values", maxValues)
	}
	c.single = map[string]int{}
	rules := make([]compiled, len(s.Rules))
	for i := range s.Rules {
		r := &s.Rules[i]
		err := r.check()
		if slices.ContainsFunc(s.Rules[:i], func(other Rule) bool { return other.Name == r.Name }) {
			err = errors.New("an earlier rule has this name; rename one")
		}
		if err == nil {
			rules[i], err = c.rule(r)
		}
		if err != nil {
			return nil, &RuleError{i, fmt.Errorf("rule %.64q: %w", r.Name, err)}
		}
		if len(r.When) > 0 {
			c.single[r.Name] = i
		}
	}
	return rules, nil
}

func (s *Set) values() (n int) {
	for _, r := range s.Rules {
		for _, condition := range slices.Concat(r.When, r.Unless, slices.Concat(r.Steps...)) {
			for _, values := range condition {
				n += len(values)
			}
		}
	}
	return n
}

func (r *Rule) check() error {
	chain := len(r.Steps) > 0
	switch {
	case !text.IsRuleName(r.Name):
		return errors.New("it needs a name of up to 64 letters, digits, spaces, dots, - and _")
	case r.Severity.Rank() < 0:
		return fmt.Errorf("severity is LOW, MEDIUM or HIGH, not %.40q", r.Severity)
	case chain == (len(r.When) > 0):
		return errors.New("give it either when, for one event, or steps, for a chain")
	case !chain && r.WithinSeconds != 0:
		return errors.New("within goes with steps, not with when")
	case chain && (len(r.Steps) < 2 || len(r.Steps) > maxSteps):
		return fmt.Errorf("a chain has from 2 to %d steps", maxSteps)
	case chain && (r.WithinSeconds < 1 || r.WithinSeconds > maxSeconds):
		return errors.New("a chain needs within, from 1 second to 31 days, such as 30m")
	case slices.ContainsFunc(r.Steps, func(step []Condition) bool { return len(step) == 0 }):
		return errors.New("a step is empty")
	}
	return nil
}

func (c *compiler) rule(r *Rule) (compiled, error) {
	var errs []error
	list := func(conditions []Condition, mayOpen bool) (matchers []matcher) {
		for _, condition := range conditions {
			m, err := c.matcher(condition, mayOpen)
			matchers = append(matchers, m)
			if err != nil {
				errs = append(errs, err)
			}
		}
		return matchers
	}
	rule := compiled{Rule: r, unless: list(r.Unless, false), within: time.Duration(r.WithinSeconds) * time.Second}
	if len(r.When) > 0 {
		rule.steps = append(rule.steps, list(r.When, false))
	}
	for i, step := range r.Steps {
		rule.steps = append(rule.steps, list(step, i > 0))
	}
	if errs != nil {
		return rule, errs[0]
	}
	return rule, nil
}

// excuses reports whether the rule does not see an event.
func (r *compiled) excuses(f *facts) bool {
	return slices.ContainsFunc(r.unless, func(m matcher) bool { return m.holds(f) })
}
