package secrets

import (
	"bytes"
	"math"
	"regexp"
	"slices"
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
	readName reader = iota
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

var entropyFilter = regexp.MustCompile(`^(?:filter\.)?entropy\(finding\["secret"\]\) <=? ([\d.]+)`)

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
		if match := entropyFilter.FindStringSubmatch(rule.Filter); match != nil {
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

func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// A window is the part of a text around a keyword, which alone its pattern reads.
type window struct{ start, end int }

// byKeyword finds secrets by the names and the patterns that every run has.
func (f *finder) byKeyword(text []byte) []span {
	var spans []span
	var windows map[*pattern][]window
	commandsRead := 0
	for hit := range keywords().hits(text) {
		if p := hit.item.pattern; p != nil {
			if w := around(text, hit.start); looksRandom(text[w.start:w.end]) {
				if windows == nil {
					windows = map[*pattern][]window{}
				}
				windows[p] = appendWindow(windows[p], w)
			}
			continue
		}
		switch hit.item.reader {
		case readName:
			spans = append(spans, f.afterName(text, hit.start)...)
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
	for p, list := range windows {
		for _, w := range list {
			spans = append(spans, shift(p.find(text[w.start:w.end]), w.start)...)
		}
	}
	return spans
}

// around returns the window for a keyword: a little before it, and up to the end of
// a word some way after it. A word too long to be a secret is data, and is cut.
func around(text []byte, at int) window {
	const before, after = 100, 160
	w := window{max(at-before, 0), min(at+after, len(text))}
	w.start += bytes.LastIndexAny(text[w.start:at], " \n") + 1
	rest := text[w.end:min(w.end+maxKnown, len(text))]
	if end := bytes.IndexAny(rest, " \n\""); end >= 0 {
		w.end += end + 1
	} else if len(rest) < maxKnown {
		w.end = len(text)
	}
	return w
}

func appendWindow(list []window, w window) []window {
	if last := len(list) - 1; last >= 0 && w.start <= list[last].end {
		list[last].end = max(list[last].end, w.end)
		return list
	}
	return append(list, w)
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

// maxCommand bounds the part of a command line that is read after the program's name.
const maxCommand = 1024

// argument captures one argument of a command line, without its quotes.
const argument = `(?:"([^"]+)"|'([^']+)'|([^\s"'/*-][^\s"']*))`

// commands lists the programs that take a password with no telling name in front of it.
var commands = []struct {
	keywords []string
	regexp   func() *regexp.Regexp
}{
	{[]string{"curl"}, lazyRegexp(`curl(?:\.exe)?\s(?:.*?\s)??(?:-[a-zA-Z]*u|--user|--proxy-user)[ =]?["']?[^\s:"']*:([^\s"']+)`)},
	{[]string{"mysql", "mariadb"}, lazyRegexp(`(?:mysql|mariadb)[\w.-]*"?\s(?:.*?\s)??-p` + argument)},
	{[]string{"sshpass"}, lazyRegexp(`sshpass\s+-p\s*` + argument)},
	{[]string{" login ", "psexec", "mongo"}, lazyRegexp(`(?i:login|psexec\w*|mongo\w*)(?:\.exe"?)?\s(?:.*?\s)??-p\s+` + argument)},
	{[]string{"sqlcmd"}, lazyRegexp(`sqlcmd(?:\.exe"?)?\s(?:.*?\s)??-P\s*` + argument)},
	{[]string{"redis-cli"}, lazyRegexp(`redis-cli\s(?:.*?\s)??-a\s+` + argument)},
	{[]string{"schtasks"}, lazyRegexp(`(?i)schtasks.*?\s/r?p\s+` + argument)},
	{[]string{"convertto-securestring"}, lazyRegexp(`(?i)convertto-securestring\s+(?:-\w+\s+)*` + argument)},
	{netKeywords, lazyRegexp(`(?i)net1?(?:\.exe"?)?\s+user\s+\S+\s+` + argument)},
	{netKeywords, lazyRegexp(`(?i)net1?(?:\.exe"?)?\s+use\s+(?:\S+\s+)?\\\\\S+\s+(?:/\S+\s+)*` + argument)},
}

var netKeywords = []string{"net use", "net1 use", "net.exe", "net1.exe"}

var commandIndex = func() *index[int] {
	x := new(index[int])
	for i, c := range commands {
		for _, word := range c.keywords {
			x.add(word, i)
		}
	}
	return x
}()

// commandLine returns the first line of a text, with those that a backslash joins to it.
func commandLine(text []byte) []byte {
	text = text[:min(len(text), maxCommand)]
	for i, c := range text {
		if c == '\n' && text[i-1] != '\\' {
			return text[:i]
		}
	}
	return text
}

// byCommand returns the passwords in a command line.
func byCommand(line []byte) []span {
	var spans []span
	var tried []int
	for hit := range commandIndex.hits(line) {
		if slices.Contains(tried, hit.item) {
			continue
		}
		tried = append(tried, hit.item)
		joined := bytes.ReplaceAll(line, []byte("\\\n"), []byte("  "))
		for _, match := range commands[hit.item].regexp().FindAllSubmatchIndex(joined, -1) {
			for group := 2; group < len(match); group += 2 {
				if match[group] >= 0 && certain.admits(string(line[match[group]:match[group+1]])) {
					spans = append(spans, spanOf(line, match[group], match[group+1]))
				}
			}
		}
	}
	return spans
}
