package record

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// MinBlob is the size, in bytes, that content must exceed to be a blob.
	MinBlob = 256 << 10
	// MaxBlob bounds one blob.
	MaxBlob = 64 << 30
)

// A Form says where the content of an opening is.
type Form byte

const (
	Withheld Form = 0 // nowhere: there is only the commitment
	Inline   Form = 1 // in Opening.Data
	Blob     Form = 2 // in a file named by the commitment
)

// An Opening is what makes a commitment readable.
type Opening struct {
	Form  Form
	Nonce Nonce
	Size  uint64 // of the content, in bytes
	Data  []byte // for Inline
}

// Append appends the opening as journals and bundles store it.
func (o *Opening) Append(b []byte) []byte {
	b = append(b, byte(o.Form))
	if o.Form == Withheld {
		return b
	}
	return append(binary.BigEndian.AppendUint64(append(b, o.Nonce[:]...), o.Size), o.Data...)
}

// ReadOpenings reads the n openings of one hop, in format 1. It does not
// compare them with their commitments.
func ReadOpenings(r io.Reader, n int) ([]Opening, error) { return (*History)(nil).ReadOpenings(r, n) }

// ReadOpenings is [ReadOpenings] for the next hop of a run in format 2. A nil History reads format 1.
func (h *History) ReadOpenings(r io.Reader, n int) ([]Opening, error) {
	openings := make([]Opening, n)
	head := make([]byte, len(Nonce{})+8)
	room := uint64(MaxInline)
	for i := range openings {
		o := &openings[i]
		if _, err := io.ReadFull(r, head[:1]); err != nil {
			return nil, err
		}
		o.Form = Form(head[0])
		if o.Form == Withheld {
			continue
		}
		if _, err := io.ReadFull(r, head); err != nil {
			return nil, err
		}
		o.Nonce = Nonce(head)
		o.Size = binary.BigEndian.Uint64(head[len(Nonce{}):])
		copies := o.Form == repeated && h != nil
		if copies {
			o.Form = Inline
		}
		switch {
		case o.Form > Blob:
			return nil, fmt.Errorf("an opening has the unknown form %d", o.Form)
		case o.Form == Blob && (o.Size <= MinBlob || o.Size > MaxBlob):
			return nil, fmt.Errorf("a blob has more than %d KiB and at most %d GiB", MinBlob>>10, MaxBlob>>30)
		case o.Form == Inline && o.Size > room:
			return nil, fmt.Errorf("a hop holds at most %d MiB outside blobs", MaxInline>>20)
		case o.Form == Inline:
			room -= o.Size
			o.Data = make([]byte, o.Size)
			if err := h.readContent(r, o.Data, copies); err != nil {
				return nil, err
			}
		}
	}
	return openings, nil
}

func (h *History) readContent(r io.Reader, data []byte, copies bool) (err error) {
	if copies {
		err = h.expand(r, data)
	} else {
		_, err = io.ReadFull(r, data)
	}
	if err == nil && h != nil && len(data) >= MinRepeated {
		h.add(data, MaxHistory)
	}
	return err
}
