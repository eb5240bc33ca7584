package agentrules

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/policy"
)

// Signatures cover these words, so every detail here is fixed for agent/1.
const (
	maxValue = 4096     // characters of one value
	maxText  = 64 << 10 // bytes, after which no more lines start

	cutNotice = "WARNING: the request is too long to show whole. The rest is sent too.\n"
)

// ApprovalText puts a recorded request into words. Whatever the agent wrote is
// quoted and stays on its line, so it cannot pass for the text around it.
func ApprovalText(r *policy.Request) (string, error) {
	actions, err := policy.Derive(r)
	if err != nil {
		return "", err
	}
	var d description
	for _, a := range actions {
		switch {
		case a.Type == policy.TypeTool:
			d.line("Call the tool " + d.word(a.Tool))
		case a.Type == policy.TypeMCP:
			d.line("Send the MCP message " + d.word(a.Method))
		case a.Type == policy.TypeAnswer && a.Tool != "":
			d.line("Let the agent see the model's call of the tool " + d.word(a.Tool))
		case a.Type == policy.TypeAnswer:
			d.line("Let the agent see the model's answer")
			d.line("  text: " + d.quote(a.Text()))
		default:
			d.line("Send " + d.word(a.Method) + " to " + a.Authority())
		}
		if a.Args == nil {
			d.line("  body: " + d.quote(a.Text()))
		} else if string(a.Args) != "{}" {
			d.value(jsontext.NewDecoder(bytes.NewBuffer(a.Args)), "")
		}
	}
	if r.URL != "" {
		d.line("URL " + d.quote(r.URL))
	}
	if r.Address.IsValid() {
		d.line("Address " + r.Address.String())
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		for _, value := range r.Header[name] {
			d.line("Header " + d.word(name) + ": " + d.quote(value))
		}
	}
	if d.cut {
		return cutNotice + d.String(), nil
	}
	return d.String(), nil
}

type description struct {
	strings.Builder
	cut bool
}

func (d *description) full() bool {
	d.cut = d.cut || d.Len() >= maxText
	return d.Len() >= maxText
}

func (d *description) line(s string) {
	if !d.full() {
		d.WriteString(s + "\n")
	}
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,128}$`)
	cents     = regexp.MustCompile(`(^|[._])cents$`)
)

// value writes one line for each leaf of a JSON value, in the order written.
func (d *description) value(json *jsontext.Decoder, path string) {
	if d.full() || len(path) > maxValue {
		d.cut = true
		json.SkipValue()
		return
	}
	token, _ := json.ReadToken()
	kind, text := token.Kind(), token.String()
	switch kind {
	case '{', '[':
		n := 0
		for ; json.PeekKind() != '}' && json.PeekKind() != ']'; n++ {
			if kind == '[' {
				d.value(json, path+"["+strconv.Itoa(n)+"]")
			} else {
				key, _ := json.ReadToken()
				d.value(json, path+"."+d.word(key.String()))
			}
		}
		end, _ := json.ReadToken()
		if text += end.String(); n > 0 {
			return
		}
	case '"':
		text = d.quote(text)
	case '0':
		if n, err := strconv.ParseUint(text, 10, 63); err == nil && cents.MatchString(path) {
			text += fmt.Sprintf(" (%d.%02d)", n/100, n%100)
		} else if len(text) > maxValue {
			text, d.cut = text[:maxValue]+"...", true
		}
	}
	if path == "" {
		path = "body"
	}
	d.line("  " + strings.TrimPrefix(path, ".") + ": " + text)
}

func (d *description) word(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return d.quote(s)
}

func (d *description) quote(s string) string {
	if policy.IsMarker(s) {
		return "(hidden)"
	}
	out := []byte{'"'}
	for n := 0; s != ""; n++ {
		if n == maxValue {
			d.cut = true
			return string(out) + `"...`
		}
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, s[0])
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case !legible(r):
			out = fmt.Appendf(out, `\u{%x}`, r)
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out) + `"`
}

// shown lists the ranges that stand for themselves: left-to-right letters and
// common signs. It is spelt out because Go's Unicode tables change, and an old
// approval must verify for ever.
var shown = [][2]rune{
	{0x20, 0x7e}, {0xa1, 0xac}, {0xae, 0x24f}, {0x391, 0x3a1}, {0x3a3, 0x481}, {0x48a, 0x52f},
	{0x1e00, 0x1eff}, {0x2010, 0x201b}, {0x2026, 0x2026}, {0x20a0, 0x20bf}, {0x3001, 0x3011},
	{0x3041, 0x3096}, {0x30a1, 0x30ff}, {0x4e00, 0x9fef}, {0xac00, 0xd7a3},
}

func legible(r rune) bool {
	return slices.ContainsFunc(shown, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
}
