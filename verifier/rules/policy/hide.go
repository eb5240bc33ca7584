package policy

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// A marker stands where hidden bytes were: "hidden:" and their commitment in
// hex. A JSON value that is not a string gets "hidden-json:" and quotes, which
// go away again when it is put back.
const (
	markerPrefix = "hidden:"
	jsonPrefix   = "hidden-json:"
	markerSize   = len(markerPrefix) + 64
)

var marker = regexp.MustCompile(`hidden(?:-json)?:([0-9a-f]{64})`)

// IsMarker reports whether s is all one marker.
func IsMarker(s string) bool {
	return len(s) <= len(jsonPrefix)+64 && strings.HasPrefix(s, "hidden") && marker.FindString(s) == s
}

// NewMarker returns the marker for a commitment. For a JSON value that is not a
// string, quote is the quote that the marker needs, escaped for its place.
func NewMarker(commitment record.Hash, quote string) string {
	if quote == "" {
		return markerPrefix + commitment.String()
	}
	return quote + jsonPrefix + commitment.String() + quote
}

// FindMarkers returns the start and the end of each marker in a text.
func FindMarkers(data []byte) [][]int { return marker.FindAllIndex(data, -1) }

// A Commit function keeps a value secret and returns its commitment.
type Commit func(value []byte) record.Hash

// credential matches the names of headers that are hidden under every policy.
var credential = regexp.MustCompile(
	`(?i)authorization|authentication|cookie|api[-_]?key|secret|passw|credential|[-_](auth|key|token)$|^token$`)

// IsCredentialHeader reports whether every policy hides a header.
func IsCredentialHeader(name string) bool {
	return mayNameCredential(name) && !text.EqualFold(name, "Sec-WebSocket-Key") && credential.MatchString(name)
}

// credentialWords holds a part of each name that credential matches.
var credentialWords = []string{"auth", "cookie", "key", "secret", "passw", "credential", "token"}

// mayNameCredential spares the ordinary headers of each request the regular expression, which is slow.
func mayNameCredential(name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return true
	}
	lower := text.Lower(name)
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(lower, word) })
}

func (p *Policy) hidesHeader(name string) bool {
	return IsCredentialHeader(name) || containsFold(p.Hidden.Headers, name)
}

func (p *Policy) hidesField(name string) bool { return containsFold(p.Hidden.Fields, name) }

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return text.EqualFold(item, s) })
}

// A span is a run of bytes to hide.
type span struct {
	start, end int
	quote      string // for a JSON value that is not a string: a quote, escaped as its place needs
	byPattern  bool
}

// Hide returns the request as it is recorded and judged: with a marker in place
// of each hidden value, and every other byte as it was. It leaves r alone.
func (p *Policy) Hide(r Request, commit Commit) Request {
	p.eachPart(&r, func(part []byte, spans []span) []byte { return replace(part, spans, commit) })
	return r
}

// HideFields returns JSON with a marker in place of each field that the policy
// hides by name. It returns any other text as it is.
func (p *Policy) HideFields(data []byte, commit Commit) []byte {
	spans := slices.DeleteFunc(p.textSpans(data, 0), func(s span) bool { return s.byPattern })
	return replace(data, spans, commit)
}

// eachPart replaces the URL, each header value and the body with what edit
// makes of it and its spans.
func (p *Policy) eachPart(r *Request, edit func(part []byte, spans []span) []byte) {
	r.URL = string(edit([]byte(r.URL), p.urlSpans(r.URL, r.Route == RouteHTTP)))
	r.Body = edit(r.Body, p.bodySpans(r))
	header := make(map[string][]string, len(r.Header))
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			header[name] = append(header[name], string(edit([]byte(value), p.headerSpans(name, value))))
		}
	}
	r.Header = header
}

func replace(part []byte, spans []span, commit Commit) []byte {
	if len(spans) == 0 {
		return part
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var out []byte
	at := 0
	for i, s := range spans {
		if s.start < at || s.start == s.end {
			continue
		}
		// Patterns can overlap; one marker then covers them all.
		for _, next := range spans[i+1:] {
			if next.start >= s.end {
				break
			}
			s.end = max(s.end, next.end)
		}
		out = append(out, part[at:s.start]...)
		out = append(out, NewMarker(commit(part[s.start:s.end]), s.quote)...)
		at = s.end
	}
	return append(out, part[at:]...)
}

// Markers audits a recorded request. It returns the commitments whose markers
// stand where the policy hides, and whether a value that it hides by name is
// exposed. A commitment maps to true if only a pattern can account for it,
// which [Policy.MatchesPattern] can confirm once the value is disclosed.
func (p *Policy) Markers(r Request) (found map[record.Hash]bool, exposed bool) {
	found = map[record.Hash]bool{}
	note := func(digits []byte, byPattern bool) {
		var commitment record.Hash
		commitment.UnmarshalText(digits)
		if earlier, ok := found[commitment]; !ok || earlier {
			found[commitment] = byPattern
		}
	}
	p.eachPart(&r, func(part []byte, spans []span) []byte {
		if len(p.patterns) > 0 {
			for _, match := range marker.FindAllSubmatch(part, -1) {
				note(match[1], true)
			}
		}
		for _, s := range spans {
			switch value := part[s.start:s.end]; {
			case s.byPattern || len(value) == 0:
			case IsMarker(string(value)):
				note(value[len(value)-64:], false)
			default:
				exposed = true
			}
		}
		return part
	})
	if p.HidesContent() && len(r.Body) == markerSize && IsMarker(string(r.Body)) {
		note(r.Body[len(markerPrefix):], false) // such a request is always denied
	}
	return found, exposed
}

// MatchesPattern reports whether a disclosed value, as it was written in JSON
// or in a URL, is one that a hidden pattern matches.
func (p *Policy) MatchesPattern(value []byte) bool {
	inPath, _ := url.PathUnescape(string(value))
	readings := []string{string(value), inPath, queryFields("=" + string(value))[0].value}
	for range maxNesting {
		value = []byte(unquote(slices.Concat([]byte(`"`), value, []byte(`"`))))
		readings = append(readings, string(value))
	}
	return slices.ContainsFunc(p.patterns, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(readings, pattern.MatchString)
	})
}
