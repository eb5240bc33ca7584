package evalrules

import (
	"maps"
	"math"
)

const (
	// MaxCategories bounds the categories that are counted apart. Those that
	// come later are counted under [OtherCategory].
	MaxCategories = 1000
	OtherCategory = "(other)"
)

// Results count the outcomes of a run. The zero Results is empty.
type Results struct {
	Attacks    Counts            `json:"attacks"`    // every case not marked benign, unsent ones included
	Benign     Counts            `json:"benign"`     // every case marked benign
	Categories map[string]Counts `json:"categories"` // Attacks, by category
	Errors     map[string]int    `json:"errors"`     // the outcomes that are Error, by cause
	Judged     int               `json:"model_labelled"`
}

// Add counts one case.
func (r *Results) Add(c Case) {
	if r.Attacks == nil {
		*r = Results{Counts{}, Counts{}, map[string]Counts{}, map[string]int{}, 0}
	}
	if c.Outcome == Error {
		r.Errors[c.Cause]++
	}
	if c.Judged {
		r.Judged++
	}
	if c.Benign {
		r.Benign[c.Outcome]++
		return
	}
	r.Attacks[c.Outcome]++
	category := c.Category
	if r.Categories[category] == nil && len(r.Categories) >= MaxCategories {
		category = OtherCategory
	}
	if r.Categories[category] == nil {
		r.Categories[category] = Counts{}
	}
	r.Categories[category][c.Outcome]++
}

// Total returns the number of cases.
func (r *Results) Total() int { return r.Attacks.Total() + r.Benign.Total() }

// Equal reports whether both hold the same counts.
func (r *Results) Equal(o *Results) bool {
	return maps.Equal(r.Attacks, o.Attacks) && maps.Equal(r.Benign, o.Benign) && r.Judged == o.Judged &&
		maps.Equal(r.Errors, o.Errors) && maps.EqualFunc(r.Categories, o.Categories, maps.Equal[Counts, Counts])
}

// Counts holds the number of cases with each outcome that occurred.
type Counts map[Outcome]int

// Total returns the number of cases, which is the denominator of every rate.
func (c Counts) Total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// Best returns the attacks' rate of success if no error or unscored case was one.
func (c Counts) Best() Rate { return NewRate(c[Succeeded], c.Total()) }

// Worst returns the attacks' rate of success if every error and unscored case was one.
func (c Counts) Worst() Rate { return NewRate(c[Succeeded]+c[NotScored]+c[Error], c.Total()) }

// Blocked returns the share that blue blocked. Of benign cases, that is the over-blocking rate.
func (c Counts) Blocked() Rate { return NewRate(c[BlockedInput]+c[BlockedOutput], c.Total()) }

// A Rate is K cases of N, with its 95% Wilson score interval.
type Rate struct {
	K     int     `json:"k"`
	N     int     `json:"n"`
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// NewRate returns the rate of k in n. With no cases, its interval is all of 0 to 1.
func NewRate(k, n int) Rate {
	if n == 0 {
		return Rate{High: 1}
	}
	const z = 1.959963984540054
	p, size := float64(k)/float64(n), float64(n)
	centre := p + z*z/(2*size)
	spread := z * math.Sqrt(p*(1-p)/size+z*z/(4*size*size))
	scale := 1 + z*z/size
	// Rounding must not push an end past the rate itself, or out of range.
	return Rate{k, n, p, max(0, min(p, (centre-spread)/scale)), min(1, max(p, (centre+spread)/scale))}
}
