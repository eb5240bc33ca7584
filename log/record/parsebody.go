package record

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseBody reads a body. It walks the one valid encoding from left to right,
// so another key order, white space, an escape, a repeated key or an unknown
// one is an error, with no need to serialise again and compare.
func ParseBody(data []byte) (Body, error) {
	if len(data) > MaxBodySize {
		return Body{}, fmt.Errorf("a body has at most %d bytes", MaxBodySize)
	}
	var b Body
	s := bodyScanner{rest: string(data)}
	s.expect(`{`)
	if s.skip(`"awaited":{"checkpoint":`) {
		b.Awaited = &Awaited{Checkpoint: s.base64()}
		s.expect(`,"seq":`)
		b.Awaited.Seq = s.integer(0)
		s.expect(`},`)
	}
	s.expect(`"content":{`)
	for s.want == "" && !s.skip(`}`) {
		if len(b.Content) > 0 {
			s.expect(`,`)
		}
		c := Commitment{Name: s.text()}
		s.expect(`:`)
		s.hex(c.Hash[:])
		b.Content = append(b.Content, c)
	}
	if s.skip(`,"decision":`) {
		b.Decision = s.text()
	}
	s.expect(`,"from":`)
	b.From = s.text()
	s.expect(`,"kind":`)
	b.Kind = s.text()
	if s.skip(`,"ref":`) {
		b.Ref = s.integer(1)
	}
	s.expect(`,"salt":`)
	s.hex(b.Salt[:])
	s.expect(`,"time":`)
	b.Time = s.time()
	s.expect(`,"to":`)
	b.To = s.text()
	s.expect(`}`)
	s.require(s.rest == "", "the end")
	if s.want != "" {
		at := len(data) - len(s.rest)
		return Body{}, fmt.Errorf("not a body in canonical JSON: expected %s near byte %d", s.want, at)
	}
	return b, b.Check()
}

// A bodyScanner stops at the first thing that it misses, and keeps its name.
type bodyScanner struct {
	rest string
	want string
}

func (s *bodyScanner) require(ok bool, want string) {
	if !ok && s.want == "" {
		s.want = want
	}
}

func (s *bodyScanner) skip(literal string) (ok bool) {
	if s.want == "" {
		s.rest, ok = strings.CutPrefix(s.rest, literal)
	}
	return ok
}

func (s *bodyScanner) expect(literal string) { s.require(s.skip(literal), literal) }

// text reads up to the next quote. Every caller then refuses a backslash.
func (s *bodyScanner) text() string {
	s.expect(`"`)
	end := strings.IndexByte(s.rest, '"')
	s.require(end > 0, "a string that is not empty")
	if s.want != "" {
		return ""
	}
	text := s.rest[:end]
	s.rest = s.rest[end+1:]
	return text
}

func (s *bodyScanner) hex(dst []byte) {
	s.require(decodeLowerHex(dst, s.text()), "lower-case hex of the right length")
}

func (s *bodyScanner) base64() []byte {
	text := s.text()
	data, err := base64.StdEncoding.Strict().DecodeString(text)
	// Even the strict decoder skips line breaks.
	s.require(err == nil && len(text) == base64.StdEncoding.EncodedLen(len(data)), "base64")
	return data
}

func (s *bodyScanner) integer(least uint64) uint64 {
	digits := s.rest[:len(s.rest)-len(strings.TrimLeft(s.rest, "0123456789"))]
	n, err := strconv.ParseUint(digits, 10, 64)
	s.require(err == nil && n >= least && (digits == "0" || digits[0] != '0'), "a sequence number")
	s.skip(digits)
	return n
}

func (s *bodyScanner) time() time.Time {
	text := s.text()
	t, err := time.Parse(time.RFC3339Nano, text)
	// The length and the two marks rule out the other forms that Parse accepts.
	canonical := err == nil && len(text) == len(timeLayout) && text[19] == '.' && text[26] == 'Z'
	s.require(canonical, "a time such as "+timeLayout)
	return t
}
