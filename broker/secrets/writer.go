package secrets

import (
	"bytes"
	"io"
	"slices"

	"example.com/hoplog/log/record"
)

const (
	// windowSize is how much of a long text is searched at a time.
	windowSize = 4 << 20
	// Each window overlaps the next by twice the margin, so that whatever is written has been
	// seen with that much on either side. Events need more: each may hold one letter.
	textMargin, eventMargin = 32 << 10, 512 << 10
)

// A Writer hides the secrets in a text of any length, in bounded memory.
type Writer struct {
	hop     *Hop
	to      io.Writer
	held    []byte
	written int  // how much of held is only context, and has been written
	long    bool // whether the text has passed one window
}

// Writer returns a writer that passes a text on with its secrets hidden. Close it to pass on the last of it.
func (h *Hop) Writer(to io.Writer) *Writer { return &Writer{hop: h, to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), windowSize-len(w.held))
		if len(w.held)+n > max(cap(w.held), record.MinBlob) {
			// Growing by steps would leave several times this much garbage.
			w.held = slices.Grow(w.held, windowSize-len(w.held))
		}
		w.held = append(w.held, rest[:n]...)
		rest = rest[n:]
		if len(w.held) == windowSize {
			if err := w.advance(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// Close passes on what is still held. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.long {
		return w.writeUpTo(len(w.held))
	}
	_, err := w.to.Write(w.hop.Bytes(w.held))
	return err
}

// advance writes all but the end of a full window, and starts the next.
func (w *Writer) advance() error {
	w.long = true
	events := isEventStream(w.held)
	margin := textMargin
	if events {
		margin = eventMargin
	}
	if err := w.writeUpTo(len(w.held) - margin); err != nil {
		return err
	}
	// The next window must read as the same kind of text, so it is given a start that does.
	start := w.written - margin
	var opening string
	if events {
		opening = "data:"
		start += max(bytes.Index(w.held[start:w.written], []byte("\ndata:")), 0)
	} else {
		start, opening = resumeJSON(w.held, start)
	}
	start -= len(opening)
	copy(w.held[start:], opening)
	w.held = slices.Delete(w.held, 0, start)
	w.written -= start
	return nil
}

// resumeJSON returns an offset near at, and what to put in front of it, so that the
// text from there on reads as JSON if the whole does.
func resumeJSON(text []byte, at int) (start int, opening string) {
	start = at
	opening = "["
	isJSON := lexJSON(text, func(t token) {
		switch {
		case t.end == 0 || t.start-1 > at:
		case at <= t.end && at-t.start > textMargin:
			// Deep in a long string. Only a run of backslashes must stay whole.
			opening = `"`
			start = len(bytes.TrimRight(text[:at], `\`))
		case at > t.end:
			start = t.end + 1
		case t.kind == '0':
			start = t.start
		default:
			start = t.start - 1
		}
	})
	if !isJSON || at-start > 2*textMargin {
		return at, ""
	}
	return start, opening
}

// writeUpTo writes the held text up to an offset, or to the end of a secret that lies across it.
func (w *Writer) writeUpTo(end int) error {
	var spans []span
	for _, s := range w.hop.hider.finder.search(w.held) {
		if s.end <= w.written || s.start >= end {
			continue
		}
		if s.start < w.written {
			s.start = w.written
			s.continues = true
		}
		end = max(end, s.end)
		spans = append(spans, s)
	}
	_, err := w.to.Write(w.hop.replace(w.held[w.written:end], shift(spans, -w.written)))
	w.written = end
	return err
}
