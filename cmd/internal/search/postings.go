package search

import (
	"bytes"
	"encoding/binary"
	"slices"

	"go.etcd.io/bbolt"
)

// chunkSize bounds the numbers under one key, and so what one step of a search decodes.
const chunkSize = 512

// postings walks down the numbers of the entries that hold one word. They are stored in
// rising chunks. A chunk's key is the word, a zero byte and its first number, and its
// value is the differences from each number to the next, as varints.
type postings struct {
	cursor *bbolt.Cursor
	prefix []byte
	chunk  []uint64
}

func wordPrefix(word string) []byte { return append([]byte(word), 0) }

func newPostings(tx *bbolt.Tx, word string) *postings {
	return &postings{cursor: tx.Bucket(wordsBucket).Cursor(), prefix: wordPrefix(word)}
}

// atMost returns the greatest number that is not above limit, or 0. The limit must never rise.
func (p *postings) atMost(limit uint64) uint64 {
	if len(p.chunk) == 0 || limit < p.chunk[0] {
		var key, value []byte
		if next, _ := p.cursor.Seek(numberKey(p.prefix, limit+1)); next == nil {
			key, value = p.cursor.Last()
		} else {
			key, value = p.cursor.Prev()
		}
		if !bytes.HasPrefix(key, p.prefix) {
			return 0
		}
		_, p.chunk = decodeChunk(p.chunk[:0], key, value)
	}
	after, _ := slices.BinarySearch(p.chunk, limit+1)
	return p.chunk[after-1]
}

// inAll returns the greatest number that is in every list and not above limit, or 0.
func inAll(lists []*postings, limit uint64) uint64 {
	for i, agreed := 0, 0; agreed < len(lists) && limit > 0; i++ {
		number := lists[i%len(lists)].atMost(limit)
		if number < limit {
			limit = number
			agreed = 0
		}
		agreed++
	}
	return limit
}

// decodeChunk returns a chunk's prefix, and appends its numbers.
func decodeChunk(numbers []uint64, key, value []byte) ([]byte, []uint64) {
	prefix, first := key[:len(key)-8], key[len(key)-8:]
	number := binary.BigEndian.Uint64(first)
	for {
		numbers = append(numbers, number)
		step, size := binary.Uvarint(value)
		if size <= 0 {
			return prefix, numbers
		}
		number += step
		value = value[size:]
	}
}

// putChunks stores rising numbers, which are above all that the word has so far.
func putChunks(words *bbolt.Bucket, prefix []byte, numbers []uint64) error {
	for chunk := range slices.Chunk(numbers, chunkSize) {
		var value []byte
		for i := 1; i < len(chunk); i++ {
			value = binary.AppendUvarint(value, chunk[i]-chunk[i-1])
		}
		if err := words.Put(numberKey(prefix, chunk[0]), value); err != nil {
			return err
		}
	}
	return nil
}
