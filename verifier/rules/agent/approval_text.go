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
	"example.com/hoplog/verifier/rules/replay"
)

// Signatures cover these words, so every detail here is fixed for each version of the rules.
const (
	maxValue = 4096     // characters of one value
	maxText  = 64 << 10 // bytes, after which no more lines start
	// maxCall replaces both under /2, for a request that holds a call or a program.
	maxCall = 1 << 20

	cutNotice = "WARNING: the request is too long to show whole. The rest is sent too.\n"
)

// ApprovalText puts a recorded request into words. Whatever the agent wrote is
// quoted and stays on its line, so it cannot pass for the text around it.
func ApprovalText(version replay.Version, r *policy.Request) (string, error) {
	actions, err := Actions(version, r)
	if err != nil {
		return "", err
	}
	d := description{v1: version == replay.V1, maxValue: maxValue, maxText: maxText}
	if !d.v1 {
		actions = d.arrange(r, actions)
	}
	for _, a := range actions {
		d.action(r, a)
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
	v1                bool
	maxValue, maxText int
	cut               bool
}

// arrange returns the actions in the order in which /2 shows them, and makes room for a whole command.
func (d *description) arrange(r *policy.Request, actions []*policy.Action) []*policy.Action {
	if r.Route == policy.RouteModel {
		// The conversation comes last, so that it cannot crowd out a hosted tool.
		return append(actions[1:], actions[0])
	}
	if r.Route != policy.RouteHTTP || len(actions) > 1 {
		d.maxValue = maxCall
		d.maxText = maxCall
	}
	if r.Route == policy.RouteCall {
		return actions[:1] // both actions are the one call
	}
	return actions
}

func (d *description) action(r *policy.Request, a *policy.Action) {
	switch {
	case a.Origin == policy.Hosted && a.Type == policy.TypeTool:
		d.line("Let the model's provider run the tool " + d.word(a.Tool))
	case a.Origin == policy.Hosted:
		d.line("Let the model's provider send " + a.Method + " to " + d.quote(a.Authority()+a.Path))
		return
	case a.Type == policy.TypeExec:
		d.line("Run the command " + d.quote(a.Text()))
	case a.Type == policy.TypeTool:
		d.line("Call the tool " + d.word(a.Tool))
	case r.Route == policy.RouteInput:
		d.line("Let the MCP server ask the agent for " + d.word(a.Method))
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
	switch {
	case r.Upload > 0:
		d.cut = true
		d.line(fmt.Sprintf("  body: %d bytes", r.Upload))
	case a.Args == nil:
		d.line("  body: " + d.quote(a.Text()))
	case string(a.Args) != "{}":
		d.value(jsontext.NewDecoder(bytes.NewBuffer(a.Args)), "")
	}
}

func (d *description) full() bool {
	full := d.Len() >= d.maxText
	d.cut = d.cut || full
	return full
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
		text += end.String()
		if n > 0 {
			return
		}
	case '"':
		text = d.quote(text)
	case '0':
		if n, err := strconv.ParseUint(text, 10, 63); err == nil && cents.MatchString(path) {
			text += fmt.Sprintf(" (%d.%02d)", n/100, n%100)
		} else if len(text) > maxValue {
			text = text[:maxValue] + "..."
			d.cut = true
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
	var previous rune
	for n := 0; s != ""; n++ {
		if n == d.maxValue {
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
		case !d.legible(previous, r):
			out = fmt.Appendf(out, `\u{%x}`, r)
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
		previous = r
	}
	return string(out) + `"`
}

// shown lists the ranges that stand for themselves: left-to-right letters and
// common signs. It is spelt out because Go's Unicode tables change, and an old
// approval must verify for ever.
var shown = ranges{
	{0x20, 0x7e}, {0xa1, 0xac}, {0xae, 0x24f}, {0x391, 0x3a1}, {0x3a3, 0x481}, {0x48a, 0x52f},
	{0x1e00, 0x1eff}, {0x2010, 0x201b}, {0x2026, 0x2026}, {0x20a0, 0x20bf}, {0x3001, 0x3011},
	{0x3041, 0x3096}, {0x30a1, 0x30ff}, {0x4e00, 0x9fef}, {0xac00, 0xd7a3},
}

// The /2 rules also show these: the letters, digits and vowel signs of Armenian,
// Hebrew, Arabic, Devanagari, Bengali, Tamil, Thai and Georgian, more
// punctuation, and emoji. None of them is a control of direction, or invisible.
var (
	moreShown = ranges{
		{0x386, 0x38a}, {0x531, 0x556}, {0x561, 0x587}, {0x5d0, 0x5ea}, {0x60c, 0x60c}, {0x61b, 0x61b}, {0x61f,
			0x6d3},
		{0x6f0, 0x6f9}, {0x901, 0x97f}, {0x985, 0x9b9}, {0x9be, 0x9ce}, {0xb85, 0xbcd}, {0xe01, 0xe3a}, {0xe40,
			0xe5b},
		{0x10d0, 0x10fa}, {0x2022, 0x2022}, {0x2190, 0x2194}, {0xff01, 0xff01}, {0xff08, 0xff09}, {0xff0c, 0xff0c},
		{0xff1a, 0xff1b}, {0xff1f, 0xff1f},
	}
	emoji = ranges{
		{0x2600, 0x275a}, {0x2761, 0x27bf}, {0x2b50, 0x2b50}, {0x1f1e6, 0x1f1ff}, {0x1f300, 0x1f64f},
		{0x1f680, 0x1f6c5}, {0x1f7e0, 0x1f7eb}, {0x1f90c, 0x1f9ff}, {0x1fa70, 0x1faf8},
	}
)

type ranges [][2]rune

func (list ranges) has(r rune) bool {
	return slices.ContainsFunc(list, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
}

func (d *description) legible(previous, r rune) bool {
	const emojiStyle, joiner = 0xfe0f, 0x200d
	if d.v1 || shown.has(r) {
		return shown.has(r)
	}
	return moreShown.has(r) || emoji.has(r) || (r == emojiStyle || r == joiner) && emoji.has(previous)
}
