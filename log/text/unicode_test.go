package text_test

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"
	"unicode"

	"example.com/hoplog/log/text"
)

// Planes 4 to 13 are empty, and 2, 3, 15 and 16 have no case or class but one.
func eachCharacter(f func(r rune)) {
	for _, span := range [][2]rune{{0, 0x1ffff}, {0x2f800, 0x2fa1f}, {0xe0000, 0xe01ff}} {
		for r := span[0]; r <= span[1]; r++ {
			f(r)
		}
	}
}

func TestUnicodeIsFrozen(t *testing.T) {
	const want = "a22f1015f6cdb50c3c337dd228f6ba7a58396308253ec82c5b39430b75b71f76"
	classes := []*unicode.RangeTable{
		unicode.Letter, unicode.Mark, unicode.Number, unicode.Digit, unicode.Cf, unicode.Cc, unicode.White_Space,
	}
	var all []rune
	var membership []byte
	eachCharacter(func(r rune) {
		var bits byte
		for i, class := range classes {
			if text.Is(class, r) {
				bits |= 1 << i
			}
		}
		all = append(all, r)
		membership = append(membership, bits)
	})
	s := string(all)
	sum := sha256.Sum256([]byte(text.Lower(s) + text.Fold(s) + text.NFKD(s) + string(membership)))
	if got := hex.EncodeToString(sum[:]); got != want {
		t.Fatalf("Unicode %s changes the case, class or decomposition of a character of 15.0 (digest %s), "+
			"so stored bundles could get other verdicts. Keep this digest: find the character by comparing with "+
			"a Go 1.26 build, and give it its old property in unicode.go, as foldedLater does.", unicode.Version, got)
	}
}

func TestFrozenCaseIsThatOfUnicode15(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{"Kelvin", "\u212aELVIN", true},
		{"ſ", "S", true},
		{"ß", "ss", false},
		{"\u0264", "\ua7cb", false}, // a pair since Unicode 16.0
		{"\ufb05", "\ufb06", false}, // folded together since 15.1
	} {
		if text.EqualFold(c.a, c.b) != c.equal || (text.Fold(c.a) == text.Fold(c.b)) != c.equal {
			t.Errorf("%+q and %+q: want equal = %v", c.a, c.b, c.equal)
		}
	}
	if got := text.Lower("ÀB\ua7cb"); got != "àb\ua7cb" {
		t.Errorf("Lower = %+q", got)
	}
}

func TestRuleNames(t *testing.T) {
	for name, want := range map[string]bool{
		"read-web 2.0_x": true, "правило": true, "e\u0301": true, strings.Repeat("é", 64): true,
		"": false, "-x": false, "\u0301e": false, "a(b)": false, "a\n": false, "\xff": false,
		strings.Repeat("a", 65): false, "\ua7cb": false,
	} {
		if text.IsRuleName(name) != want {
			t.Errorf("IsRuleName(%+q) = %v", name, !want)
		}
	}
}
