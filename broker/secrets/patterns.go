package secrets

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
)

// A pattern is a rule of the betterleaks library. Only its expression, its keywords
// and its least entropy are used. None of the library's own engine runs, so no
// comment in a text can switch a rule off, and no secret is sent anywhere to be tried.
type pattern struct {
	regexp     func() *regexp.Regexp // compiled on first use
	group      int                   // of the secret; 0 means the first that matched
	minEntropy float64
}

// A keyword leads to a pattern, or else to one of this package's own readers.
type keyword struct {
	pattern *pattern
	reader  reader
}

type reader int

const (
	readPattern reader = iota
	readName
	readUserinfo
	readCommand
	readPrivateKey
)

// The library is made for source code, where a quote or a space ends a token.
// In prose and in tables any punctuation does.
const (
	endInCode   = `(?:\\?['"\x60]|[\s;]|\\[nr]|$)`
	endAnywhere = `(?:[^\w-]|$)`
)

var entropyFilter = lazyRegexp(`^(?:filter\.)?entropy\(finding\["secret"\]\) <=? ([\d.]+)`)

// keywords loads the library on first use, so that a command which searches nothing does not pay for it.
var keywords = sync.OnceValue(func() *index[keyword] {
	library, err := config.Default()
	if err != nil {
		panic(err) // it is compiled in
	}
	x := new(index[keyword])
	for _, rule := range library.GetOrderedRules() {
		// Names do the work of the generic rules, at a fraction of their cost. A rule that is
		// not reported only supports another, and one with a path is for a kind of file.
		if rule.Regex == nil || rule.SkipReport || rule.Path != nil || strings.HasPrefix(rule.RuleID, "generic-") ||
			strings.HasPrefix(rule.RuleID, "curl-") || rule.RuleID == "private-key" {
			continue
		}
		p := newPattern(strings.Replace(rule.Regex.String(), endInCode, endAnywhere, 1), rule.SecretGroup)
		if match := entropyFilter().FindStringSubmatch(rule.Filter); match != nil {
			p.minEntropy, _ = strconv.ParseFloat(match[1], 64)
		}
		for _, word := range rule.Keywords {
			x.add(word, keyword{pattern: p})
		}
	}
	// The secret half of an AWS key has no mark of its own.
	awsSecret := newPattern(`\bA[KS]IA[A-Z2-7]{16}\b(?s:.{1,80}?)[\s,:="']([A-Za-z0-9/+]{40})(?:[^A-Za-z0-9/+]|$)`, 1)
	x.add("akia", keyword{pattern: awsSecret})
	x.add("asia", keyword{pattern: awsSecret})
	// Many vendors copy OpenAI's prefix, and the library knows only exact lengths.
	x.add("sk-", keyword{pattern: newPattern(`(?:^|[^\w-])(sk-[\w-]*[A-Za-z0-9]{20}[\w-]*)`, 1)})
	for _, word := range nameKeywords {
		x.add(word, keyword{reader: readName})
	}
	for _, c := range commands {
		for _, word := range c.keywords {
			x.add(word, keyword{reader: readCommand})
		}
	}
	x.add("://", keyword{reader: readUserinfo})
	x.add("-----begin", keyword{reader: readPrivateKey})
	return x
})

func newPattern(expression string, group int) *pattern {
	return &pattern{regexp: lazyRegexp(expression), group: group}
}

// lazyRegexp compiles on first use. Every command and every sandbox starts this binary, and few search.
func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// A window is the part of a text around a keyword, which alone its pattern reads.
type window struct{ start, end int }

// byKeyword finds secrets by the names and the patterns that every run has.
func (f *finder) byKeyword(text []byte) []span {
	var spans []span
	near := neighbourhoods{text: text}
	// Hits before these offsets are inside what has been read, so that no text is read over and over.
	namesRead, commandsRead := 0, 0
	for hit := range keywords().hits(text) {
		switch hit.item.reader {
		case readPattern:
			near.add(hit.item.pattern, hit.start)
		case readName:
			if hit.start >= namesRead {
				found, end := f.afterName(text, hit.start)
				spans = append(spans, found...)
				namesRead = end - maxReread
			}
		case readUserinfo:
			spans = append(spans, inUserinfo(text, hit.end)...)
		case readPrivateKey:
			spans = append(spans, privateKey(text, hit.start)...)
		case readCommand:
			if hit.start >= commandsRead {
				line := commandLine(text[hit.start:])
				spans = append(spans, shift(byCommand(line), hit.start)...)
				commandsRead = hit.start + min(len(line), maxCommand/2)
			}
		}
	}
	for p, windows := range near.windows {
		for _, w := range windows {
			spans = append(spans, shift(p.find(text[w.start:w.end]), w.start)...)
		}
	}
	return spans
}

// maxReread bounds the end of a value in which other names are still read.
const maxReread = 512

// neighbourhoods gathers the windows that each pattern must read.
type neighbourhoods struct {
	text    []byte
	windows map[*pattern][]window
	wordEnd int // the latest that was looked for
}

// add notes the window around a keyword, if anything there looks random: a little before
// it, and up to the end of a word some way after it. A word too long to be a secret is cut.
func (n *neighbourhoods) add(p *pattern, at int) {
	const before, after = 100, 160
	w := window{max(at-before, 0), min(at+after, len(n.text))}
	w.start += bytes.LastIndexAny(n.text[w.start:at], " \n") + 1
	if !looksRandom(n.text[w.start:w.end]) {
		return
	}
	for n.wordEnd = max(n.wordEnd, w.end); n.wordEnd < len(n.text); n.wordEnd++ {
		if c := n.text[n.wordEnd]; c == ' ' || c == '\n' || c == '"' {
			break
		}
	}
	if n.wordEnd-w.end < maxKnown {
		w.end = min(n.wordEnd+1, len(n.text))
	}
	if n.windows == nil {
		n.windows = map[*pattern][]window{}
	}
	windows := n.windows[p]
	if last := len(windows) - 1; last >= 0 && w.start <= windows[last].end {
		windows[last].end = max(windows[last].end, w.end)
	} else {
		n.windows[p] = append(windows, w)
	}
}

func (p *pattern) find(text []byte) []span {
	var spans []span
	for _, match := range p.regexp().FindAllSubmatchIndex(text, -1) {
		start, end := p.secret(match)
		s := spanOf(text, start, end)
		if len(s.value) >= minLearnt && entropy(s.value) >= p.minEntropy && !strings.HasSuffix(s.value, "EXAMPLE") {
			spans = append(spans, s)
		}
	}
	return spans
}

// secret returns where in a match the secret is. Some expressions have a group for
// another reason, and a group that short means the whole match.
func (p *pattern) secret(match []int) (start, end int) {
	for group := max(p.group, 1); 2*group < len(match); group++ {
		if start, end := match[2*group], match[2*group+1]; end-start >= minLearnt {
			return start, end
		}
	}
	return match[0], match[1]
}

// entropy returns the Shannon entropy of a text, in bits for each byte.
func entropy(text string) float64 {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	bits := 0.0
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// privateKeyBlock also matches a key that is cut off, as by head.
var privateKeyBlock = lazyRegexp(`^-----BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----` +
	`(?:(?s:[^-]|-[^-]){32,}-----END[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----|(?:\s+[A-Za-z0-9+/=]{20,})+)`)

func privateKey(text []byte, start int) []span {
	const maxBlock = 16 << 10
	if at := privateKeyBlock().FindIndex(text[start:min(len(text), start+maxBlock)]); at != nil {
		return []span{spanOf(text, start, start+at[1])}
	}
	return nil
}
