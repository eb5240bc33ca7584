package console

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"

	"example.com/hoplog/log/record"
)

// Past these limits hops are left out, and [Index.Cut] is set.
const (
	MaxHops  = 10_000_000
	MaxBytes = 8 << 30
)

// An Index keeps the hops that a verifier saw, so that any page of them can be
// read without verifying again. After [Index.Finish] it is safe for concurrent reading.
//
// A bundle is a compressed stream and cannot be entered in the middle. The
// index is a scratch file of hops, with 16 bytes of memory for each. Hops are
// known by position, which is their sequence number unless the bundle is invalid.
type Index struct {
	// Cut says that the run has more hops than the index.
	Cut bool
	// Tallies counts the hops of each kind and decision, in order of first use.
	Tallies []Tally

	path    string
	file    *os.File
	out     *bufio.Writer
	rows    []row
	size    int64
	tallyOf map[[2]string]uint16
	buf     []byte
}

// A Tally counts the hops of one kind that had one decision.
type Tally struct {
	Kind, Decision string
	Count          int
}

type row struct {
	end   int64
	ref   uint32
	tally uint16
}

// newIndex starts an index in a new file.
func newIndex(path string) (*Index, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &Index{path: path, file: f, out: bufio.NewWriterSize(f, 256<<10), tallyOf: map[[2]string]uint16{}}, nil
}

// Add adds the next hop. A failure to write is reported by [Index.Finish].
func (x *Index) Add(hop *record.Hop) {
	key := [2]string{hop.Body.Kind, hop.Body.Decision}
	tally, known := x.tallyOf[key]
	x.Cut = x.Cut || len(x.rows) == MaxHops || x.size > MaxBytes || !known && len(x.Tallies) > math.MaxUint8
	if x.Cut {
		return
	}
	if !known {
		tally = uint16(len(x.Tallies))
		x.tallyOf[key] = tally
		x.Tallies = append(x.Tallies, Tally{Kind: key[0], Decision: key[1]})
	}
	x.Tallies[tally].Count++
	b := binary.BigEndian.AppendUint32(x.buf[:0], uint32(len(hop.RawLeaf)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(hop.RawBody)))
	b = append(append(binary.BigEndian.AppendUint64(b, hop.Index), hop.RawLeaf...), hop.RawBody...)
	for i := range hop.Openings {
		b = hop.Openings[i].Append(b)
	}
	x.out.Write(b)
	x.buf = b
	x.size += int64(len(b))
	x.rows = append(x.rows, row{x.size, uint32(min(hop.Body.Ref, math.MaxUint32)), tally})
}

// Finish ends the adding.
func (x *Index) Finish() error {
	x.buf = nil
	return errors.Join(x.out.Flush(), x.file.Close())
}

// Len returns the number of hops in the index.
func (x *Index) Len() int { return len(x.rows) }

// Count returns the number of hops of a kind.
func (x *Index) Count(kind string) (n int) {
	for _, t := range x.Tallies {
		if t.Kind == kind {
			n += t.Count
		}
	}
	return n
}

// Select returns one page of the positions of hops with this kind and
// decision, and how many there are in all. An empty word chooses any.
func (x *Index) Select(kind, decision string, skip, limit int) (positions []int, total int) {
	chosen := make([]bool, len(x.Tallies))
	for i, t := range x.Tallies {
		chosen[i] = (kind == "" || t.Kind == kind) && (decision == "" || t.Decision == decision)
		if chosen[i] {
			total += t.Count
		}
	}
	at := 0
	if total == len(x.rows) {
		at, skip = skip, 0
	}
	for ; at < len(x.rows) && len(positions) < limit; at++ {
		if !chosen[x.rows[at].tally] {
			continue
		}
		skip--
		if skip < 0 {
			positions = append(positions, at)
		}
	}
	return positions, total
}

// Family returns the hop that the one at this position belongs to, or else
// that hop itself, and then up to limit hops in all that belong to it.
func (x *Index) Family(position, limit int) []int {
	if ref := int(x.rows[position].ref); ref != 0 && ref < position {
		position = ref
	}
	family := []int{position}
	for at := position + 1; position != 0 && at < len(x.rows) && len(family) < limit; at++ {
		if int(x.rows[at].ref) == position {
			family = append(family, at)
		}
	}
	return family
}

// Read visits the hops at these positions.
func (x *Index) Read(positions []int, visit func(position int, hop *record.Hop)) error {
	f, err := os.Open(x.path)
	if err != nil {
		return err
	}
	defer f.Close()
	for _, at := range positions {
		var start int64
		if at > 0 {
			start = x.rows[at-1].end
		}
		data := make([]byte, x.rows[at].end-start)
		if _, err := f.ReadAt(data, start); err != nil {
			return err
		}
		r := bytes.NewBuffer(data[16:])
		hop, err := record.ParseHop(r.Next(int(binary.BigEndian.Uint32(data))), r.Next(int(binary.BigEndian.Uint32(data[4:]))))
		if err != nil {
			return err
		}
		hop.Openings, err = record.ReadOpenings(r, len(hop.Body.Content))
		if err != nil {
			return err
		}
		hop.Index = binary.BigEndian.Uint64(data[8:])
		visit(at, &hop)
	}
	return nil
}
