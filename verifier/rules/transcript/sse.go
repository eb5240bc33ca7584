// Package sse splits a stream of server-sent events without changing a byte of
// it. Call [NewEventScanner], then [EventData] on each event.
package transcript

import (
	"bufio"
	"bytes"
	"io"
	"mime"
)

// IsEventStream reports whether a Content-Type announces a stream of server-sent events.
func IsEventStream(contentType string) bool {
	kind, _, _ := mime.ParseMediaType(contentType)
	return kind == "text/event-stream"
}

// NewEventScanner returns a scanner of events, each with the empty line that ends
// it. An event above limit bytes stops it with [bufio.ErrTooLong].
func NewEventScanner(r io.Reader, limit int) *bufio.Scanner {
	s := bufio.NewScanner(r)
	s.Buffer(nil, limit)
	// The state lets a large event be searched once, however it arrives.
	searched, lineStart, afterCR := 0, true, false
	s.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		for searched < len(data) {
			c := data[searched]
			searched++
			secondHalf := c == '\n' && afterCR
			afterCR = c == '\r'
			switch {
			case secondHalf:
			case c != '\r' && c != '\n':
				lineStart = false
			case !lineStart:
				lineStart = true
			default:
				if afterCR && searched < len(data) && data[searched] == '\n' {
					searched, afterCR = searched+1, false
				}
				end := searched
				searched = 0
				return end, data[:end], nil
			}
		}
		if atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	return s
}

// EventData returns an event's data. Where that is one line, as it nearly always
// is, the result shares the event's memory.
func EventData(event []byte) []byte {
	var lines [][]byte
	event = bytes.TrimPrefix(event, []byte("\uFEFF"))
	for line := range bytes.FieldsFuncSeq(event, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			lines = append(lines, bytes.TrimPrefix(value, []byte(" ")))
		}
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return bytes.Join(lines, []byte("\n"))
}
