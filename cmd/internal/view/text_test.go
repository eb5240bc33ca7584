package view

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
)

var ourTags = regexp.MustCompile(`</?(mark|span|bdi)( dir="ltr")?>`)

func FuzzHostileText(f *testing.F) {
	for _, seed := range []string{"", "<b onclick='x'>&amp;", "a\u202eb\u200b\xff\r\n", `"\u{202e}" \\u{41} \<\x1b`, "\U000e0041</bdi>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, markup := range []string{string(Text(s)), string(Short(8, s))} {
			hidden := func(r rune) bool { return text.Invisible(r) && r != '\n' && r != '\t' }
			if rest := ourTags.ReplaceAllString(markup, ""); strings.ContainsAny(rest, `<>"'`) || strings.ContainsFunc(rest, hidden) || !utf8.ValidString(rest) {
				t.Errorf("%q gives %q", s, markup)
			}
		}
		// An approval's text has been through Describe, which leaves no NUL.
		rest := ourTags.ReplaceAllString(string(Signed(s)), "")
		if strings.ContainsAny(rest, "<>") || html.UnescapeString(rest) != s && !strings.Contains(s, "\x00") {
			t.Errorf("%q is shown as %q", s, Signed(s))
		}
	})
}

func TestEveryCheckHasPlainWords(t *testing.T) {
	for _, name := range verifier.CheckNames() {
		if !strings.HasSuffix(claim(name), "?") {
			t.Errorf("%s has no question", name)
		}
	}
}

func TestSignedTextDrawsOnlyVisibleCharacters(t *testing.T) {
	got := string(Signed(`to: "\u{645}\u{646}" \u{202e} \\u{41}`))
	for _, want := range []string{`<i data-reads="من"><b>\u{645}\u{646}</b></i>`, `<mark>\u{202e}</mark>`, ` \\u{41}<`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestWordsThatMixAlphabetsAreNamed(t *testing.T) {
	got := MixedWords("to: \"p\u0430ypal.com\", привет and café")
	if len(got) != 1 || got[0] != `"p\u0430ypal"` {
		t.Errorf("got %q", got)
	}
}
