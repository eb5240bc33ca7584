package secrets

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

func isNameByte(c byte) bool { return isAlnum(c) || c == '_' || c == '-' || c == '.' }

func isFlag(arg []byte) bool {
	return len(arg) > 1 && len(arg) <= maxName && arg[0] == '-' && !bytes.ContainsAny(arg, "= ")
}

// An assignment is a name in plain text, and the reading of what follows it.
type assignment struct {
	text   []byte
	name   string
	start  int // of the name
	at     int // where the next step starts
	read   int // the end of a bare word, once that has been read
	weight weight
}

// afterName returns the secret that follows the name which holds this offset, if
// there is one. It reads a variable, a query, a form, a flag, a header, a line
// of YAML, INI, XML or source code, and a sentence. It also says how far it read.
func (f *finder) afterName(text []byte, within int) (found []span, read int) {
	start, end := within, within
	for start > 0 && within-start <= maxName && isNameByte(text[start-1]) {
		start--
	}
	for end < len(text) && end-start <= maxName && isNameByte(text[end]) {
		end++
	}
	if end == len(text) || end-start > maxName || strings.IndexByte("=:\"' \t\r\n>]", text[end]) < 0 {
		return nil, end
	}
	a := assignment{text: text, name: string(text[start:end]), start: start, at: end, weight: f.weigh(text[start:end])}
	if !f.givenOnly && (a.inQuery() || a.isFlag()) {
		a.weight = max(a.weight, weighArgument(a.name))
	}
	if a.weight == unrelated {
		return nil, end
	}
	if s := a.value(); a.weight.admits(s.value) {
		found = []span{s}
	}
	return found, max(a.at, a.read)
}

// before returns the byte in front of the name. The text starts as a line does.
func (a *assignment) before() byte {
	if a.start == 0 {
		return '\n'
	}
	return a.text[a.start-1]
}

func (a *assignment) inQuery() bool {
	return (a.before() == '?' || a.before() == '&') && a.text[a.start+len(a.name)] == '='
}

func (a *assignment) isFlag() bool { return a.name[0] == '-' }

// skip reads past the first of the prefixes that the text goes on with, and reports whether there was one.
func (a *assignment) skip(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(a.text[a.at:], []byte(prefix)) {
			a.at += len(prefix)
			return true
		}
	}
	return false
}

// skipMatch reads past what an anchored expression matches here, and reports whether it matched.
func (a *assignment) skipMatch(expression *regexp.Regexp) bool {
	match := expression.Find(a.text[a.at:min(len(a.text), a.at+maxName)])
	a.at += len(match)
	return match != nil
}

// isVariableRead reports whether the name is the quoted first argument of a call, in a variable's capitals.
func (a *assignment) isVariableRead() bool {
	return a.start >= 2 && a.text[a.start-2] == '(' && a.name == strings.ToUpper(a.name)
}

var (
	// valueOfName matches what stands between "name: DB_PASSWORD" and its value, in a list in YAML.
	valueOfName = lazyRegexp(`^\r?\n +value: +`)
	// blockStart matches what leads to a YAML value on the next line.
	blockStart = lazyRegexp(`^[|>][-+]?\r?\n +`)
	// netrcLogin matches what comes before "password" in a .netrc.
	netrcLogin = lazyRegexp(`(?:machine\s+\S+|default)\s+login\s+\S+\s+$`)
)

func (a *assignment) skipSpaces() bool {
	from := a.at
	for a.skip(" ", "\t") {
	}
	return a.at > from
}

// until returns the text from here up to the first of some bytes.
func (a *assignment) until(ends string) span {
	rest := a.text[a.at:min(len(a.text), a.at+maxKnown)]
	if end := bytes.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	return spanOf(a.text, a.at, a.at+len(rest))
}

// value returns what the name is given, or an empty span.
func (a *assignment) value() span {
	if a.before() == '<' && a.skip(">") {
		return a.until("<\r\n")
	}
	if a.before() == '"' && a.skip("\"\r\n\r\n", "\"\n\n") && bytes.HasSuffix(a.text[:a.start], []byte(`name="`)) {
		return a.until("\r\n") // a part of a multipart form
	}
	quoted := a.skip(`"`, "'")
	if quoted && a.skip(" value=") { // a field of an HTML form
		return a.word(false)
	}
	if a.skipMatch(valueOfName()) {
		return a.word(false)
	}
	if quoted && a.isVariableRead() && a.skip(", ", ",") { // a default, as in getenv("API_KEY", "...")
		return a.word(true)
	}
	a.skip("]")
	spaced := a.skipSpaces()
	switch {
	case a.skip("==", "::"):
		return span{}
	case a.skip("=>", ":=", ":"):
		a.skipSpaces()
		if a.skipMatch(blockStart()) {
			return a.word(false)
		}
		return a.word(a.before() != '/') // a flag of Windows is no code
	case a.skip("="):
		if spaced {
			a.skipSpaces()
		}
		return a.word(spaced || !a.inQuery() && !a.isFlag() && a.name != strings.ToUpper(a.name))
	case !spaced || quoted || a.skip("-"):
		return span{}
	case a.isFlag(), a.name == "password" && netrcLogin().Match(a.text[max(a.start-2*maxName, 0):a.start]):
		return a.word(false)
	}
	// In a sentence, only the value's own look tells it from the next word.
	a.skip("is: ", "is ", "was ")
	s := a.word(true)
	mixed := strings.ContainsAny(s.value, "0123456789") && !isOrdinary(s.value)
	if !mixed || len(s.value) < minLearnt-1 || a.weight < certain && !looksRandom(s.value) {
		return span{}
	}
	return s
}

// word returns a quoted string or a bare word. Where the text may be source
// code or prose, a bare word must not read as either.
func (a *assignment) word(mayBeCode bool) span {
	if a.at == len(a.text) {
		return span{}
	}
	if quote := a.text[a.at]; isQuote(quote) {
		a.at++
		a.at += schemeLength(a.text[a.at:])
		return a.quoted(quote)
	}
	if strings.HasSuffix(strings.ToLower(a.name), "cookie") {
		if s := a.until("\"'\r\n\\"); strings.Contains(s.value, "=") && !strings.Contains(s.value, "(") {
			a.weight = max(a.weight, certain)
			return s
		}
	}
	if scheme := schemeLength(a.text[a.at:]); scheme > 0 {
		a.at += scheme
		a.weight = max(a.weight, certain)
		mayBeCode = false
	}
	s := a.bare()
	if a.weight != named && (isPath(s.value) || mayBeCode && a.readsAsCode(s)) {
		return span{}
	}
	if plain, err := url.QueryUnescape(s.value); err == nil && a.inQuery() {
		s.value = plain
	}
	return s
}

func (a *assignment) quoted(quote byte) span {
	rest := a.text[a.at:min(len(a.text), a.at+maxKnown)]
	for i := 0; i < len(rest) && rest[i] != '\n'; i++ {
		switch rest[i] {
		case '\\':
			i++
		case quote:
			if isSpace(rest[0]) || rest[0] == '+' && strings.ContainsAny(string(rest[:i]), " .(") {
				return span{} // the first quote closed a string, as in "Password: " + name + "..."
			}
			return spanOf(a.text, a.at, a.at+i)
		}
	}
	return span{}
}

// nextPair matches the start of the next setting in a query, a form or a connection string.
var nextPair = lazyRegexp(`^[&;][\w.%\[\] -]{1,40}=`)

// bare returns the word that starts here, without the punctuation that ends it.
func (a *assignment) bare() span {
	text := a.text[:min(len(a.text), a.at+maxKnown)]
	end := a.at
	for ; end < len(text) && text[end] > ' '; end++ {
		var next byte
		if end+1 < len(text) {
			next = text[end+1]
		}
		c := text[end]
		if c == '\\' && strings.IndexByte(`nr"`, next) >= 0 || isQuote(c) && !isAlnum(next) || c == '<' && next == '/' ||
			c == '&' && (a.inQuery() || next == '&') || (c == '&' || c == ';') && nextPair().Match(text[end:]) {
			break
		}
	}
	a.read = end
	word := text[a.at:end]
	if a.before() != '\n' {
		word = bytes.TrimRight(word, ",;.)]}")
	}
	return spanOf(a.text, a.at, a.at+len(word))
}

var (
	// expression matches a call, an index, a member, a type or the start of a structure.
	expression = lazyRegexp(`^[&*!]?[A-Za-z_][\w.:]*[(\[<{]|^[(\[{|>]|^[&*]?[A-Za-z_]+(\d\d?)?(\??\.[A-Za-z_]\w*)+[,;)]*$`)
	// dottedValue matches a word with a dot that ends in several digits, as few members do.
	dottedValue = lazyRegexp(`^[A-Za-z]+\.[A-Za-z]+\d{2,}$`)
	identifier  = lazyRegexp(`^[&*]?[A-Za-z_]+[,;:)]*$`)
)

// readsAsCode reports whether a bare word is more likely an expression or a word of prose than a value.
func (a *assignment) readsAsCode(s span) bool {
	// A plain word is a value only at the end of its line or before the next pair, as in a file of settings.
	rest := bytes.TrimLeft(a.text[s.end:], " \t")
	last := len(rest) == 0 || strings.IndexByte("\r\n&#\\", rest[0]) >= 0 || nextPair().Match(rest)
	if expression().MatchString(s.value) {
		return !last || !dottedValue().MatchString(s.value)
	}
	if !identifier().MatchString(s.value) || looksRandom(s.value) && !hasNameKeyword([]byte(s.value)) {
		return false
	}
	return !last || strings.ContainsAny(s.value, "_,;:)") || strings.HasSuffix(strings.ToLower(a.name), strings.ToLower(s.value))
}

// schemeLength returns the length of the word and space in front of an HTTP credential.
func schemeLength(value []byte) int {
	for _, scheme := range []string{"bearer ", "basic ", "token "} {
		if len(value) > len(scheme) && endsWith(value[:len(scheme)], scheme) {
			return len(scheme)
		}
	}
	return 0
}

// inUserinfo returns the credentials of a URL whose "://" ends at this offset.
func inUserinfo(text []byte, start int) []span {
	authority := text[start:min(len(text), start+1024)]
	if end := bytes.IndexAny(authority, "/ \t\r\n\"'`<>\\"); end >= 0 {
		authority = authority[:end]
	}
	at := bytes.LastIndexByte(authority, '@')
	if at < 0 {
		return nil
	}
	var spans []span
	user, password, _ := bytes.Cut(authority[:at], []byte(":"))
	if len(user) >= 16 && looksRandom(user) {
		spans = append(spans, spanOf(text, start, start+len(user)))
	}
	if s := spanOf(text, start+at-len(password), start+at); certain.admits(s.value) {
		spans = append(spans, s)
	}
	return spans
}

// fingerprints end the names of variables whose values look random, and are public.
var fingerprints = set("sha hash commit digest checksum uuid revision rev tag sum fingerprint")

// inVariables finds a random value on a line such as those of a .env file, whatever its name.
func inVariables(text []byte) []span {
	var spans []span
	for at := 0; at < len(text); {
		line, _, _ := bytes.Cut(text[at:], []byte("\n"))
		// A tool that shows a file may number its lines, or mark them as a diff does.
		setting := bytes.TrimPrefix(bytes.TrimLeft(line, " \t0123456789→|:+-"), []byte("export "))
		start := at + len(line) - len(setting)
		at += len(line) + 1
		end := start
		for end < len(text) && end-start < maxName && (isUpper(text[end]) || isDigit(text[end]) || text[end] == '_') {
			end++
		}
		if end-start < minWord || end == len(text) || text[end] != '=' {
			continue
		}
		a := assignment{text: text, name: string(text[start:end]), start: start, at: end + 1}
		words := splitWords(a.name)
		if slices.ContainsFunc(words, func(w string) bool { return descriptions[w] || fingerprints[w] || settings[w] || w == "public" }) {
			continue
		}
		if s := a.word(false); possible.admits(s.value) {
			spans = append(spans, s)
		}
	}
	return spans
}
