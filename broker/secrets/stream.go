package secrets

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/transcript"
)

// deltaNames are the members in which a model's stream spells out a text, a piece in each event.
var deltaNames = set(`content text delta arguments partial_json input thinking reasoning reasoning_content refusal
	response completion token`)

func isEventStream(data []byte) bool {
	start := bytes.TrimLeft(data[:min(len(data), 64)], "\uFEFF\r\n")
	return slices.ContainsFunc([]string{"data:", "event:", "id:", "retry:", ":"}, func(field string) bool {
		return bytes.HasPrefix(start, []byte(field)) && bytes.Contains(data, []byte("data:"))
	})
}

// eventRanges returns where the data of each server-sent event stands. Data of
// several lines has no one place, and is left to be searched as plain text.
func eventRanges(stream []byte) []window {
	var ranges []window
	at := 0
	for event := range transcript.Events(stream) {
		data := transcript.EventData(event)
		if start := bytes.LastIndex(event, data); start >= 0 && len(data) > 0 {
			ranges = append(ranges, window{at + start, at + start + len(data)})
		}
		at += len(event)
	}
	return ranges
}

// chunkRanges returns the events of a model's stream in any of its framings:
// server-sent events, Gemini's JSON list, or Ollama's JSON Lines.
func chunkRanges(stream []byte) []window {
	if isEventStream(stream) {
		return eventRanges(stream)
	}
	start := stream[:min(len(stream), 256)]
	inList := bytes.HasPrefix(start, []byte("[")) && bytes.Contains(start, []byte(`"candidates"`))
	if !inList && !(bytes.HasPrefix(start, []byte(`{"model"`)) && bytes.Contains(start, []byte(`"done":false`))) {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewReader(stream))
	if inList {
		d.ReadToken()
	}
	var ranges []window
	for chunk, err := d.ReadValue(); err == nil; chunk, err = d.ReadValue() {
		end := int(d.InputOffset())
		ranges = append(ranges, window{end - len(chunk), end})
	}
	return ranges
}

// A delta is one text that a stream spells out.
type delta struct {
	text   []byte
	pieces []piece
}

// A piece is the part of a delta that one event holds.
type piece struct {
	unescaped
	from  int // in the delta's text
	start int // in the stream
}

// inStream searches a document that may be a stream: each event, and each text that the events spell out.
func (f *finder) inStream(data []byte) []span {
	ranges := chunkRanges(data)
	if len(ranges) == 0 {
		return f.inDocument(data, 0)
	}
	var spans []span
	deltas := map[string]*delta{}
	at := 0
	for _, r := range ranges {
		spans = append(spans, shift(f.inText(data[at:r.start], 0), at)...)
		spans = append(spans, shift(f.inDocument(data[r.start:r.end], 0), r.start)...)
		addPieces(deltas, data[r.start:r.end], r.start)
		at = r.end
	}
	spans = append(spans, shift(f.inText(data[at:], 0), at)...)

	var joined []span
	for _, d := range deltas {
		if len(d.pieces) > 1 {
			joined = append(joined, d.split(merge(d.text, avoidMarkers(d.text, f.inDocument(d.text, 1))))...)
		}
	}
	// What one piece shows of a value is only its start, so the whole text has the last word.
	joined = merge(data, joined)
	spans = slices.DeleteFunc(spans, func(s span) bool {
		next, _ := slices.BinarySearchFunc(joined, s.start+1, func(j span, at int) int { return j.end - at })
		return next < len(joined) && joined[next].start <= s.start && s.end <= joined[next].end
	})
	return append(spans, joined...)
}

// addPieces adds an event's pieces to the texts that they belong to. The
// numbers in an event tell apart the texts that a stream spells out side by side.
func addPieces(deltas map[string]*delta, event []byte, offset int) {
	var pieces []token
	var indexes []byte
	// The Responses API ends each text with events that repeat it whole.
	repeats := false
	isJSON := lexJSON(event, func(t token) {
		switch {
		case t.kind == '0' && bytes.HasSuffix(t.name, []byte("index")):
			indexes = append(append(indexes, ' '), event[t.start:t.end]...)
		case t.kind == '"' && string(t.name) == "type":
			repeats = repeats || bytes.HasPrefix(event[t.start:t.end], []byte("response."))
		case t.kind == '"' && deltaNames[string(t.name)] && t.start < t.end:
			pieces = append(pieces, t)
		}
	})
	for _, t := range pieces {
		if !isJSON || repeats && string(t.name) != "delta" {
			continue
		}
		key := string(t.name) + string(indexes)
		if deltas[key] == nil {
			deltas[key] = new(delta)
		}
		d := deltas[key]
		plain := unescape(event[t.start:t.end], false)
		d.pieces = append(d.pieces, piece{plain, len(d.text), offset + t.start})
		d.text = append(d.text, plain.text...)
	}
}

// split turns spans in the text into spans in the stream, one for each piece that they touch.
func (d *delta) split(spans []span) []span {
	var out []span
	for _, s := range wholeRunes(d.text, spans) {
		next, _ := slices.BinarySearchFunc(d.pieces, s.start+1, func(p piece, at int) int { return p.from - at })
		for _, p := range d.pieces[next-1:] {
			if p.from >= s.end {
				break
			}
			part := s
			part.start = max(s.start-p.from, 0)
			part.end = min(s.end-p.from, len(p.text))
			part.continues = p.from > s.start
			out = append(out, shift(p.original([]span{part}), p.start)...)
		}
	}
	return out
}
