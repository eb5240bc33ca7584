package search

import (
	"maps"
	"slices"
	"strings"

	"go.etcd.io/bbolt"

	"example.com/hoplog/log/record"
)

// A batch is written once it has this many bytes of entries, or this many different words.
const batchBytes, batchWords = 16 << 20, 200_000

// A batch gathers what is new, for one transaction. So the index always holds
// exactly the hops that the states of its runs say.
type batch struct {
	entries [][]byte
	size    int
	words   map[string]*[]uint64 // the places in entries
	runs    map[record.RunID]runState
}

func newBatch() *batch {
	return &batch{words: map[string]*[]uint64{}, runs: map[record.RunID]runState{}}
}

func (b *batch) add(e *entry) {
	place := uint64(len(b.entries))
	encoded := e.encode()
	b.entries = append(b.entries, encoded)
	b.size += len(encoded)
	for word := range keys(e.searched()) {
		places := b.words[word]
		if places == nil {
			b.words[strings.Clone(word)] = &[]uint64{place}
		} else if (*places)[len(*places)-1] != place {
			*places = append(*places, place)
		}
	}
}

func (b *batch) full() bool { return b.size >= batchBytes || len(b.words) >= batchWords }

// write puts keys in their order, since bbolt splits a page only when the transaction ends.
func (b *batch) write(tx *bbolt.Tx) error {
	hops, words := tx.Bucket(hopsBucket), tx.Bucket(wordsBucket)
	hops.FillPercent = 1
	words.FillPercent = 0.8
	first := hops.Sequence() + 1
	for place, encoded := range b.entries {
		if err := hops.Put(numberKey(nil, first+uint64(place)), encoded); err != nil {
			return err
		}
	}
	for _, word := range slices.Sorted(maps.Keys(b.words)) {
		numbers := *b.words[word]
		for i := range numbers {
			numbers[i] += first
		}
		if err := putChunks(words, wordPrefix(word), numbers); err != nil {
			return err
		}
	}
	byID := func(a, b record.RunID) int { return slices.Compare(a[:], b[:]) }
	for _, id := range slices.SortedFunc(maps.Keys(b.runs), byID) {
		if err := writeRun(tx, id, b.runs[id]); err != nil {
			return err
		}
	}
	return hops.SetSequence(hops.Sequence() + uint64(len(b.entries)))
}
