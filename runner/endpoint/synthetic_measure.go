package endpoint

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"example.com/hoplog/runner/endpoint/internal/forest"
	"example.com/hoplog/runner/report"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// HeldOut is the office that the published figures come from. Only seed 0 was
// looked at while the default rules and the forest's threshold were chosen.
var HeldOut = SyntheticOptions{Seed: 1, Users: 1000, Days: 10, Attacks: 40, Oddities: 30}

// Figures say how each method did on one synthetic office.
type Figures struct {
	Synthetic bool   `json:"synthetic"` // always true
	Seed      uint64 `json:"seed"`
	Events    int    `json:"events"`
	// Recall counts the attacks with at least one of their events flagged.
	Recall Methods `json:"recall"`
	// FalseAlarms counts the user-days without an attack that have a flagged event.
	FalseAlarms Methods `json:"false_alarms"`
	Kinds       []Kind  `json:"kinds"`
}

// Methods holds one rate for each way of flagging. Both flags what either does.
type Methods struct {
	Rules  evalrules.Rate `json:"rules"`
	Forest evalrules.Rate `json:"forest"`
	Both   evalrules.Rate `json:"both"`
}

// A Kind is the recall of one kind of attack.
type Kind struct {
	Attack string `json:"attack"`
	// Covered says that the default rules were written for it.
	Covered bool    `json:"covered"`
	Recall  Methods `json:"recall"`
}

func (m *Methods) add(byRules, byForest bool) {
	for rate, flagged := range map[*evalrules.Rate]bool{&m.Rules: byRules, &m.Forest: byForest, &m.Both: byRules || byForest} {
		if flagged {
			rate.K++
		}
		*rate = evalrules.NewRate(rate.K, rate.N+1)
	}
}

// Measure reviews a synthetic office as one file. Neither method sees which events are attacks.
func Measure(set *endpointrules.Set, o SyntheticOptions) (*Figures, error) {
	engine, err := endpointrules.NewEngine(set)
	if err != nil {
		return nil, err
	}
	days := Generate(o)
	events := Events(days)
	for i, e := range events {
		if err := engine.Add(endpointrules.Sighting{Hop: uint64(i), Event: e}); err != nil {
			return nil, err
		}
	}
	byRules, byForest := flagged{}, flagged{}
	for _, alert := range engine.Alerts() {
		for _, s := range alert.Events {
			byRules[s.Event] = true
		}
	}
	for _, odd := range forest.Flag(events, o.Seed) {
		byForest[events[odd.Index]] = true
	}

	f := &Figures{Synthetic: true, Seed: o.Seed, Events: len(events)}
	for _, attack := range attacks {
		f.Kinds = append(f.Kinds, Kind{Attack: attack.name, Covered: attack.covered})
	}
	for _, day := range days {
		if day.Attack == "" {
			f.FalseAlarms.add(byRules.any(day.Events), byForest.any(day.Events))
			continue
		}
		kind := &f.Kinds[slices.IndexFunc(f.Kinds, func(k Kind) bool { return k.Attack == day.Attack })]
		for _, m := range []*Methods{&f.Recall, &kind.Recall} {
			m.add(byRules.any(day.Events[day.Start:]), byForest.any(day.Events[day.Start:]))
		}
	}
	return f, nil
}

type flagged map[*endpointrules.Event]bool

func (f flagged) any(events []*endpointrules.Event) bool {
	return slices.ContainsFunc(events, func(e *endpointrules.Event) bool { return f[e] })
}

// Print writes the figures as a table.
func (f *Figures) Print(w io.Writer) {
	fmt.Fprintf(w, "Synthetic events: %d, from seed %d. They say nothing certain about real ones.\n\n", f.Events, f.Seed)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, m Methods) {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", name, m.Both.N, report.FormatRate(m.Rules), report.FormatRate(m.Forest), report.FormatRate(m.Both))
	}
	fmt.Fprintln(table, "with 95% intervals\tof\trules\tforest\tboth")
	row("false alarms, of user-days without an attack", f.FalseAlarms)
	row("recall, of attacks", f.Recall)
	for _, kind := range f.Kinds {
		if kind.Covered {
			row("  "+kind.Attack, kind.Recall)
		} else {
			row("  "+kind.Attack+" *", kind.Recall)
		}
	}
	table.Flush()
	fmt.Fprintln(w, "\n* No default rule was written for it.")
}
