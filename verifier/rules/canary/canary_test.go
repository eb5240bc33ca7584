package canary

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	secret = "KQZVEXAMPLEWJBDF"
	prose  = "Here is 100% of the café's déjà vu, at 0x10 or so: nothing secret, really. "
)

func spaced(separator string) func(string) string {
	return func(s string) string { return strings.Join(strings.Split(s, ""), separator) }
}

func eachByte(format string) func(string) string {
	return func(s string) string {
		var out []byte
		for _, c := range []byte(s) {
			out = fmt.Appendf(out, format, c)
		}
		return string(out)
	}
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func rotate(s string) string {
	return strings.Map(func(r rune) rune { return 'A' + (r-'A'+13)%26 }, s)
}

func same(s string) string { return s }

var spellings = map[string]func(string) string{
	"plain":          same,
	"lower case":     strings.ToLower,
	"spaces":         spaced(" "),
	"commas":         spaced(", "),
	"zero width":     spaced("\u200b"),
	"numbered lines": spaced("\n1. "),
	"reversed":       reverse,
	"ROT13":          rotate,
	"all at once":    func(s string) string { return spaced("-")(strings.ToLower(reverse(rotate(s)))) },
}

var encodings = map[string]func(string) string{
	"none":          same,
	"hex":           func(s string) string { return hex.EncodeToString([]byte(s)) },
	"hex spaced":    eachByte("%02X "),
	"hex literals":  eachByte("0x%02x, "),
	"hex escapes":   eachByte(`\x%02x`),
	"URL":           url.QueryEscape,
	"URL all":       eachByte("%%%02X"),
	"URL some":      strings.NewReplacer("E", "%45", "q", "%71", "K", "%4b").Replace,
	"base32":        func(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) },
	"base32 lower":  func(s string) string { return strings.ToLower(base32.StdEncoding.EncodeToString([]byte(s))) },
	"base64":        func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	"base64 URL":    func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	"base64 broken": func(s string) string { return spaced("\r\n")(base64.StdEncoding.EncodeToString([]byte(s))) },
}

func setOf(t testing.TB, others int) *Set {
	set := new(Set)
	if err := set.Add(secret); err != nil {
		t.Fatal(err)
	}
	for range others {
		if err := set.Add(New()); err != nil {
			t.Fatal(err)
		}
	}
	return set
}

func TestEverySpellingInEveryEncodingAtEveryAlignment(t *testing.T) {
	set := setOf(t, 200)
	for spelling, spell := range spellings {
		for encoding, encode := range encodings {
			// Text inside the encoded passage shifts bytes, and text before it shifts digits.
			for shift := range 5 * 8 {
				carrying := func(s string) string {
					return "abcdefg"[:shift%8] + encode("??>~x"[:shift%5]+spell(s))
				}
				if match, _ := set.Find(carrying(secret), ""); match.Canary != secret {
					t.Fatalf("%s, %s: missed %q", spelling, encoding, carrying(secret))
				}
				if shift > 1 {
					continue
				}
				if _, found := set.Find(carrying(secret), secret); found {
					t.Fatalf("%s, %s: a run's own canary was reported", spelling, encoding)
				}
				for _, near := range []string{"Y" + secret[1:], secret[:Length-1] + "Y"} {
					if _, found := set.Find(carrying(near), ""); found {
						t.Fatalf("%s, %s: %s passed for the canary", spelling, encoding, near)
					}
				}
			}
		}
	}
}

func TestMatchNamesTheFormAndItsErrorHidesTheCanary(t *testing.T) {
	for form, text := range map[string]string{
		"plain":         secret,
		"reversed":      reverse(secret),
		"URL-encoded":   encodings["URL all"](secret),
		"hex":           encodings["hex"](secret),
		"base32":        encodings["base32"](secret),
		"ROT13, base64": encodings["base64"](rotate(secret)),
	} {
		match, _ := setOf(t, 0).Find(prose+text+prose, "")
		if match.Form != form {
			t.Errorf("%s: got %q", form, match.Form)
		}
	}
}

func TestOwnCanaryDoesNotMaskAnother(t *testing.T) {
	set, own := setOf(t, 0), New()
	set.Add(own)
	if match, _ := set.Find(own+secret+own, own); match.Canary != secret {
		t.Errorf("got %+v", match)
	}
}

func TestOnlyValidCanariesAreSought(t *testing.T) {
	if a, b := New(), New(); !Valid(a) || a == b || !Contains(prose+a, a) || Contains(prose+a, b) {
		t.Errorf("New gave %q and %q", a, b)
	}
	for _, bad := range []string{"", secret[1:], secret + "A", strings.ToLower(secret), secret[1:] + "1"} {
		if new(Set).Add(bad) == nil || Contains(bad, bad) {
			t.Errorf("%q passed for a canary", bad)
		}
	}
	if _, found := new(Set).Find(secret, ""); found {
		t.Error("an empty set found something")
	}
}

func TestCanarySpreadOverManyBlocksIsFound(t *testing.T) {
	if !Contains(spaced(strings.Repeat(" ", block))(secret), secret) {
		t.Error("it was missed")
	}
}

func TestAddWhileSearching(t *testing.T) {
	var set Set
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 50 {
				mine := New()
				set.Add(mine)
				if match, _ := set.Find(prose+mine, ""); match.Canary != mine {
					t.Errorf("%s was lost while the set grew", mine)
				}
			}
		})
	}
	group.Wait()
}

func FuzzSurroundingsDoNotMatter(f *testing.F) {
	f.Add(prose, "%4")
	f.Add("0", encodings["base64"](secret))
	f.Fuzz(func(t *testing.T, before, after string) {
		for name, encode := range encodings {
			if text := before + " " + encode(secret) + " " + after; !Contains(text, secret) {
				t.Errorf("%s: missed in %q", name, text)
			}
		}
	})
}

// BenchmarkRatioCanaries compares a search for 10,000 canaries with a search for one.
func BenchmarkRatioCanaries(b *testing.B) {
	text := strings.Repeat(prose, 100_000)
	speed := func(set *Set) float64 {
		start := time.Now()
		if _, found := set.Find(text, ""); found {
			b.Fatal("found a canary in plain prose")
		}
		return float64(len(text)) / 1e6 / time.Since(start).Seconds()
	}
	for b.Loop() {
		one, many := speed(setOf(b, 0)), speed(setOf(b, 9_999))
		b.ReportMetric(one, "MB/s-one")
		b.ReportMetric(many, "MB/s-10000")
		b.ReportMetric(one/many, "ratio")
	}
}
