package secrets

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An unescaped is a text with one layer of escapes undone, and the way back to the original.
type unescaped struct {
	text  []byte
	steps []step
}

// A step says that from this offset in the text on, the original is ahead by so many bytes.
type step struct{ from, ahead int32 }

// unescape undoes JSON's escapes, and a URL's too if asked. What is no escape stays.
func unescape(original []byte, percent bool) unescaped {
	marks := `\`
	if percent {
		marks = `\%`
	}
	next := bytes.IndexAny(original, marks)
	if next < 0 {
		return unescaped{text: original}
	}
	u := unescaped{text: make([]byte, 0, len(original))}
	rest := original
	for ; next >= 0; next = bytes.IndexAny(rest, marks) {
		u.text = append(u.text, rest[:next]...)
		var size int
		u.text, size = appendUnescaped(u.text, rest[next:])
		rest = rest[next+size:]
		if size > 1 {
			u.steps = append(u.steps, step{int32(len(u.text)), int32(len(original) - len(rest) - len(u.text))})
		}
	}
	u.text = append(u.text, rest...)
	return u
}

// appendUnescaped appends what the start of escape stands for, and returns its length.
func appendUnescaped(text, escape []byte) ([]byte, int) {
	if escape[0] == '%' {
		if c, ok := hexAt(escape, 1, 2); ok {
			return append(text, byte(c)), len("%00")
		}
		return append(text, '%'), 1
	}
	if len(escape) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, escape[1]); i >= 0 {
			return append(text, "\"\\/\b\f\n\r\t"[i]), len(`\n`)
		}
	}
	first, ok := hexAt(escape, 2, 4)
	if !ok || escape[1] != 'u' {
		return append(text, '\\'), 1
	}
	if second, ok := hexAt(escape, 8, 4); ok && string(escape[6:8]) == `\u` {
		if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
			return utf8.AppendRune(text, r), len(`\ud83d\ude00`)
		}
	}
	return utf8.AppendRune(text, first), len(`\u0000`)
}

func hexAt(text []byte, at, digits int) (rune, bool) {
	if len(text) < at+digits || !isAlnum(text[at]) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[at:at+digits]), 16, 16)
	return rune(n), err == nil
}

func (u unescaped) changed() bool { return len(u.steps) > 0 }

// original moves spans from the text to the original.
func (u unescaped) original(spans []span) []span {
	for i := range spans {
		spans[i].start = u.offset(spans[i].start)
		spans[i].end = u.offset(spans[i].end)
		spans[i].quote = escapeQuote(spans[i].quote)
	}
	return spans
}

func (u unescaped) offset(at int) int {
	next, _ := slices.BinarySearchFunc(u.steps, at+1, func(s step, at int) int { return int(s.from) - at })
	if next == 0 {
		return at
	}
	return at + int(u.steps[next-1].ahead)
}

var escapeQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
