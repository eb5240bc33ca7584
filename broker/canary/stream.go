package canary

import "unicode/utf8"

// Tail is how many bytes a [Stream] holds back: room for a canary in its
// longest encoding with several separators after each digit. A canary that is
// spread wider is still found, and its last Tail bytes are never passed on.
//
// The amount is fixed. Holding back only what might begin a canary would let
// a reader guess one from the pauses, a letter at a time.
const Tail = 256

// A Stream checks a text that is passed on while it arrives.
type Stream struct {
	scanner scanner
	held    string
}

// NewStream starts the search of one text for the set's canaries other than own.
func (s *Set) NewStream(own string) *Stream {
	return &Stream{scanner: scanner{set: s, own: own}}
}

// Next takes the next chunk and returns what may now be passed on, never
// ending inside a character. Once a canary is found the error is a [*Match],
// and nothing more is returned.
func (s *Stream) Next(chunk string) (string, error) {
	if s.scanner.scan(chunk); s.scanner.match != nil {
		return "", s.scanner.match
	}
	text := s.held + chunk
	cut := max(len(text)-Tail, 0)
	for limit := max(cut-utf8.UTFMax+1, 0); cut > limit && !utf8.RuneStart(text[cut]); {
		cut--
	}
	s.held = text[cut:]
	return text[:cut], nil
}

// End returns what was held back, once the text is complete.
func (s *Stream) End() (string, error) {
	if s.scanner.match != nil {
		return "", s.scanner.match
	}
	rest := s.held
	s.held = ""
	return rest, nil
}
