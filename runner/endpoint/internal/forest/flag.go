package forest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

const (
	// Threshold is the score above which an event is flagged. It is the lowest
	// hundredth that flags under 5% of harmless user-days in the synthetic office of seed 0.
	Threshold = 0.77
	// MinEvents is how many events of a type it takes to say what is usual.
	MinEvents = 32
)

// An Odd event is one that the forest flags.
type Odd struct {
	Index int // among the events given
	Score float64

	event   item
	blamed  []int
	tallies []*tally
}

// Reasons names the features that set the event apart, the strongest first.
func (o Odd) Reasons() (reasons []string) {
	for _, i := range o.blamed {
		reasons = append(reasons, o.tallies[i].explain(o.event))
	}
	return reasons
}

// Flag takes events in order of time, and returns the odd ones, the highest
// score first. The same events and seed give the same answer.
func Flag(events []*endpointrules.Event, seed uint64) []Odd {
	var odd []Odd
	byType := items(events)
	for stream, kind := range endpointrules.Types {
		if alike := byType[kind]; len(alike) >= MinEvents {
			odd = append(odd, flag(alike, features[kind], rand.New(rand.NewPCG(seed, uint64(stream))))...)
		}
	}
	slices.SortFunc(odd, func(a, b Odd) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Index-b.Index) })
	return odd
}

func flag(events []item, features []feature, random *rand.Rand) (odd []Odd) {
	points, tallies := make([]point, len(events)), make([]*tally, len(features))
	for i, f := range features {
		tallies[i] = newTally(f, events)
		for j, e := range events {
			points[j][i] = tallies[i].measure(e)
		}
	}
	f, judged := grow(points, random), map[point]Odd{}
	for i, p := range points {
		o, ok := judged[p]
		if !ok {
			score, blame := f.score(p)
			// Rounded, so that processors that differ in the last bit agree.
			o = Odd{Score: math.Round(score*1000) / 1000, blamed: strongest(blame), tallies: tallies}
			judged[p] = o
		}
		if o.Score > Threshold && o.blamed != nil {
			o.Index, o.event = events[i].index, events[i]
			odd = append(odd, o)
		}
	}
	return odd
}

// strongest returns the features with a fair share of the blame. It returns none
// for a point that is odd only by being short or common.
func strongest(blame [maxFeatures]float64) (blamed []int) {
	most := slices.Max(blame[:])
	for i, share := range blame {
		if share > most/2 && share > trees*math.Ln2 {
			blamed = append(blamed, i)
		}
	}
	slices.SortStableFunc(blamed, func(a, b int) int { return cmp.Compare(blame[b], blame[a]) })
	return blamed
}
