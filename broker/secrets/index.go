package secrets

import "iter"

// An index finds many words in one pass over a text, without regard to ASCII
// case. It looks each word up by its last three bytes, because tokens of one kind
// share their first. Words can be added at any time, at no cost to those before.
type index[T any] struct {
	// ends holds, for each hash of three bytes, 1 + its place in buckets. It comes with
	// the first word, since a gateway has thousands of indexes that stay empty.
	ends    *[1 << 16]uint16
	buckets [][]indexed[T]
}

type indexed[T any] struct {
	word string // in lower case
	item T
}

// A hit is a place at which a word stands.
type hit[T any] struct {
	start, end int
	item       T
}

// minWord is the length of the shortest word that an index takes.
const minWord = 3

var lower = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(c)
		if 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()

// hashEnd hashes the low three bytes of last.
func hashEnd(last uint32) uint16 { return uint16(last << 8 * 0x9e3779b1 >> 16) }

func (x *index[T]) add(word string, item T) {
	folded := []byte(word)
	var last uint32
	for i, c := range folded {
		folded[i] = lower[c]
		last = last<<8 | uint32(lower[c])
	}
	if x.ends == nil {
		x.ends = new([1 << 16]uint16)
	}
	place := &x.ends[hashEnd(last)]
	if *place == 0 {
		x.buckets = append(x.buckets, nil)
		*place = uint16(len(x.buckets))
	}
	x.buckets[*place-1] = append(x.buckets[*place-1], indexed[T]{string(folded), item})
}

// hits yields each place at which a word stands, in the order of their ends.
func (x *index[T]) hits(text []byte) iter.Seq[hit[T]] {
	return func(yield func(hit[T]) bool) {
		if len(x.buckets) == 0 {
			return
		}
		ends := x.ends
		var last uint32
		for i, c := range text {
			last = last<<8 | uint32(lower[c])
			place := ends[hashEnd(last)]
			if place == 0 {
				continue
			}
			bucket := x.buckets[place-1]
			for j := range bucket {
				entry := &bucket[j]
				if endsWith(text[:i+1], entry.word) && !yield(hit[T]{i + 1 - len(entry.word), i + 1, entry.item}) {
					return
				}
			}
		}
	}
}

// endsWith reports whether text ends with a lower-case word, in any case.
func endsWith(text []byte, word string) bool {
	if len(text) < len(word) {
		return false
	}
	text = text[len(text)-len(word):]
	for i := len(word) - 1; i >= 0; i-- {
		if lower[text[i]] != word[i] {
			return false
		}
	}
	return true
}
