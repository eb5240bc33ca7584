package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"example.com/hoplog/log/record"
)

// The indexes file holds eight bytes for each shipped leaf: its index in the
// log plus one, so that the zeros that a power cut leaves are never an index.
// It is not synced, because the log can tell it again.
const indexSize = 8

// ErrUnshipped means that the log does not yet hold the whole run. [Resume] ships the rest.
var ErrUnshipped = errors.New("the run is not yet wholly in the log")

type indexReader struct {
	r    *bufio.Reader
	last uint64 // as stored
}

// next stops for good at the first value that does not rise.
func (r *indexReader) next() (uint64, bool) {
	b, err := r.r.Peek(indexSize)
	if err != nil || binary.BigEndian.Uint64(b) <= r.last {
		return 0, false
	}
	r.last = binary.BigEndian.Uint64(b)
	r.r.Discard(indexSize)
	return r.last - 1, true
}

// countIndexes returns how many leaves are known to be in the log, and the
// index that follows the last of them.
func countIndexes(f io.Reader) (count, next uint64) {
	r := indexReader{r: bufio.NewReader(f)}
	for _, ok := r.next(); ok; _, ok = r.next() {
		count++
	}
	return count, r.last
}

// Shipped returns how many leaves of the run in dir are known to be in the
// log, and the least size of a tree that holds them.
func Shipped(dir string) (count, size uint64) {
	f, err := os.Open(filepath.Join(dir, indexesName))
	if err != nil {
		return 0, 0
	}
	defer f.Close()
	return countIndexes(f)
}

// ReadShipped is [Read] with each hop's Index set. It ends with
// [ErrUnshipped] at the first hop that has none.
func ReadShipped(dir string, visit func(*record.Hop) error) error {
	f, err := os.Open(filepath.Join(dir, indexesName))
	if errors.Is(err, os.ErrNotExist) {
		return ErrUnshipped
	} else if err != nil {
		return err
	}
	defer f.Close()
	r := indexReader{r: bufio.NewReader(f)}
	return Read(dir, func(hop *record.Hop) (err error) {
		var ok bool
		hop.Index, ok = r.next()
		if !ok {
			return ErrUnshipped
		}
		return visit(hop)
	})
}

func (j *Journal) writeIndexes(firstSeq uint64, indexes []uint64) error {
	b := make([]byte, 0, indexSize*len(indexes))
	for _, index := range indexes {
		b = binary.BigEndian.AppendUint64(b, index+1)
	}
	_, err := j.indexes.WriteAt(b, int64(firstSeq*indexSize))
	return err
}

func (j *Journal) indexOf(seq uint64) (uint64, error) {
	var b [indexSize]byte
	_, err := j.indexes.ReadAt(b[:], int64(seq*indexSize))
	return binary.BigEndian.Uint64(b[:]) - 1, err
}
