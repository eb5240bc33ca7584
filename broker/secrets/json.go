package secrets

import (
	"bytes"
	"hash/maphash"
	"slices"
	"unicode/utf8"
)

// A token is a string, a number, or a mark that opens or closes something.
type token struct {
	kind       byte   // '"', '0', '{', '}', '[' or ']'; or ':' for a member's name
	start, end int    // without a string's quotes
	name       []byte // of the member that the value belongs to, directly or in a list
}

// lexJSON visits the tokens of JSON, and reports false if text turns out to be
// something else. It takes several values in a row, and a text that is cut off at
// either end, which a strict parser would not.
func lexJSON(text []byte, visit func(token)) bool {
	if start := bytes.TrimLeft(text, " \t\r\n"); len(start) == 0 || !bytes.Contains([]byte(`{["`), start[:1]) {
		return false
	}
	var name []byte
	for at := 0; at < len(text); {
		switch c := text[at]; {
		case c == '"':
			end := stringEnd(text, at+1)
			if bytes.IndexByte(text[at:end], '\n') >= 0 {
				return false
			}
			t := token{kind: '"', start: at + 1, end: end, name: name}
			if isName(text, end) {
				t.kind = ':'
				name = text[t.start:end]
			}
			visit(t)
			at = end + 1
		case c == '{' || c == '}' || c == '[' || c == ']':
			if c != '[' {
				name = nil
			}
			visit(token{kind: c})
			at++
		case c == ',' || c == ':' || isSpace(c):
			at++
		default:
			end := at
			for end < len(text) && (isAlnum(text[end]) || text[end] == '-' || text[end] == '+' || text[end] == '.') {
				end++
			}
			switch word := text[at:end]; {
			case isNumber(word):
				visit(token{kind: '0', start: at, end: end, name: name})
			case string(word) != "true" && string(word) != "false" && string(word) != "null":
				if end < len(text) || len(word) == 0 || len(word) >= len("false") {
					return false
				}
			}
			at = end
		}
	}
	return true
}

func isNumber(word []byte) bool {
	return len(word) > 0 && (isDigit(word[0]) || word[0] == '-') && len(bytes.TrimLeft(word, "0123456789+-.eE")) == 0
}

// stringEnd returns the offset of the quote that ends a string, or the text's length.
func stringEnd(text []byte, at int) int {
	for {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		backslashes := next - len(bytes.TrimRight(text[at:at+next], `\`))
		if backslashes%2 == 0 {
			return at + next
		}
		at += next + 1
	}
}

// isName reports whether a colon follows the quote at this offset.
func isName(text []byte, quote int) bool {
	at := quote + 1
	for at < len(text) && isSpace(text[at]) {
		at++
	}
	return at < len(text) && text[at] == ':'
}

// inJSON searches each string of a JSON text with its escapes undone, so that no
// span cuts an escape or a quote. It reports false if the text is not JSON.
func (f *finder) inJSON(text []byte, depth int) ([]span, bool) {
	if depth >= maxDepth {
		return nil, false
	}
	var spans []span
	var earlier [][]byte // the strings so far of the innermost list or object
	ok := lexJSON(text, func(t token) {
		raw := text[t.start:t.end]
		switch t.kind {
		case ':':
			if len(raw) >= minLearnt {
				spans = append(spans, shift(withoutOrdinary(f.inString(raw, depth)), t.start)...)
			}
		case '"':
			spans = append(spans, shift(f.inValue(raw, t.name, earlier, depth), t.start)...)
			earlier = append(earlier, raw)
		case '0':
			if f.isSecretNumber(raw, t.name) {
				spans = append(spans, span{start: t.start, end: t.end, value: string(raw), quote: `"`})
			}
		default:
			earlier = earlier[:0]
		}
	})
	return spans, ok
}

func (f *finder) isSecretNumber(number, name []byte) bool {
	if len(number) >= minGiven && f.known[string(number)] {
		return true
	}
	if weight := f.weigh(name); weight == named || weight == certain && len(number) >= minValue {
		return true
	}
	for _, pattern := range f.patterns {
		if pattern.Match(number) {
			return true
		}
	}
	return false
}

// inValue searches a string that is the value of a member, or follows others in a list.
func (f *finder) inValue(raw, name []byte, earlier [][]byte, depth int) []span {
	spans := f.inString(raw, depth)
	weight := f.weigh(name)
	switch string(name) {
	case "type", "role", "method", "name":
		spans = withoutOrdinary(spans) // they say what the message does
	case "program":
		// An agent must not be able to hide a program by first calling its name a password.
		spans = slices.DeleteFunc(spans, func(s span) bool { return s.known })
	case "value", "Value", "text":
		// As in {"name": "DB_PASSWORD", "value": ...}, or a form's field that a browser fills.
		if len(earlier) > 0 && !f.givenOnly {
			weight = max(weight, weighLabel(earlier[len(earlier)-1]))
		}
	}
	if len(earlier) > 0 && !f.givenOnly {
		if flag := earlier[len(earlier)-1]; isFlag(flag) && !isFlag(raw) {
			weight = max(weight, weighArgument(string(flag)))
		}
		spans = append(spans, inCommand(earlier, raw)...)
	}
	if weight == unrelated {
		return spans
	}
	plain := unescape(raw, false)
	start := schemeLength(plain.text)
	if weight == named {
		start = 0
	}
	if value := plain.text[start:]; weight.admits(string(value)) {
		spans = append(spans, span{start: plain.offset(start), end: len(raw), value: string(value)})
	}
	return spans
}

// inString searches the text of a JSON string. A conversation repeats its history
// with every turn, so the result is cached.
func (f *finder) inString(raw []byte, depth int) []span {
	if len(raw) < minWord && f.patterns == nil {
		return nil
	}
	var key cacheKey
	if len(raw) >= minCached {
		key = cacheKey{maphash.Bytes(f.seed, raw), depth, len(f.known)}
		if spans, ok := f.cache.Get(key); ok {
			return slices.Clone(spans)
		}
	}
	plain := unescape(raw, false)
	spans := plain.original(wholeRunes(plain.text, f.inDocument(plain.text, depth+1)))
	if len(raw) >= minCached {
		f.cache.Add(key, slices.Clone(spans))
	}
	return spans
}

// wholeRunes widens spans so that none cuts a character in two.
func wholeRunes(text []byte, spans []span) []span {
	for i := range spans {
		s := &spans[i]
		for s.start > 0 && !utf8.RuneStart(text[s.start]) {
			s.start--
		}
		for s.end < len(text) && !utf8.RuneStart(text[s.end]) {
			s.end++
		}
	}
	return spans
}

// withoutOrdinary drops the spans of known values that are also ordinary words.
func withoutOrdinary(spans []span) []span {
	return slices.DeleteFunc(spans, func(s span) bool { return s.known && isOrdinary(s.value) })
}
