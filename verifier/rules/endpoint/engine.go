package endpointrules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/verifier/rules/replay"
)

const (
	// MaxFindings bounds the findings of one review, and so its memory.
	MaxFindings = 1_000_000
	// alertFindings bounds those of one alert. The next finding starts another.
	alertFindings = 100
)

// A Sighting is an event with the number of the hop that records it.
type Sighting struct {
	Hop uint64 `json:"hop"`
	*Event
}

// A Finding is one match of one rule.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Hops     []uint64 `json:"hops"`
	Why      string   `json:"why"` // for people; never recorded
}

// An Alert gathers the findings about one user on one host that lie close in time.
type Alert struct {
	Severity Severity   `json:"severity"` // the highest of its findings'
	User     string     `json:"user"`
	Host     string     `json:"host"`
	Rules    []string   `json:"rules"` // in the order of their first findings
	Findings []Finding  `json:"findings"`
	Events   []Sighting `json:"events"` // oldest first
}

// A Claim is what a hop records of an alert. The rest follows from the events.
type Claim struct {
	Severity Severity `json:"severity"`
	User     string   `json:"user"`
	Host     string   `json:"host"`
	Rules    []string `json:"rules"`
	Events   []uint64 `json:"events"` // by hop
}

// Claim returns the alert as it is recorded.
func (a *Alert) Claim() Claim {
	c := Claim{Severity: a.Severity, User: a.User, Host: a.Host, Rules: a.Rules}
	for _, s := range a.Events {
		c.Events = append(c.Events, s.Hop)
	}
	return c
}

// EndingAt returns the findings whose last event is in a hop.
func (a *Alert) EndingAt(hop uint64) []Finding {
	return slices.DeleteFunc(slices.Clone(a.Findings), func(f Finding) bool { return f.Hops[len(f.Hops)-1] != hop })
}

// An account is a user on a host, both in lower case.
type account struct{ user, host string }

// An Engine applies a set to events, in time that grows with their number
// alone. It is not safe for concurrent use.
type Engine struct {
	version  replay.Version
	rules    []compiled
	patterns []pattern
	gap      time.Duration
	facts    facts
	chains   chains
	latest   map[account]*Alert
	alerts   []*Alert
	findings int
}

// NewEngine checks a set, and returns an engine for the newest rules that has seen no event.
func NewEngine(s *Set) (*Engine, error) { return newEngine(s, replay.V2) }

func newEngine(s *Set, version replay.Version) (*Engine, error) {
	var c compiler
	rules, err := s.compile(&c)
	if err != nil {
		return nil, err
	}
	return &Engine{
		version: version, rules: rules, patterns: c.patterns, gap: time.Duration(s.GapSeconds) * time.Second,
		facts:  facts{matched: make([]bool, len(rules))},
		chains: chains{open: map[chainKey]*partial{}}, latest: map[account]*Alert{},
	}, nil
}

// Add applies the rules to the next event, which it may keep. After an error,
// the engine's alerts are not those of the rules.
func (e *Engine) Add(s Sighting) error {
	f := &e.facts
	if err := s.Check(); err != nil {
		return err
	}
	if f.Event != nil && Compare(f.Event, s.Event) > 0 {
		return errors.New("the event is out of order")
	}
	if s.Hidden != nil && (e.version < replay.V2 || !s.hasMarker()) {
		return errors.New("the event says what its hidden values hold, and has none")
	}
	f.read(s.Event, e.version)
	for i := range e.rules {
		r := &e.rules[i]
		if len(r.steps) > 1 {
			if events := e.chains.advance(r, f, s); events != nil {
				took := s.Time.Sub(events[0].Time).Round(time.Second)
				e.find(r, fmt.Sprintf("%s, in %v", cmp.Or(r.About, "its steps followed each other"), took), events...)
			}
		} else if m := slices.IndexFunc(r.steps[0], func(m matcher) bool { return m.holds(f) }); m >= 0 && !r.excuses(f) {
			f.matched[i] = true
			why := cmp.Or(r.steps[0][m].explain(f), "it is a "+s.Type)
			if r.About != "" {
				why = r.About + " (" + why + ")"
			}
			e.find(r, why, s)
		}
	}
	if e.findings > MaxFindings {
		return fmt.Errorf("the rules matched over %d times; narrow them, or review fewer events at once", MaxFindings)
	}
	return nil
}

func (e *Engine) find(r *compiled, why string, events ...Sighting) {
	f := &e.facts
	a := e.latest[account{f.user, f.host}]
	if a == nil || f.Time.Sub(a.Events[len(a.Events)-1].Time) > e.gap || len(a.Findings) == alertFindings {
		a = &Alert{User: f.User, Host: f.Host}
		e.latest[account{f.user, f.host}] = a
		e.alerts = append(e.alerts, a)
	}
	if r.Severity.Rank() > a.Severity.Rank() {
		a.Severity = r.Severity
	}
	if !slices.Contains(a.Rules, r.Name) {
		a.Rules = append(a.Rules, r.Name)
	}
	finding := Finding{Rule: r.Name, Severity: r.Severity, Why: why}
	for _, s := range events {
		finding.Hops = append(finding.Hops, s.Hop)
		at, known := slices.BinarySearchFunc(a.Events, s, func(a, b Sighting) int { return cmp.Compare(a.Hop, b.Hop) })
		if !known {
			a.Events = slices.Insert(a.Events, at, s)
		}
	}
	a.Findings = append(a.Findings, finding)
	e.findings++
}

// Alerts returns the alerts so far: the most severe first, and then the oldest.
func (e *Engine) Alerts() []*Alert {
	alerts := append([]*Alert{}, e.alerts...)
	slices.SortStableFunc(alerts, func(a, b *Alert) int { return b.Severity.Rank() - a.Severity.Rank() })
	return alerts
}
