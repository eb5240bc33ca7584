package search

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxQuery bounds the text of a search, in bytes.
	MaxQuery = 1024
	// maxWord is how many bytes of a word are a key. The rest is compared in the hop's text.
	maxWord = 32
	// An excerpt has up to so many characters before its match, and after it.
	leadIn, leadOut = 40, 80
)

// A Query is the terms that a hop must all hold, as whole words and in any case.
type Query struct {
	terms []string // folded; each starts and ends with a word
	words []string // the keys of the terms' words
}

// Parse reads the text of a search. Spaces part its terms, except between double quotes.
func Parse(text string) (*Query, error) {
	if len(text) > MaxQuery {
		return nil, fmt.Errorf("a search has at most %d bytes: give fewer words", MaxQuery)
	}
	q := new(Query)
	for i, stretch := range strings.Split(fold(text), `"`) {
		terms := strings.Fields(stretch)
		if quoted := i%2 == 1; quoted {
			terms = []string{strings.Join(terms, " ")}
		}
		for _, term := range terms {
			term = strings.TrimFunc(term, func(r rune) bool { return !inWord(r) })
			if term != "" {
				q.terms = append(q.terms, term)
				q.words = slices.AppendSeq(q.words, keys(term))
			}
		}
	}
	if len(q.terms) == 0 {
		return nil, errors.New("a search finds words and numbers: give at least one letter or digit")
	}
	slices.Sort(q.words)
	q.words = slices.Compact(q.words)
	return q, nil
}

// fold removes case. It keeps the count of characters, so a place in its result is one in s.
func fold(s string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, s)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

// standsAlone reports whether r is of a script that has no spaces. Each such letter counts as a word.
func standsAlone(r rune) bool {
	const firstThai = 0x0e00
	return r >= firstThai && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// joined reports whether two neighbours are in one word.
func joined(a, b rune) bool { return inWord(a) && inWord(b) && !standsAlone(a) && !standsAlone(b) }

// keys returns the start of each word of a folded text.
func keys(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, before := 0, ' '
		key := func(end int) string { return text[start:min(end, start+maxWord)] }
		for at, r := range text {
			if !joined(before, r) {
				if inWord(before) && !yield(key(at)) {
					return
				}
				start = at
			}
			before = r
		}
		if inWord(before) {
			yield(key(len(text)))
		}
	}
}

// indexOf returns the first place at which text holds term as whole words, or -1.
func indexOf(text, term string) int {
	splitsWord := func(at int) bool {
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		after, _ := utf8.DecodeRuneInString(text[at:])
		return joined(before, after)
	}
	for from := 0; ; {
		found := strings.Index(text[from:], term)
		if found < 0 {
			return -1
		}
		at := from + found
		if !splitsWord(at) && !splitsWord(at+len(term)) {
			return at
		}
		from = at + 1
	}
}

// searched returns all of an entry that a search looks in, folded. Its own text comes first.
func (e *entry) searched() string { return fold(e.text + "\n" + e.kind + "\n" + e.decision) }

// match reports whether an entry holds every term. It returns
// an excerpt around the first that is in its text.
func (q *Query) match(e *entry) (parts [3]string, matches bool) {
	searched := e.searched()
	var start, end int
	for _, term := range q.terms {
		at := indexOf(searched, term)
		if at < 0 {
			return parts, false
		}
		if end == 0 {
			start = skip(e.text, utf8.RuneCountInString(searched[:at]))
			end = start + skip(e.text[start:], utf8.RuneCountInString(term))
		}
		if start == end {
			start, end = 0, 0 // the term is the kind or the decision
		}
	}
	before, after := e.text[:start], e.text[end:]
	if extra := utf8.RuneCountInString(before) - leadIn; extra > 0 {
		before = "…" + before[skip(before, extra):]
	}
	if cut := skip(after, leadOut); cut < len(after) {
		after = after[:cut] + "…"
	}
	// The copies let go of the entry's text.
	return [3]string{strings.Clone(before), strings.Clone(e.text[start:end]), strings.Clone(after)}, true
}

// skip returns the size in bytes of the first n characters of s, or of all of it.
func skip(s string, n int) int {
	for at := range s {
		if n == 0 {
			return at
		}
		n--
	}
	return len(s)
}
