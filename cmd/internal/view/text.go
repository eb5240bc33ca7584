package view

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/text"
)

// Text returns hostile text as markup that shows every character: an invisible
// or direction-changing one becomes a labelled mark. Line feeds and tabs stay.
func Text(s string) template.HTML { return mark(s, "\n\t") }

// Short is [Text] on one line, cut to at most width characters.
func Short(width int, s string) template.HTML {
	for at := range s {
		width--
		if width < 0 {
			s = s[:at] + "…"
			break
		}
	}
	return mark(strings.NewReplacer("\n", " ↵ ", "\t", " ").Replace(s), "")
}

var escapes = regexp.MustCompile(`\\(u\{[0-9a-f]+\}|x[0-9a-f]{2}|.)`)

// Signed returns an approval's text with each line apart, and with the
// characters that it spells out marked. Its text content is exactly s.
func Signed(s string) template.HTML {
	var b strings.Builder
	for line := range strings.Lines(s) {
		b.WriteString("<span>" + escapes.ReplaceAllStringFunc(template.HTMLEscapeString(line), func(escape string) string {
			if escape[1] != 'u' && escape[1] != 'x' {
				return escape
			}
			return "<mark>" + escape + "</mark>"
		}) + "</span>")
	}
	return template.HTML(b.String())
}

func mark(s, keep string) template.HTML {
	var b strings.Builder
	// The isolate keeps right-to-left letters from moving the words around them.
	b.WriteString(`<bdi dir="ltr">`)
	start := 0
	for at := 0; at < len(s); {
		r, size := utf8.DecodeRuneInString(s[at:])
		var label string
		if r == utf8.RuneError && size == 1 {
			label = fmt.Sprintf("0x%02X", s[at])
		} else if text.Invisible(r) && !strings.ContainsRune(keep, r) {
			label = fmt.Sprintf("U+%04X", r)
		}
		if label != "" {
			b.WriteString(template.HTMLEscapeString(s[start:at]) + "<mark>" + label + "</mark>")
			start = at + size
		}
		at += size
	}
	return template.HTML(b.String() + template.HTMLEscapeString(s[start:]) + "</bdi>")
}
