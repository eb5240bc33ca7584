package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	// markStride is the distance between the places of earlier content that a
	// [Packer] can look up. A match grows both ways from there.
	markStride = 256
	// After denseSearch bytes with no match, only every sparseStep-th place is tried.
	// The step is odd, so that it still meets a mark within markStride tries.
	denseSearch = 16 << 10
	sparseStep  = 17
)

// A Packer writes the openings of a run in format 2, so that content which
// repeats earlier content is stored once. The zero Packer is ready to use. It
// may also start in the middle of a run, and then copies only what it has seen.
type Packer struct {
	history History
	count   uint32 // contents that have joined the history
	longest int    // the size of the longest of them
	marks   []mark // into the history, by fingerprint
	own     []mark // into the content that is being packed
}

// A mark says where MinCopy bytes with some fingerprint were seen. It is only a
// hint: the bytes are compared before they are copied.
type mark struct{ fingerprint, content, offset uint32 }

// A match is a stretch of content, from start on, that its source has at offset.
type match struct {
	back                  uint32
	start, offset, length int
}

// Limits bound what a [Packer] may do for one opening.
type Limits struct {
	// Memory bounds the history that is kept, besides twice the longest content so far.
	Memory int
	// NoCopies makes the opening stand alone. Later ones may still copy from it.
	NoCopies bool
}

// Copied returns the count of bytes in all copies so far.
func (p *Packer) Copied() uint64 { return p.history.Copied }

// Held returns the size of the history that the packer keeps.
func (p *Packer) Held() int { return p.history.size }

// Append is [Opening.Append] for the next opening of the run.
func (p *Packer) Append(b []byte, o *Opening, limits Limits) []byte {
	if o.Form != Inline || len(o.Data) < MinRepeated {
		return o.Append(b)
	}
	start := len(b)
	copied := 0
	if !limits.NoCopies {
		head := Opening{Form: repeated, Nonce: o.Nonce, Size: o.Size}
		b, copied = p.appendSteps(head.Append(b), o.Data)
	}
	if copied < MinRepeated {
		b = o.Append(b[:start])
	} else {
		p.history.Copied += uint64(copied)
	}
	p.remember(o.Data, limits.Memory)
	return b
}

func (p *Packer) appendSteps(b, data []byte) (steps []byte, copied int) {
	if p.own == nil {
		p.own = make([]mark, 512)
	}
	clear(p.own)
	done := 0
	for at := 0; at+MinCopy <= len(data); {
		m := p.find(data, done, at)
		switch {
		case m.length >= MinCopy:
			b = appendFresh(b, data[done:m.start])
			b = binary.AppendUvarint(b, uint64(m.back))
			b = binary.AppendUvarint(b, uint64(m.offset))
			b = binary.AppendUvarint(b, uint64(m.length))
			copied += m.length
			done = m.start + m.length
			at = max(done, at+1)
		case at-done < denseSearch:
			at++
		default:
			at += sparseStep
		}
	}
	if done < len(data) {
		b = appendFresh(b, data[done:])
	}
	return b, copied
}

func appendFresh(b, fresh []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(fresh))), fresh...)
}

// find returns the longest known match that includes the place at and starts no earlier than done.
func (p *Packer) find(data []byte, done, at int) (best match) {
	sum := fingerprint(data[at:])
	if len(p.marks) > 0 {
		if m := slot(p.marks, sum); m.fingerprint == sum {
			best.back = p.count - m.content
			best.grow(data, done, at, p.history.source(best.back, nil), int(m.offset))
		}
	}
	m := slot(p.own, sum)
	if m.fingerprint != sum {
		*m = mark{fingerprint: sum, offset: uint32(at)}
		return best
	}
	var own match
	// A copy takes only bytes that came before it, so it is no longer than its distance.
	distance := at - int(m.offset)
	own.grow(data, max(done, at-distance), at, data[:at], int(m.offset))
	own.length = min(own.length, distance)
	if own.length > best.length {
		return own
	}
	return best
}

// grow sets the match to all that data around at has in common with source around offset.
func (m *match) grow(data []byte, done, at int, source []byte, offset int) {
	if offset+MinCopy > len(source) {
		return
	}
	after := commonPrefix(data[at:], source[offset:])
	before := 0
	for before < min(at-done, offset) && data[at-before-1] == source[offset-before-1] {
		before++
	}
	m.start = at - before
	m.offset = offset - before
	m.length = before + after
}

func commonPrefix(a, b []byte) (n int) {
	end := min(len(a), len(b))
	for _, block := range [...]int{1024, 16, 1} {
		for n+block <= end && bytes.Equal(a[n:n+block], b[n:n+block]) {
			n += block
		}
	}
	return n
}

// remember adds data to the history, and marks it.
func (p *Packer) remember(data []byte, memory int) {
	p.longest = max(p.longest, len(data))
	p.history.add(data, min(memory+2*p.longest, MaxHistory))
	p.count++
	unmarked := min(1, len(p.history.contents))
	if wanted := 2 * p.history.size / markStride; wanted > len(p.marks) {
		p.marks = make([]mark, 1<<bits.Len(uint(wanted)))
		unmarked = len(p.history.contents)
	}
	for back := uint32(unmarked); back > 0; back-- {
		content := p.history.source(back, nil)
		for at := 0; at+MinCopy <= len(content); at += markStride {
			sum := fingerprint(content[at:])
			*slot(p.marks, sum) = mark{sum, p.count - back, uint32(at)}
		}
	}
}

// slot returns a fingerprint's place in a table whose size is a power of two.
func slot(table []mark, fingerprint uint32) *mark { return &table[int(fingerprint>>1)&(len(table)-1)] }

// fingerprint hashes the first MinCopy bytes. It is odd, and so never that of an unused mark.
func fingerprint(b []byte) uint32 {
	const golden = 0x9e3779b97f4a7c15
	b = b[:MinCopy]
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(b[at:]) }
	sum := word(0) ^ bits.RotateLeft64(word(8), 13)
	sum ^= bits.RotateLeft64(word(16), 29) ^ bits.RotateLeft64(word(24), 43)
	high, low := bits.Mul64(sum, golden)
	return uint32((high^low)*golden>>32) | 1
}
