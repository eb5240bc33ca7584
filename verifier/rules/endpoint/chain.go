package endpointrules

import (
	"maps"
	"slices"
	"time"
)

// A partial is the first steps of a chain, one event for each.
type partial struct {
	events  []Sighting
	expires time.Time
}

// A chainKey names the partials that have got as far as a step. With a file,
// it names those among them whose last event brought that file.
type chainKey struct {
	account
	rule *Rule
	step int
	file string
}

// chains keeps, for each key, only the partial that began last. Whatever would
// complete another in time completes that one too, so no event costs more than
// a few look-ups.
type chains struct {
	open  map[chainKey]*partial
	swept int // the size of open after the last sweep
}

// advance offers an event to each step of a rule, and returns the chain that it completes, if any.
func (c *chains) advance(r *compiled, f *facts, s Sighting) (complete []Sighting) {
	// From the last step down, so that one event never takes two steps of a chain.
	for step := len(r.steps) - 1; step >= 0; step-- {
		key := chainKey{account: account{f.user, f.host}, rule: r.Rule, step: step}
		before := c.before(r, key, f)
		if before == nil || r.excuses(f) {
			continue
		}
		next := &partial{append(slices.Clip(before.events), s), before.expires}
		if step == len(r.steps)-1 {
			complete = next.events
			continue
		}
		c.keep(key, next)
		key.file = f.file
		if key.file != "" {
			c.keep(key, next)
		}
	}
	if len(c.open) > 2*c.swept+1024 {
		maps.DeleteFunc(c.open, func(_ chainKey, p *partial) bool { return f.Time.After(p.expires) })
		c.swept = len(c.open)
	}
	return complete
}

// before returns the partial that an event extends by the key's step, or nil.
func (c *chains) before(r *compiled, key chainKey, f *facts) *partial {
	matchers := r.steps[key.step]
	if key.step == 0 {
		if slices.ContainsFunc(matchers, func(m matcher) bool { return m.holds(f) }) {
			return &partial{expires: f.Time.Add(r.within)}
		}
		return nil
	}
	key.step--
	last := c.live(key, f.Time)
	if last == nil {
		return nil
	}
	for _, m := range matchers {
		if !m.holds(f) {
			continue
		}
		if !m.opens {
			return last
		}
		for _, key.file = range f.opened() {
			if p := c.live(key, f.Time); p != nil && key.file != "" {
				return p
			}
		}
	}
	return nil
}

func (c *chains) live(key chainKey, now time.Time) *partial {
	if p := c.open[key]; p != nil && !now.After(p.expires) {
		return p
	}
	return nil
}

func (c *chains) keep(key chainKey, p *partial) {
	if old := c.open[key]; old == nil || !p.expires.Before(old.expires) {
		c.open[key] = p
	}
}
