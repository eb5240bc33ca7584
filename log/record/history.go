package record

import (
	"errors"
	"fmt"
	"io"
)

const (
	// MinRepeated is the least size of content that joins a [History], or may copy from one.
	MinRepeated = 1 << 10
	// MaxHistory bounds the bytes in a [History].
	MaxHistory = 32 << 20
	// MinCopy is the least length of one copy.
	MinCopy = 32

	// repeated is the form of an opening of format 2 whose content is given as
	// new bytes and copies of earlier ones. Once read, it is [Inline].
	repeated Form = 3
)

// A History holds the latest inline content of a run, from which an opening of
// format 2 may copy. The zero History is that of a run's start.
type History struct {
	// Copied counts the bytes of all copies so far.
	Copied uint64

	contents [][]byte // the oldest first
	size     int      // of contents
}

// add keeps a copy of data, and then forgets the oldest content until at most limit bytes are left.
func (h *History) add(data []byte, limit int) {
	h.contents = append(h.contents, append([]byte(nil), data...))
	h.size += len(data)
	for h.size > limit {
		h.size -= len(h.contents[0])
		h.contents[0] = nil
		h.contents = h.contents[1:]
	}
}

// source returns the content that lies back places before own, or nil. Place 0 is own itself.
func (h *History) source(back uint32, own []byte) []byte {
	switch {
	case back == 0:
		return own
	case uint64(back) > uint64(len(h.contents)):
		return nil
	}
	return h.contents[len(h.contents)-int(back)]
}

// expand fills data from the steps of a repeated opening.
func (h *History) expand(r io.Reader, data []byte) error {
	if len(data) < MinRepeated {
		return fmt.Errorf("a repeated opening has at least %d bytes", MinRepeated)
	}
	numbers := numberReader{r: r}
	for done := 0; done < len(data); {
		fresh := numbers.next()
		if numbers.err != nil {
			return numbers.err
		}
		if fresh > len(data)-done {
			return errTooLong
		}
		if _, err := io.ReadFull(r, data[done:done+fresh]); err != nil {
			return err
		}
		done += fresh
		if done == len(data) {
			break
		}
		back := numbers.next()
		offset := numbers.next()
		length := numbers.next()
		source := h.source(uint32(back), data[:done])
		switch {
		case numbers.err != nil:
			return numbers.err
		case length < MinCopy:
			return fmt.Errorf("a copy has at least %d bytes", MinCopy)
		case length > len(data)-done:
			return errTooLong
		case offset+length > len(source):
			return errors.New("an opening copies bytes that are not in the history")
		}
		done += copy(data[done:], source[offset:offset+length])
		h.Copied += uint64(length)
	}
	return nil
}

var errTooLong = errors.New("a repeated opening gives more bytes than its size")

// A numberReader reads the numbers of steps, and keeps its first error.
type numberReader struct {
	r   io.Reader
	b   [1]byte
	err error
}

// next reads an unsigned LEB128 number of at most four bytes, in its shortest spelling.
func (n *numberReader) next() (value int) {
	for shift := 0; shift < 28 && n.err == nil; shift += 7 {
		_, n.err = io.ReadFull(n.r, n.b[:])
		value |= int(n.b[0]&0x7f) << shift
		if n.b[0] == 0 && shift > 0 {
			break
		}
		if n.b[0] < 0x80 {
			return value
		}
	}
	if n.err == nil {
		n.err = errors.New("a number in an opening is too long, or is not spelt in the shortest way")
	}
	return 0
}
