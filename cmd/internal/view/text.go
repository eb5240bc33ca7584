package view

import (
	"cmp"
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"unicode"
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

// escapes matches a run of characters that an approval's text spells out, a byte, or any other escape.
var escapes = regexp.MustCompile(`\\u\{[0-9a-f]+\}(?: ?\\u\{[0-9a-f]+\})*|\\x[0-9a-f]{2}|\\.`)

var codePoint = regexp.MustCompile(`\\u\{([0-9a-f]+)\}`)

// Signed returns an approval's text with each line apart. Its text content is
// exactly s. Where that spells out visible characters, such as Arabic or an emoji,
// the style sheet draws them, isolated from the text around. All others stay marked escapes.
func Signed(s string) template.HTML {
	var b strings.Builder
	for line := range strings.Lines(s) {
		b.WriteString("<span>" + escapes.ReplaceAllStringFunc(template.HTMLEscapeString(line), markEscape) + "</span>")
	}
	return template.HTML(b.String())
}

func markEscape(escape string) string {
	if escape[1] != 'u' && escape[1] != 'x' {
		return escape
	}
	if !codePoint.MatchString(escape) {
		return "<mark>" + escape + "</mark>"
	}
	reads := codePoint.ReplaceAllStringFunc(escape, func(one string) string {
		r, _ := strconv.ParseInt(codePoint.FindStringSubmatch(one)[1], 16, 32)
		return string(rune(r))
	})
	if strings.ContainsFunc(reads, func(r rune) bool { return text.Invisible(r) || !unicode.IsPrint(r) }) {
		return "<mark>" + escape + "</mark>"
	}
	return `<i data-reads="` + template.HTMLEscapeString(reads) + `"><b>` + escape + "</b></i>"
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

// Diff returns a unified diff with its added and removed lines marked.
func Diff(hunks string) template.HTML {
	var b strings.Builder
	for line := range strings.Lines(hunks) {
		tag := cmp.Or(map[byte]string{'+': "ins", '-': "del"}[line[0]], "span")
		fmt.Fprintf(&b, "<%s>%s</%[1]s>", tag, Text(strings.TrimSuffix(line, "\n")))
	}
	return template.HTML(b.String())
}

// maxMixedWords bounds what [MixedWords] returns.
const maxMixedWords = 5

// MixedWords returns the first words that mix Latin letters with Greek or Cyrillic
// ones, which is how one name passes for another. Those letters are spelt out.
func MixedWords(s string) (mixed []string) {
	latin := func(r rune) bool { return unicode.Is(unicode.Latin, r) }
	other := func(r rune) bool { return unicode.In(r, unicode.Greek, unicode.Cyrillic) }
	for word := range strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if len(mixed) < maxMixedWords && strings.ContainsFunc(word, latin) && strings.ContainsFunc(word, other) {
			mixed = append(mixed, fmt.Sprintf("%+.60q", word))
		}
	}
	return mixed
}
