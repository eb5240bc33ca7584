package endpointrules

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

const maxDomain = 253

// A Target is where a link leads.
type Target struct {
	Scheme  string     // http or https; https if the link has none
	Domain  string     // in lower case, with Punycode decoded; empty if the link leads to no web host
	Address netip.Addr // valid if Domain spells one
	Port    string     // with its colon
	Path    string     // without the query and the fragment
}

// refang undoes what analysts do to keep a link from being clicked, and what
// browsers forgive.
var refang = strings.NewReplacer("[.]", ".", "(.)", ".", "[:]", ":", "。", ".", `\`, "/", "\t", "", "\r", "", "\n", "")

// ParseTarget reads a link as leniently as a browser does. net/url refuses
// links that a browser follows, and what it refuses changes between releases.
func ParseTarget(link string) Target {
	t, rest := Target{Scheme: "https"}, refang.Replace(link)
	if scheme, after, ok := strings.Cut(rest, ":"); ok && !strings.ContainsAny(scheme, "./[") {
		switch text.Lower(scheme) {
		case "http", "hxxp", "ftp":
			t.Scheme, rest = "http", after
		case "https", "hxxps":
			rest = after
		default:
			return Target{}
		}
	}
	rest = strings.TrimLeft(rest, "/")
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if end := strings.IndexByte(rest, '/'); end >= 0 {
		rest, t.Path = rest[:end], rest[end:]
	}
	host := rest[strings.LastIndexByte(rest, '@')+1:]
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host, t.Port = host[:colon], host[colon:]
	}
	t.Domain = domainName(strings.Trim(unescape(host), "[]"))
	t.Address, _ = policy.ParseIP(t.Domain)
	return t
}

func domainName(host string) string {
	host = strings.TrimSuffix(text.Lower(host[max(len(host)-maxDomain, 0):]), ".")
	if strings.Contains(host, "xn--") {
		if decoded, err := idna.Punycode.ToUnicode(host); err == nil {
			return decoded
		}
	}
	return host
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// under reports whether a host is a domain or one of its subdomains.
func under(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

// baseName returns the last element of a Unix or Windows path. Windows drops
// the dots and spaces at its end.
func baseName(path string) string {
	return strings.Trim(strings.TrimRight(path[strings.LastIndexAny(path, `/\`)+1:], `. "'`), ` "'`)
}

func fileName(path string) string { return text.Lower(baseName(path)) }

// Program reduces a program's path to its name in lower case, without ".exe".
func Program(path string) string { return strings.TrimSuffix(fileName(path), ".exe") }

// File returns the name, in lower case, of the file that an event brought or touched.
func (e *Event) File() string {
	if e.Path == "" && e.Type == Download {
		return fileName(unescape(ParseTarget(e.URL).Path))
	}
	return fileName(e.Path)
}

// Extensions returns the last extension of a file's name, and the one before it.
func Extensions(name string) (last, inner string) {
	cut := func() string {
		dot := strings.LastIndexByte(name, '.')
		if dot < 0 {
			return ""
		}
		extension := name[dot+1:]
		name = strings.TrimRight(name[:dot], " ._\u00a0\u2800")
		return extension
	}
	last = cut()
	return last, cut()
}

// opened lists the names of the files that a process may be running or reading.
func (f *facts) opened() []string {
	names := []string{fileName(f.Process), fileName(f.Path), fileName(f.Parent)}
	isQuote := func(r rune) bool { return r == '"' || r == '\'' }
	endsWord := func(r rune) bool { return strings.ContainsRune(" \t,;&|", r) }
	for _, command := range slices.Compact([]string{f.Command, f.command}) {
		for quoted := range strings.FieldsFuncSeq(command, isQuote) {
			names = append(names, fileName(quoted))
			for word := range strings.FieldsFuncSeq(quoted, endsWord) {
				names = append(names, fileName(word))
			}
		}
	}
	if f.Hidden != nil {
		names = append(names, f.Hidden.Files...)
	}
	return names
}
