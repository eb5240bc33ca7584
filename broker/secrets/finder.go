package secrets

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	// A shorter value would be found all over the record, and a longer one is a document.
	minGiven, minLearnt, maxKnown = 6, 8, 8 << 10
	// minEncoded is the length from which a known value is sought in base64 too.
	minEncoded = 12
	// maxDepth bounds the layers of escaping that are undone.
	maxDepth = 4
	// A JSON string of at least minCached bytes is searched once, however often it comes.
	minCached, cacheSize = 96, 1 << 14
)

// A span is where a secret stands in a text.
type span struct {
	start, end int
	value      string // the secret, with its escapes undone
	// quote is set for a JSON number. It is the quote that the marker needs, escaped for its place.
	quote string
	// continues is set for a later piece of a value that a stream has split.
	continues bool
	// known is set where the value alone gave the secret away.
	known bool
}

// A finder finds secrets, and remembers their values. It is safe for concurrent use.
type finder struct {
	givenOnly bool
	fields    []string         // the policy's
	fieldWord *index[struct{}] // finds those in plain text
	patterns  []*regexp.Regexp // the policy's
	public    string

	seed  maphash.Seed
	cache *lru.Cache[cacheKey, []span]

	mu        sync.RWMutex
	known     map[string]bool
	spellings index[spelling]
}

// A cacheKey names a string, and what was known when it was searched.
type cacheKey struct {
	hash         uint64
	depth, known int
}

// A spelling is one way to write a known value.
type spelling struct{ text, value string }

func newFinder() *finder {
	cache, _ := lru.New[cacheKey, []span](cacheSize) // it fails only for a size below 1
	return &finder{seed: maphash.MakeSeed(), cache: cache, known: map[string]bool{}}
}

func (f *finder) follow(hidden policy.Hidden, public string) {
	f.cache.Purge()
	f.public = public
	f.fields = hidden.Fields
	f.fieldWord = new(index[struct{}])
	for _, field := range hidden.Fields {
		if len(field) >= minWord {
			f.fieldWord.add(field, struct{}{})
		}
	}
	f.patterns = nil
	for _, pattern := range hidden.Patterns {
		f.patterns = append(f.patterns, regexp.MustCompile(pattern)) // the policy has checked it
	}
}

func (f *finder) give(name, value string) {
	switch {
	case weigh(name) >= likely && !isPath(value), !isSetting(name, value):
		f.remember(value, minGiven)
	case !f.givenOnly:
		f.search([]byte(value)) // a URL, for one, may hold a password
	}
}

// learn remembers a value that was found. One with a space in it is left out:
// an agent could otherwise hide a whole command by first calling it a password.
func (f *finder) learn(value string) {
	if !strings.ContainsAny(value, " \t\r\n") && !isUsualDefault(value) {
		f.remember(value, minLearnt)
	}
}

func (f *finder) remember(value string, minLength int) {
	if len(value) < minLength || len(value) > maxKnown {
		return
	}
	f.mu.RLock()
	skip := f.known[value] || len(f.known) >= maxInRun
	f.mu.RUnlock()
	if skip || strings.Contains(f.public, value) || policy.IsMarker(value) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known[value] = true
	f.spellings.add(value, spelling{value, value})
	if len(value) >= minEncoded {
		for _, encoded := range inBase64(value) {
			f.spellings.add(encoded, spelling{encoded, encoded})
		}
	}
	if wide, ok := inUTF16(value); ok {
		f.spellings.add(wide, spelling{wide, value})
	}
	if inForm := strings.ReplaceAll(value, " ", "+"); inForm != value {
		f.spellings.add(inForm, spelling{inForm, value})
	}
}

// inUTF16 spells ASCII text without its first or last zero, so that it matches in both byte orders.
// That also leaves its length odd, as a marker's is, and so the text after it stays aligned.
func inUTF16(value string) (string, bool) {
	isASCII := utf8.RuneCountInString(value) == len(value)
	return strings.Join(strings.Split(value, ""), "\x00"), isASCII
}

// search returns the secrets of a document, in order and apart.
func (f *finder) search(data []byte) []span {
	if len(data) == 0 {
		return nil
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		plain, _ := io.ReadAll(text.NewReader(bytes.NewReader(data))) // what could be decoded is enough
		spans, _ := f.searchOnce(plain)
		f.learnFrom(spans)
	}
	spans, known := f.searchOnce(data)
	f.learnFrom(spans)
	f.mu.RLock()
	learnt := len(f.known) > known
	f.mu.RUnlock()
	if learnt {
		// What has just been found may also stand where nothing gives it away.
		spans, _ = f.searchOnce(data)
	}
	return spans
}

func (f *finder) learnFrom(spans []span) {
	for _, s := range spans {
		if !s.known && !s.continues {
			f.learn(s.value)
		}
	}
}

// searchOnce also returns how many values were known.
func (f *finder) searchOnce(data []byte) ([]span, int) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	spans := f.inStream(data)
	if f.public != "" {
		spans = slices.DeleteFunc(spans, func(s span) bool { return strings.Contains(f.public, s.value) })
	}
	return merge(data, avoidMarkers(data, spans)), len(f.known)
}

// inDocument searches JSON or plain text, under depth layers of escaping.
func (f *finder) inDocument(text []byte, depth int) []span {
	if spans, ok := f.inJSON(text, depth); ok {
		return spans
	}
	return f.inText(text, depth)
}

// inText searches plain text as it stands, and then each line that has escapes with those undone.
func (f *finder) inText(text []byte, depth int) []span {
	spans := f.byValue(text)
	for _, pattern := range f.patterns {
		for _, at := range pattern.FindAllIndex(text, -1) {
			if at[0] < at[1] {
				spans = append(spans, spanOf(text, at[0], at[1]))
			}
		}
	}
	if f.fieldWord != nil {
		for hit := range f.fieldWord.hits(text) {
			found, _ := f.afterName(text, hit.start)
			spans = append(spans, found...)
		}
	}
	if !f.givenOnly {
		spans = append(spans, f.byKeyword(text)...)
		spans = append(spans, inVariables(text)...)
	}
	if depth >= maxDepth || bytes.IndexByte(text, '\\') < 0 && bytes.IndexByte(text, '%') < 0 {
		return spans
	}
	at := 0
	for line := range bytes.Lines(text) {
		if !isBinary(line) {
			if plain := unescape(line, true); plain.changed() {
				spans = append(spans, shift(plain.original(f.inText(plain.text, depth+1)), at)...)
			}
		}
		at += len(line)
	}
	return spans
}

// isBinary judges a line by its start.
func isBinary(line []byte) bool {
	return slices.ContainsFunc(line[:min(len(line), 64)], func(c byte) bool { return c < '\t' })
}

func (f *finder) byValue(text []byte) []span {
	var spans []span
	for hit := range f.spellings.hits(text) {
		if string(text[hit.start:hit.end]) != hit.item.text {
			continue
		}
		inWord := hit.start > 0 && isAlnum(text[hit.start-1]) || hit.end < len(text) && isAlnum(text[hit.end])
		if !inWord || !isOrdinary(hit.item.text) {
			spans = append(spans, span{start: hit.start, end: hit.end, value: hit.item.value, known: true})
		}
	}
	return spans
}

func spanOf(text []byte, start, end int) span {
	return span{start: start, end: end, value: string(text[start:end])}
}

func shift(spans []span, by int) []span {
	for i := range spans {
		spans[i].start += by
		spans[i].end += by
	}
	return spans
}

// merge sorts spans, and makes one of those that overlap.
func merge(text []byte, spans []span) []span {
	// Of two readings of the same bytes, the shorter has had more escapes undone.
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, len(a.value)-len(b.value))
	})
	merged := spans[:0]
	for i := 0; i < len(spans); {
		s := spans[i]
		end := s.end
		for i++; i < len(spans) && spans[i].start < end; i++ {
			end = max(end, spans[i].end)
		}
		if end > s.end {
			s.end = end
			s.value = string(text[s.start:end])
		}
		merged = append(merged, s)
	}
	return merged
}
