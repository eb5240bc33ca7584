package endpointrules

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	maxPattern  = 1 << 10
	maxPatterns = 256
	maxMemo     = 1 << 12

	// keyOpens is the one key that reads more than its own event: see chain.go.
	keyOpens = "opens"
)

// A Condition holds for an event if each of its keys does. A key holds if any
// of its values fits.
type Condition map[string][]string

// facts are what conditions read of one event.
type facts struct {
	*Event
	user, host       string
	file             string
	extension, inner string
	process, parent  string
	command          string // under /2, with every kind of space as a plain one
	target           Target
	matched          []bool // by rule, so far
}

func (f *facts) read(e *Event, version replay.Version) {
	clear(f.matched)
	*f = facts{
		Event: e, user: text.Lower(e.User), host: text.Lower(e.Host), file: e.File(),
		process: Program(e.Process), parent: Program(e.Parent), command: e.Command, matched: f.matched,
	}
	f.extension, f.inner = Extensions(f.file)
	if e.URL != "" {
		f.target = ParseTarget(e.URL)
	}
	if version >= replay.V2 {
		f.command = strings.Map(plainSpace, e.Command)
	}
}

// plainSpace maps what PowerShell takes for a space, and a pattern's \s does not, to a space.
func plainSpace(r rune) rune {
	const others = "\u0085\u00a0\u1680\u180e\u2028\u2029\u202f\u205f\u3000"
	if r == '\v' || r > '~' && ('\u2000' <= r && r <= '\u200a' || strings.ContainsRune(others, r)) {
		return ' '
	}
	return r
}

// A test returns what in an event fits a key, or nothing.
type test func(*facts) string

// A key is one thing that a condition can ask.
type key struct {
	name    string
	says    string // a format for what the test returned; empty if that goes without saying
	compile func(c *compiler, values []string) (test, error)
}

// keys has the cheap tests first.
var keys = []key{
	{"type", "", (*compiler).types},
	{"rule", "it matches %s", (*compiler).rules},
	{"user", "the user is %s", oneOf(text.Lower, func(f *facts) string { return f.user })},
	{"host", "the host is %s", oneOf(text.Lower, func(f *facts) string { return f.host })},
	{"parent", "the parent is %s", oneOf(Program, func(f *facts) string { return f.parent })},
	{"process", "the program is %s", oneOf(Program, func(f *facts) string { return f.process })},
	{"extension", "the file ends in .%s", oneOf(extension, func(f *facts) string { return f.extension })},
	{"inner_extension", "it poses as .%s", oneOf(extension, func(f *facts) string { return f.inner })},
	{"domain", "the link is under %s", (*compiler).domains},
	{"network", "the link names the address %s", (*compiler).networks},
	{"lookalike_of", "%s", (*compiler).lookalikes},
	{"url", "the link has %.40q", patterns("url", func(f *facts) [2]string { return [2]string{f.URL, f.URL} })},
	{"path", "the path has %.40q", patterns("path", func(f *facts) [2]string { return [2]string{f.Path, f.Path} })},
	{"command", "the command has %.40q",
		patterns("command", func(f *facts) [2]string { return [2]string{f.command, f.Command} })},
}

// KeyNames lists the keys that a condition may have.
func KeyNames() (names []string) {
	for _, k := range keys {
		names = append(names, k.name)
	}
	return append(names, keyOpens)
}

// A compiler makes the tests of one set.
type compiler struct {
	single   map[string]int // the rules so far that read one event, with their places
	patterns []pattern
}

// A matcher is a compiled condition.
type matcher struct {
	tests []test
	says  []string
	opens bool
}

func (c *compiler) matcher(condition Condition, mayOpen bool) (m matcher, err error) {
	if len(condition) == 0 {
		return m, fmt.Errorf("a condition is empty; give it one of %s", strings.Join(KeyNames(), ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(condition)) {
		switch values := condition[name]; {
		case !slices.Contains(KeyNames(), name):
			return m, fmt.Errorf("a condition has no key %.40q; it has %s", name, strings.Join(KeyNames(), ", "))
		case len(values) == 0 || slices.Contains(values, ""):
			return m, fmt.Errorf("%s has an empty value; fill it in or remove it", name)
		case name == keyOpens && (!mayOpen || !slices.Equal(values, []string{"previous"})):
			return m, fmt.Errorf(`write "opens: previous", and only in a step after the first`)
		}
	}
	m.opens = condition[keyOpens] != nil
	for _, k := range keys {
		if values := condition[k.name]; values != nil {
			t, err := k.compile(c, values)
			if err != nil {
				return m, fmt.Errorf("%s: %w", k.name, err)
			}
			m.tests = append(m.tests, t)
			m.says = append(m.says, k.says)
		}
	}
	return m, nil
}

func (m *matcher) holds(f *facts) bool {
	for _, t := range m.tests {
		if t(f) == "" {
			return false
		}
	}
	return true
}

// explain says why a matcher holds.
func (m *matcher) explain(f *facts) string {
	var reasons []string
	for i, t := range m.tests {
		if m.says[i] != "" {
			reasons = append(reasons, fmt.Sprintf(m.says[i], t(f)))
		}
	}
	return strings.Join(reasons, ", and ")
}

func extension(value string) string { return text.Lower(strings.TrimLeft(value, "*.")) }

func oneOf(normal func(string) string, field func(*facts) string) func(*compiler, []string) (test, error) {
	return func(_ *compiler, values []string) (test, error) {
		listed := map[string]string{}
		for _, value := range values {
			listed[normal(value)] = normal(value)
		}
		return func(f *facts) string { return listed[field(f)] }, nil
	}
}

func (c *compiler) types(values []string) (test, error) {
	for _, value := range values {
		if !slices.Contains(Types, text.Lower(value)) {
			return nil, fmt.Errorf("%.40q is none of %s", value, strings.Join(Types, ", "))
		}
	}
	return oneOf(text.Lower, func(f *facts) string { return f.Type })(c, values)
}

func (c *compiler) rules(names []string) (test, error) {
	places := make([]int, len(names))
	for i, name := range names {
		var ok bool
		places[i], ok = c.single[name]
		if !ok {
			return nil, fmt.Errorf("%.64q is not a rule with a when above this one", name)
		}
	}
	return func(f *facts) string {
		if i := slices.IndexFunc(places, func(place int) bool { return f.matched[place] }); i >= 0 {
			return names[i]
		}
		return ""
	}, nil
}

func domainList(values []string) ([]string, error) {
	domains := make([]string, len(values))
	for i, value := range values {
		domains[i] = domainName(strings.TrimLeft(value, "*."))
		if domains[i] == "" || strings.ContainsAny(domains[i], "/:*, ") {
			return nil, fmt.Errorf("%.80q is not a domain; write it as in example.com, one to an item", value)
		}
	}
	return domains, nil
}

func (*compiler) domains(values []string) (test, error) {
	domains, err := domainList(values)
	listed := map[string]bool{}
	for _, domain := range domains {
		listed[domain] = true
	}
	return func(f *facts) string {
		rest := f.target.Domain
		for rest != "" && !listed[rest] {
			_, rest, _ = strings.Cut(rest, ".")
		}
		return rest
	}, err
}

func (*compiler) networks(values []string) (test, error) {
	networks := make([]netip.Prefix, len(values))
	for i, value := range values {
		var err error
		networks[i], err = netip.ParsePrefix(value)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a network; write it as in 192.0.2.0/24, or 192.0.2.1/32 for one address", value)
		}
	}
	return func(f *facts) string {
		if address := f.target.Address; address.IsValid() &&
			slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(address) }) {
			return address.String()
		}
		return ""
	}, nil
}

func (*compiler) lookalikes(values []string) (test, error) {
	domains, err := domainList(values)
	var brands []brand
	for _, domain := range domains {
		brands = append(brands, newBrand(domain))
	}
	judge := memo(func(host string) string {
		if domain := resembled(host, brands); domain != "" {
			return host + " resembles " + domain
		}
		return ""
	})
	return func(f *facts) string { return judge(f.target.Domain) }, err
}

// A pattern is one regular expression of a set, for one key.
type pattern struct {
	name string // as [Hidden] lists it
	find test
}

// patterns compiles the values of a key that reads an event's text in these forms.
func patterns(key string, forms func(*facts) [2]string) func(*compiler, []string) (test, error) {
	return func(c *compiler, values []string) (test, error) {
		var all []pattern
		for _, value := range values {
			expression, err := c.expression(value)
			if err != nil {
				return nil, err
			}
			search := memo(expression.FindString)
			p := pattern{name: key + ": " + value}
			p.find = func(f *facts) string {
				texts := forms(f)
				if found := search(texts[0]); found != "" || texts[1] == texts[0] {
					return found
				}
				return search(texts[1])
			}
			all = append(all, p)
			c.patterns = append(c.patterns, p)
		}
		return func(f *facts) string {
			for _, p := range all {
				if found := p.find(f); found != "" {
					return found
				}
				if f.Hidden != nil && slices.Contains(f.Hidden.Patterns, p.name) {
					return "(hidden)"
				}
			}
			return ""
		}, nil
	}
}

func (c *compiler) expression(value string) (*regexp.Regexp, error) {
	if len(c.patterns) == maxPatterns || len(value) > maxPattern {
		return nil, fmt.Errorf("a file has at most %d patterns, of %d bytes each", maxPatterns, maxPattern)
	}
	expression, err := regexp.Compile("(?i)" + value)
	if err != nil {
		const advice = `this is a regular expression, so write a backslash as \\ inside single quotes`
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	if expression.MatchString("") {
		return nil, fmt.Errorf("the pattern %.80q matches empty text, and so every event", value)
	}
	return expression, nil
}

// memo remembers recent answers, since a day's commands and hosts mostly repeat.
func memo(f func(string) string) func(string) string {
	known := map[string]string{}
	return func(text string) string {
		answer, ok := known[text]
		if !ok {
			if len(known) == maxMemo {
				clear(known)
			}
			answer = f(text)
			if len(text) <= 512 {
				known[text] = answer
			}
		}
		return answer
	}
}
