// Package forest finds the events that are unlike the others of their type, with
// an isolation forest (Liu, Ting and Zhou, 2008). Call [Flag].
//
// It learns from the very events that it scores, and knows nothing of attacks.
package forest

import (
	"math"
	"math/rand/v2"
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
	left, right *node
}

type forest struct {
	roots []*node
	usual float64 // the length of an ordinary path
}

func grow(points []point, random *rand.Rand) *forest {
	size := min(sample, len(points))
	f := &forest{usual: meanPath(size)}
	for range trees {
		chosen := make([]point, size)
		for i := range chosen {
			chosen[i] = points[random.IntN(len(points))]
		}
		f.roots = append(f.roots, split(chosen, depth, random))
	}
	return f
}

func split(points []point, depth int, random *rand.Rand) *node {
	n := &node{size: len(points)}
	if depth == 0 {
		return n
	}
	for _, n.feature = range random.Perm(maxFeatures) {
		low, high := points[0][n.feature], points[0][n.feature]
		for _, p := range points {
			low, high = min(low, p[n.feature]), max(high, p[n.feature])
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
		length += meanPath(n.size)
	}
	return math.Exp2(-length / trees / f.usual), blame
}
