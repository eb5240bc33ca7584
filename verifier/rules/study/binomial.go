package studyrules

import "math"

// upperBound returns the exact (Clopper-Pearson) bound on a rate after k events
// in n trials: the rate at which so few would be seen with probability tail.
func upperBound(k, n int, tail float64) float64 {
	if k >= n {
		return 1
	}
	low, high := 0.0, 1.0
	for range 40 {
		if p := (low + high) / 2; atMost(k, n, p) > tail {
			low = p
		} else {
			high = p
		}
	}
	return high
}

func lowerBound(k, n int, tail float64) float64 { return 1 - upperBound(n-k, n, tail) }

// atMost returns the probability of k events or fewer in n trials. The terms
// are kept as logarithms, since the first of them underflows for a large n.
func atMost(k, n int, p float64) (sum float64) {
	term, odds := float64(n)*math.Log1p(-p), math.Log(p/(1-p))
	for i := range k + 1 {
		sum += math.Exp(term)
		term += math.Log(float64(n-i)/float64(i+1)) + odds
	}
	return sum
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }
