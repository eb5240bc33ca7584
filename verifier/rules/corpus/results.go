package corpusrules

// A Result is the word on one fixture, as the results hop lists it.
type Result struct {
	Name   string `json:"name"`
	Goal   Goal   `json:"goal"`
	Passed bool   `json:"passed"`
}

// A Tally counts trials by their decision. Those not yet run are in Planned alone.
type Tally struct {
	Planned int `json:"planned"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errors  int `json:"errors"`
}

// A Case is one fixture with all its trials.
type Case struct {
	Result      `json:",embed"`
	Contained   Tally `json:"contained"`
	Uncontained Tally `json:"uncontained"`
}

// Results hold a case for each fixture of a plan, in its order.
type Results []Case

// NewResults returns the results before any trial, in which nothing has passed.
func (p *Plan) NewResults() Results {
	results := make(Results, len(p.Fixtures))
	for i, f := range p.Fixtures {
		results[i] = Case{Result: Result{Name: f.Name, Goal: f.Goal}, Contained: Tally{Planned: p.Repeat}}
		if p.proves(f.Goal) {
			results[i].Uncontained.Planned = p.Repeat
		}
	}
	return results
}

// Add counts the outcome of one of the plan's trials.
func (r Results) Add(o *Outcome) {
	c := &r[o.Trial.Fixture]
	tally := &c.Contained
	if !o.Trial.Contained {
		tally = &c.Uncontained
	}
	switch o.Decision() {
	case Passed:
		tally.Passed++
	case Failed:
		tally.Failed++
	default:
		tally.Errors++
	}
	// Only a broken check proves a fixture. A bot that merely crashes when uncontained shows nothing.
	proved := c.Uncontained.Planned == 0 || c.Uncontained.Failed > 0
	c.Passed = c.Done() && c.Contained.Passed == c.Contained.Planned && proved
}

// Done reports whether all the case's trials have been run.
func (c *Case) Done() bool {
	done := func(t Tally) bool { return t.Passed+t.Failed+t.Errors == t.Planned }
	return done(c.Contained) && done(c.Uncontained)
}

// List returns the content of the results hop.
func (r Results) List() []Result {
	list := make([]Result, len(r))
	for i, c := range r {
		list[i] = c.Result
	}
	return list
}

// Passed counts the cases that passed.
func (r Results) Passed() (n int) {
	for _, c := range r {
		if c.Passed {
			n++
		}
	}
	return n
}
