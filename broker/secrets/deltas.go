package secrets

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// maxFields bounds the fields that are in the middle of a key at once.
const maxFields = 1024

// Deltas scrubs a key that a model's stream spells out over several events,
// each with a piece of it in the same JSON field.
//
// No event waits for the next. Instead the start of a key passes, which is
// mostly its vendor's prefix, and all that goes on to match is overwritten.
type Deltas struct {
	keys Keys
	open map[jsontext.Pointer][]byte // for each field, the start of a key that its text ends with
}

// Deltas returns the state for one stream.
func (k Keys) Deltas() *Deltas { return &Deltas{keys: k, open: map[jsontext.Pointer][]byte{}} }

// Scrub scrubs the JSON data of the next event in place.
func (d *Deltas) Scrub(data []byte) {
	if len(d.keys.spellings) == 0 {
		return
	}
	dec := jsontext.NewDecoder(bytes.NewReader(data),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		if dec.PeekKind() != '"' {
			if _, err := dec.ReadToken(); err != nil {
				return
			}
			continue
		}
		quoted, err := dec.ReadValue()
		if err != nil {
			return
		}
		if kind, tokens := dec.StackIndex(dec.StackDepth()); kind == '{' && tokens%2 == 1 {
			continue // a member's name
		}
		end := int(dec.InputOffset())
		d.piece(dec.StackPointer(), data[end-len(quoted)+1:end-1])
	}
}

func (d *Deltas) piece(field jsontext.Pointer, text []byte) {
	before := d.open[field]
	joined := append(before, text...)
	for _, key := range d.keys.spellings {
		free := min(len(key)/2, 16)
		for start := 0; ; start++ {
			i := bytes.Index(joined[start:], key[:free])
			if i < 0 {
				break
			}
			start += i
			n := min(len(key), len(joined)-start)
			from, to := max(start+free, len(before)), start+n
			if from < to && bytes.Equal(joined[start:to], key[:n]) {
				mask(text[from-len(before) : to-len(before)])
			}
		}
	}
	delete(d.open, field)
	if n := d.keys.unfinished(joined); n > 0 && len(d.open) < maxFields {
		d.open[field] = bytes.Clone(joined[len(joined)-n:])
	}
}
