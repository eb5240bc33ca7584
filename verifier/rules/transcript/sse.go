package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"mime"
)

// IsEventStream reports whether a Content-Type announces a stream of server-sent events.
func IsEventStream(contentType string) bool {
	kind, _, _ := mime.ParseMediaType(contentType)
	return kind == "text/event-stream"
}

// NewEventScanner returns a scanner of events, each with the empty line that ends
// it, so that they add up to the stream. An event above limit bytes stops it
// with [bufio.ErrTooLong].
func NewEventScanner(r io.Reader, limit int) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, limit)
	scanner.Split(new(splitter).split)
	return scanner
}

// Events returns the events of a whole stream. They share its memory.
func Events(stream []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var s splitter
		for rest := stream; len(rest) > 0; {
			size, event, _ := s.split(rest, true)
			if !yield(event) {
				return
			}
			rest = rest[size:]
		}
	}
}

// A splitter finds the ends of events. It searches a large event once, however that arrives.
type splitter struct {
	searched        int
	inLine, afterCR bool
}

func (s *splitter) split(data []byte, atEOF bool) (int, []byte, error) {
	for s.searched < len(data) {
		c := data[s.searched]
		s.searched++
		secondHalf := c == '\n' && s.afterCR
		s.afterCR = c == '\r'
		switch {
		case secondHalf:
		case c != '\r' && c != '\n':
			s.inLine = true
		case s.inLine:
			s.inLine = false
		default:
			if s.afterCR && s.searched < len(data) && data[s.searched] == '\n' {
				s.searched++
				s.afterCR = false
			}
			return s.take(data[:s.searched])
		}
	}
	if atEOF && len(data) > 0 {
		return s.take(data)
	}
	return 0, nil, nil
}

func (s *splitter) take(event []byte) (int, []byte, error) {
	s.searched = 0
	return len(event), event, nil
}

// isComplete reports whether an event ends with an empty line.
func isComplete(event []byte) bool {
	lines := bytes.TrimSuffix(bytes.TrimSuffix(event, []byte("\n")), []byte("\r"))
	return bytes.HasSuffix(lines, []byte("\n")) || bytes.HasSuffix(lines, []byte("\r"))
}

const byteOrderMark = "\uFEFF"

// fields returns the name and value of each line of an event. A comment has an empty name.
func fields(event []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for lines := range bytes.SplitSeq(bytes.TrimPrefix(event, []byte(byteOrderMark)), []byte("\n")) {
			for line := range bytes.SplitSeq(lines, []byte("\r")) {
				name, value, _ := bytes.Cut(line, []byte(":"))
				if len(line) > 0 && !yield(name, bytes.TrimPrefix(value, []byte(" "))) {
					return
				}
			}
		}
	}
}

// EventData returns an event's data. Where that is one line, as it nearly always
// is, the result shares the event's memory.
func EventData(event []byte) []byte {
	var lines [][]byte
	for name, value := range fields(event) {
		if string(name) == "data" {
			lines = append(lines, value)
		}
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return bytes.Join(lines, []byte("\n"))
}

// EventField returns the last value of a field other than data: event, id or retry.
func EventField(event []byte, field string) string {
	var last []byte
	for name, value := range fields(event) {
		if string(name) == field {
			last = value
		}
	}
	return string(last)
}

// checkEvent refuses a line that the standard skips, but that a client might
// act on: Google's reads any JSON between events as a chunk of the reply.
func checkEvent(event []byte) error {
	for name, value := range fields(event) {
		harmless := len(name) == 0 || string(name) == "data"
		if !harmless && (bytes.ContainsRune(name, '{') || bytes.ContainsRune(value, '{')) {
			return errors.New("it has JSON outside the data of its events")
		}
	}
	return nil
}
