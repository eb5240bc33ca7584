package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Invisible reports whether r shows as nothing, passes for a space, moves the
// cursor or changes the direction of writing.
func Invisible(r rune) bool {
	return !unicode.IsPrint(r) || r == '\u2800' ||
		r > unicode.MaxLatin1 &&
			unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Line returns s on one line, with each invisible character spelt out as in Go.
func Line(s string) string { return escape(s, "") }

// Block is [Line], but keeps line feeds and tabs.
func Block(s string) string { return escape(s, "\n\t") }

// Short is [Line] cut to at most width characters, ending in an ellipsis if it was cut.
func Short(s string, width int) string {
	// No character shrinks when escaped, so the rest of a long text cannot matter.
	runes := []rune(Line(s[:min(len(s), utf8.UTFMax*(width+1))]))
	if len(runes) > width {
		runes = append(runes[:max(width-1, 0)], '…')
	}
	return string(runes)
}

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case Invisible(r) && !strings.ContainsRune(keep, r):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteRune(r)
		}
		s = s[size:]
	}
	return b.String()
}

// Cell returns s so that a spreadsheet reads it as text and never as a formula.
func Cell(s string) string {
	s = Block(s)
	start := strings.TrimLeft(s, " \t\n")
	if start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + s
	}
	return s
}

// JSON returns the same JSON value with each invisible character escaped.
// Encoders escape only the ASCII controls.
func JSON(encoded []byte) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r < ' ' || !Invisible(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
