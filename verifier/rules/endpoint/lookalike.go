package endpointrules

import (
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

// longBrand is the length from which a brand is recognised inside a word, or
// with one typo. Shorter ones are too often part of an honest name.
const longBrand = 6

// A brand is a protected domain, known by its first label.
type brand struct {
	domain, label, shape string
}

func newBrand(domain string) brand {
	label, _, _ := strings.Cut(domain, ".")
	return brand{domain, label, shape(label)}
}

// confusable maps what passes for a Latin letter to that letter, and Latin
// letters that pass for each other to one of them.
var confusable = func() *strings.Replacer {
	pairs := []string{"rn", "m", "vv", "w"}
	for _, set := range []string{
		"a4аαɑ", "bь", "cсϲ", "dԁ", "e3еε", "gɡ", "hһ", "jј", "kкκ", "li1іιıӏł", "mм", "nпη",
		"o0оοø", "pрρ", "qԛ", "s5ѕ", "tтτ", "uυ", "vν", "wԝω", "xхχ", "yуγ",
	} {
		for _, other := range set[1:] {
			pairs = append(pairs, string(other), set[:1])
		}
	}
	return strings.NewReplacer(pairs...)
}()

// shape is the same for names that look the same.
func shape(name string) string {
	return confusable.Replace(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f { // accents
			return -1
		}
		return r
	}, text.NFKD(name)))
}

// resembled returns the first protected domain that a host imitates, if any.
func resembled(host string, brands []brand) string {
	if slices.ContainsFunc(brands, func(b brand) bool { return under(host, b.domain) }) {
		return ""
	}
	labels := strings.Split(host, ".")
	for i, label := range labels[:len(labels)-1] {
		look := shape(label)
		words := append(strings.Split(look, "-"), strings.ReplaceAll(look, "-", ""))
		for _, b := range brands {
			if label == b.label && national(labels[i+1:]) {
				continue
			}
			if slices.ContainsFunc(words, b.imitatedBy) || look == b.shape {
				return b.domain
			}
		}
	}
	return ""
}

func (b brand) imitatedBy(word string) bool {
	return word == b.shape || len(b.label) >= longBrand && (strings.Contains(word, b.shape) || oneTypo(word, b.shape))
}

// national reports whether labels are a country's suffix, as in de or co.uk.
// A brand there is taken for the brand's own.
func national(labels []string) bool {
	if len(labels) == 2 && (labels[0] == "co" || labels[0] == "com") {
		labels = labels[1:]
	}
	return len(labels) == 1 && len(labels[0]) == 2
}

// oneTypo reports whether a is b with one character added, dropped or changed,
// or with two neighbours swapped.
func oneTypo(first, second string) bool {
	a, b := []rune(first), []rune(second)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
