package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// A stored bundle must get the same verdict from every build, and Go's Unicode
// tables grow with each release. So rules use the functions in this file, which
// treat any character added after Unicode 15.0 as having no case, class or
// decomposition. Unicode keeps those properties stable for older characters,
// and TestUnicodeIsFrozen fails if one moves all the same.
var frozen = rangetable.Assigned("15.0.0")

func known(r rune) bool { return r < utf8.RuneSelf || unicode.Is(frozen, r) }

// Is is [unicode.Is] as of Unicode 15.0.
func Is(class *unicode.RangeTable, r rune) bool { return known(r) && unicode.Is(class, r) }

// Lower is [strings.ToLower] as of Unicode 15.0.
func Lower(s string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); lower != r && known(r) && known(lower) {
			return lower
		}
		return r
	}, s)
}

// foldedLater lists old characters that Unicode 15.1 began to fold together.
const foldedLater = "\u0390\u1fd3\u03b0\u1fe3\ufb05\ufb06"

// Fold returns one spelling for all texts that differ only in letter case.
func Fold(s string) string { return strings.Map(foldRune, s) }

func foldRune(r rune) rune {
	if !known(r) || strings.ContainsRune(foldedLater, r) {
		return r
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if known(other) {
			least = min(least, other)
		}
	}
	return least
}

// EqualFold is [strings.EqualFold] as of Unicode 15.0.
func EqualFold(a, b string) bool {
	// Later versions only equate more, so the quick comparison can rule out.
	return a == b || strings.EqualFold(a, b) && Fold(a) == Fold(b)
}

// NFKD returns the compatibility decomposition of s as of Unicode 15.0.
func NFKD(s string) string {
	var out []byte
	start := 0
	for i, r := range s {
		if !known(r) {
			out = append(out, norm.NFKD.String(s[start:i])...)
			out = utf8.AppendRune(out, r)
			start = i + utf8.RuneLen(r)
		}
	}
	return string(out) + norm.NFKD.String(s[start:])
}

// IsRuleName reports whether s is 1 to 64 letters, digits, marks, spaces, dots,
// hyphens and underscores, starting with a letter or digit.
func IsRuleName(s string) bool {
	for i, r := range s {
		starts := Is(unicode.Letter, r) || Is(unicode.Number, r)
		continues := Is(unicode.Mark, r) || strings.ContainsRune(" ._-", r)
		if !starts && (i == 0 || !continues) {
			return false
		}
	}
	return s != "" && utf8.RuneCountInString(s) <= 64
}
