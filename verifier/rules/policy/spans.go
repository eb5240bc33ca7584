package policy

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxNesting bounds how deep JSON inside JSON strings is searched. Models and
// MCP servers both wrap arguments and results that way.
const maxNesting = 3

func (p *Policy) headerSpans(name, value string) []span {
	switch {
	case p.hidesHeader(name):
		return []span{{end: len(value)}}
	case containsFold([]string{"Referer", "Location"}, name):
		return p.urlSpans(value, true)
	case containsFold([]string{"Host", "Content-Type", "Content-Encoding"}, name):
		return nil // they say how the rest is read
	}
	return p.patternSpans([]byte(value))
}

// urlSpans leaves the path alone unless asked: an upstream's is the operator's own.
func (p *Policy) urlSpans(address string, inPath bool) []span {
	var spans []span
	before, query, _ := strings.Cut(address, "?")
	path := 0
	if scheme, rest, ok := strings.Cut(before, "://"); ok {
		start := len(scheme) + len("://")
		path = start + strings.IndexAny(rest+"/", "/#")
		if at := strings.LastIndexByte(address[start:path], '@'); at > 0 {
			spans = append(spans, span{start: start, end: start + at})
		}
	}
	if inPath && p.patterns != nil {
		spans = append(spans, shift(p.pathSpans(before[path:]), path)...)
	}
	if p.HidesContent() {
		spans = append(spans, shift(p.fieldSpans(queryFields(query)), len(before)+1)...)
	}
	return spans
}

// pathSpans hides a segment whole, unless a server might read it as more than
// one name. Rules must see such a segment, or a match could carry ".." past them.
func (p *Policy) pathSpans(path string) []span {
	var spans []span
	at := 0
	for segment := range strings.SplitSeq(path, "/") {
		name, err := url.PathUnescape(segment)
		plain := err == nil && strings.Trim(name, ".") != "" && !strings.ContainsAny(name, "/\\;%#\x00")
		if plain && len(p.patternSpans([]byte(name))) > 0 {
			spans = append(spans, span{start: at, end: at + len(segment), byPattern: true})
		}
		at += len(segment) + 1
	}
	return spans
}

func shift(spans []span, by int) []span {
	for i := range spans {
		spans[i].start += by
		spans[i].end += by
	}
	return spans
}

func (p *Policy) bodySpans(r *Request) []span {
	if !p.HidesContent() || len(r.Body) == 0 {
		return nil
	}
	isJSON, opaque := classify(r.Header, r.Body)
	if opaque != nil || r.Route == RouteMCP && !isJSON {
		return []span{{end: len(r.Body)}}
	}
	switch fields, isForm := formFields(r.Header, r.Body); {
	case isJSON:
		return p.jsonSpans(r.Body, 0, envelopeOf(r.Route))
	case isForm:
		return p.fieldSpans(fields)
	case r.Route == RouteAnswer:
		// A stream may split a value over its events, so the recorder's own search hides it.
		return nil
	}
	return p.patternSpans(r.Body)
}

// fieldSpans hides a form's value whole, whichever way it came to be hidden.
func (p *Policy) fieldSpans(fields []field) []span {
	var spans []span
	for _, f := range fields {
		if byName := p.hidesField(f.name); byName || len(p.patternSpans([]byte(f.value))) > 0 {
			spans = append(spans, span{start: f.start, end: f.end, byPattern: !byName})
		}
	}
	return spans
}

func (p *Policy) patternSpans(text []byte) []span {
	var spans []span
	for _, pattern := range p.patterns {
		for _, at := range pattern.FindAllIndex(text, -1) {
			spans = append(spans, span{start: at[0], end: at[1], byPattern: true})
		}
	}
	return spans
}

func (p *Policy) textSpans(text []byte, nesting int) []span {
	if nesting < maxNesting && resemblesJSON(text) && validJSON(text) {
		return p.jsonSpans(text, nesting, envelopeOf(""))
	}
	return p.patternSpans(text)
}

// An envelope lists the places that say what a message does. Hiding a field called
// "name" must not hide the tool's.
var (
	rpcEnvelope  = []jsontext.Pointer{"/method", "/params", "/params/name", "/params/arguments"}
	callEnvelope = []jsontext.Pointer{"/id", "/name", "/names", "/args", "/input", "/hosted"}
	execEnvelope = []jsontext.Pointer{"/program", "/argv", "/dir"}
)

func envelopeOf(route Route) []jsontext.Pointer {
	switch route {
	case RouteCall:
		return callEnvelope
	case RouteExec:
		return execEnvelope
	}
	return rpcEnvelope
}

// jsonSpans searches valid JSON.
func (p *Policy) jsonSpans(data []byte, nesting int, envelope []jsontext.Pointer) []span {
	var spans []span
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	next := func() (jsontext.Value, int) {
		value, _ := d.ReadValue()
		return value, int(d.InputOffset()) - len(value)
	}
	for kind := d.PeekKind(); kind != 0; kind = d.PeekKind() {
		parent, count := d.StackIndex(d.StackDepth())
		switch {
		case kind == '"' && parent == '{' && count%2 == 0:
			key, at := next()
			if nesting == 0 && d.StackDepth() <= 2 && slices.Contains(envelope, d.StackPointer()) {
				continue
			}
			if !p.hidesField(unquote(key)) {
				spans = append(spans, shift(p.stringSpans(key, maxNesting), at)...)
				continue
			}
			if value, at := next(); value.Kind() == '"' {
				spans = append(spans, span{start: at + 1, end: at + len(value) - 1})
			} else {
				spans = append(spans, span{start: at, end: at + len(value), quote: `"`})
			}
		case kind == '"':
			value, at := next()
			spans = append(spans, shift(p.stringSpans(value, nesting), at)...)
		case kind == '0' && p.patterns != nil:
			if value, at := next(); len(p.patternSpans(value)) > 0 {
				spans = append(spans, span{start: at, end: at + len(value), quote: `"`, byPattern: true})
			}
		default:
			d.ReadToken()
		}
	}
	return spans
}

// stringSpans searches the text of a JSON string, and gives the places in the
// string as it was written.
func (p *Policy) stringSpans(literal jsontext.Value, nesting int) []span {
	if p.patterns == nil && !bytes.ContainsAny(literal, `\`) {
		return nil // JSON with a key in it has escaped quotes
	}
	text, _ := jsontext.AppendUnquote(nil, literal)
	spans := p.textSpans(text, nesting+1)
	if len(spans) == 0 {
		return nil
	}
	offsets := make([]int32, 0, len(text)+1)
	at := 1
	for _, r := range string(text) {
		size := utf8.RuneLen(r)
		for range size {
			offsets = append(offsets, int32(at))
		}
		switch {
		case literal[at] != '\\':
			at += size
		case literal[at+1] != 'u':
			at += len(`\n`)
		case r > 0xffff:
			at += len(`\ud83d\ude00`)
		default:
			at += len(`\u0000`)
		}
	}
	offsets = append(offsets, int32(at))
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for i, s := range spans {
		spans[i] = span{int(offsets[s.start]), int(offsets[s.end]), escape.Replace(s.quote), s.byPattern}
	}
	return spans
}
