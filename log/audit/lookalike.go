package audit

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/mtibben/confusables"
	"golang.org/x/text/unicode/norm"

	"example.com/hoplog/log/text"
)

// shape is the same for subjects that a reader could take for one. It leaves out
// letter case, accents, spaces, punctuation and invisible characters, and
// replaces each character by the one that Unicode says it passes for.
func shape(subject string) string {
	var b strings.Builder
	for _, r := range norm.NFD.String(subject) {
		if r <= unicode.MaxASCII {
			b.WriteString(asciiShapes()[r])
		} else {
			b.WriteString(characterShape(string(r)))
		}
	}
	// A capital I passes for an l, and so without case an i does too.
	return strings.ReplaceAll(b.String(), "i", "l")
}

var asciiShapes = sync.OnceValue(func() []string {
	shapes := make([]string, unicode.MaxASCII+1)
	for r := range shapes {
		shapes[r] = characterShape(string(rune(r)))
	}
	return shapes
})

func characterShape(character string) string {
	// A small Cyrillic к is listed only as a capital, and a circled letter only as a compatible form.
	for _, form := range []string{character, strings.ToUpper(character), norm.NFKD.String(character)} {
		latin := skeleton(skeleton(form))
		if latin != "" && !strings.ContainsFunc(latin, func(r rune) bool { return r > unicode.MaxASCII }) {
			return latin
		}
	}
	return skeleton(skeleton(strings.ToLower(character)))
}

// skeleton returns the letters and digits of the UTS #39 skeleton, in lower case.
func skeleton(s string) string {
	visible := func(r rune) rune {
		if text.Invisible(r) {
			return -1
		}
		return r
	}
	return text.Key(confusables.Skeleton(strings.Map(visible, s)))
}

// lookAlikes returns each set of different subjects that have one shape, in the order of their first use.
func lookAlikes(subjects []string) [][]string {
	var sets [][]string
	position := map[string]int{}
	for _, subject := range subjects {
		key := shape(subject)
		i, known := position[key]
		if !known {
			i = len(sets)
			position[key] = i
			sets = append(sets, nil)
		}
		sets[i] = append(sets[i], subject)
	}
	return slices.DeleteFunc(sets, func(set []string) bool { return len(set) == 1 })
}
