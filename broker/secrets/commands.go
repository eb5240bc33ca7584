package secrets

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
)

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
	{[]string{"configure set"}, lazyRegexp(`configure set \S*(?:secret_access_key|session_token)\s+` + argument)},
	{[]string{"identified by"}, lazyRegexp(`(?i)identified by\s+['"]([^'"]+)['"]`)},
	{[]string{":5432:", ":*:"}, lazyRegexp(`:(?:5432|\*):[\w*-]+:[\w*.@-]+:([^\s"]+)`)}, // a line of .pgpass
	{netKeywords, lazyRegexp(`(?i)net1?(?:\.exe"?)?\s+user\s+\S+\s+` + argument)},
	{netKeywords, lazyRegexp(`(?i)net1?(?:\.exe"?)?\s+use\s+(?:\S+\s+)?\\\\\S+\s+(?:/\S+\s+)*` + argument)},
}

var netKeywords = []string{"net use", "net1 use", "net.exe", "net1.exe"}

var commandIndex = sync.OnceValue(func() *index[int] {
	x := new(index[int])
	for i, c := range commands {
		for _, word := range c.keywords {
			x.add(word, i)
		}
	}
	return x
})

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
	for hit := range commandIndex().hits(line) {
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

// inCommand searches the last argument of what may be a command line, for a
// password that only the program's name gives away.
func inCommand(earlier [][]byte, raw []byte) []span {
	const maxArgs, maxProgram = 32, 256
	if len(earlier) > maxArgs || len(earlier[0]) > maxProgram || len(raw) > maxCommand {
		return nil
	}
	// Such a password follows a flag or a setting's name, or is joined to a flag, except in Windows' net commands.
	last := earlier[len(earlier)-1]
	isPlaced := isFlag(last) || bytes.HasPrefix(raw, []byte("-")) || bytes.Contains(last, []byte("aws_"))
	if !isPlaced && !bytes.Contains(earlier[0], []byte("net")) {
		return nil
	}
	var line []byte
	for _, arg := range earlier {
		line = append(append(line, arg[:min(len(arg), maxProgram)]...), ' ')
	}
	line = unescape(line, false).text
	plain := unescape(raw, false)
	spans := slices.DeleteFunc(byCommand(append(line, plain.text...)), func(s span) bool { return s.start < len(line) })
	return plain.original(shift(spans, -len(line)))
}
