// Package forest finds the events that are unlike the others of their type, with
// an isolation forest (Liu, Ting and Zhou, 2008). Call [Flag].
//
// It learns from the very events that it scores, and knows nothing of attacks.
package forest

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	trees  = 100
	sample = 256
	depth  = 8 // the mean depth of a tree of that many points; odd ones are cut off sooner
)

// A point is an event's features. They are small integers, so that many events share one.
type point [maxFeatures]int8

// A node sends points below cut to its left. A leaf has no children.
type node struct {
	feature     int
	cut         float64
	size        int
	high        point // of the sampled points that came here
	left, right *node
}

type forest struct {
	roots []*node
	usual float64 // the length of an ordinary path
}

func grow(points []point, random *rand.Rand) *forest {
	size := min(sample, len(points))
	f := &forest{usual: meanPath(size)}
	points = slices.Clone(points)
	for range trees {
		for i := range size {
			j := i + random.IntN(len(points)-i)
			points[i], points[j] = points[j], points[i]
		}
		f.roots = append(f.roots, split(points[:size], depth, random))
	}
	return f
}

func split(points []point, depth int, random *rand.Rand) *node {
	n := &node{size: len(points)}
	for _, p := range points {
		for i := range p {
			n.high[i] = max(n.high[i], p[i])
		}
	}
	if depth == 0 {
		return n
	}
	for _, n.feature = range random.Perm(maxFeatures) {
		low, high := n.high[n.feature], n.high[n.feature]
		for _, p := range points {
			low = min(low, p[n.feature])
		}
		if low == high {
			continue
		}
		n.cut = float64(low) + float64(random.IntN(int(high-low))) + 0.5
		below := 0
		for i, p := range points {
			if float64(p[n.feature]) < n.cut {
				points[i], points[below] = points[below], p
				below++
			}
		}
		n.left, n.right = split(points[:below], depth-1, random), split(points[below:], depth-1, random)
		break
	}
	return n
}

// meanPath is how deep a point would lie, on average, in a whole tree of n points.
func meanPath(n int) float64 {
	if n <= 2 {
		return float64(n - 1)
	}
	const euler = 0.5772156649
	return 2*(math.Log(float64(n-1))+euler) - 2*float64(n-1)/float64(n)
}

// score is near 1 for a point that few cuts set apart. blame says how much
// each feature did towards that by being high.
func (f *forest) score(p point) (score float64, blame [maxFeatures]float64) {
	var length float64
	for _, n := range f.roots {
		for ; n.left != nil; length++ {
			if float64(p[n.feature]) < n.cut {
				n = n.left
			} else {
				blame[n.feature] += math.Log(float64(n.size) / float64(n.right.size))
				n = n.right
			}
		}
		// A rare point is seldom sampled, and so lands among common ones. One more
		// cut would set it apart from them, which the paper's estimate does not see.
		rest := meanPath(n.size)
		for i := range p {
			if p[i] > n.high[i] {
				blame[i] += math.Log(float64(n.size + 1))
				rest = min(rest, 1)
			}
		}
		length += rest
	}
	return math.Exp2(-length / trees / f.usual), blame
}
