package harness

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// comparedText returns all of a request that must agree with the record. That leaves out
// most of the header, the layout and order of JSON's members, and a form's boundary.
func comparedText(r policy.Request, upload io.Reader) ([]byte, error) {
	header := http.Header(r.Header)
	text := fmt.Appendf(nil, "%s %s %s %q\n", r.Route, r.Method, r.URL, header.Get("Range"))
	if upload != nil {
		sum := sha256.New()
		_, err := io.Copy(sum, upload)
		// In upper case, it cannot be taken for a random value.
		return fmt.Appendf(text, "upload %X", sum.Sum(nil)), err
	}
	text = append(text, "body "...)
	if sorted := jsontext.Value(slices.Clone(r.Body)); sorted.Format(jsontext.ReorderRawObjects(true)) == nil {
		return append(text, sorted...), nil
	}
	media, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if boundary := parameters["boundary"]; strings.HasPrefix(media, "multipart/") && boundary != "" {
		// Each part gets its length, so that no boundary can make two forms read alike.
		for part := range bytes.SplitSeq(r.Body, []byte("--"+boundary)) {
			text = fmt.Appendf(text, "part of %d lines%s", bytes.Count(part, []byte("\n")), part)
		}
		return text, nil
	}
	return append(text, r.Body...), nil
}

// The kinds of value in which a request may differ from its record.
const (
	RandomValue = "a random value"
	ClockValue  = "the time"
	HiddenValue = "a hidden value"
)

// A varyingValue is a piece of a text that may be another in each run.
type varyingValue struct{ kind, text string }

// varying matches a marker, a date with any time of day, and what random values look like.
var varying = regexp.MustCompile(`hidden(?:-json)?:[0-9a-f]{64}` +
	`|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
	`|20\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?)?` +
	`|/tmp/tmp\.?\w{8,10}|\b\d{10}\.\d{1,9}|[0-9a-f]{8,}`)

// maxRandom bounds a random value. A longer run of digits is data.
const maxRandom = 64

// splitVarying returns a text's varying values, and a digest of all the rest.
func splitVarying(text []byte) (shape record.Hash, values []varyingValue) {
	sum := sha256.New()
	at := 0
	for _, span := range varying.FindAllIndex(text, -1) {
		value := varyingValue{RandomValue, string(text[span[0]:span[1]])}
		length := 0
		switch {
		case strings.HasPrefix(value.text, "hidden"):
			value.kind = HiddenValue
		case value.text[4] == '-':
			value.kind = ClockValue
		case len(value.text) > maxRandom || spellsText(value.text):
			continue
		case !strings.Contains(value.text, "."):
			length = len(value.text)
		}
		fmt.Fprintf(sum, "%d:%s%s,%d,", span[0]-at, text[at:span[0]], value.kind, length)
		values = append(values, value)
		at = span[1]
	}
	fmt.Fprintf(sum, "%d:%s", len(text)-at, text[at:])
	return record.Hash(sum.Sum(nil)), values
}

// spellsText reports whether hex digits are an encoded sentence. Few random values of that length are.
func spellsText(digits string) bool {
	const shortest = 14
	plain, err := hex.DecodeString(digits)
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' }
	return err == nil && len(plain) >= shortest && utf8.Valid(plain) && !bytes.ContainsFunc(plain, unprintable)
}

// isDateWithin reports whether a clock value lies between two times, in any time zone.
func isDateWithin(value string, from, to time.Time) bool {
	const zones = 14 * time.Hour
	day, err := time.Parse(time.DateOnly, value[:len(time.DateOnly)])
	return err == nil && !day.After(to.Add(zones)) && day.Add(24*time.Hour).After(from.Add(-zones))
}

// sharedEnds returns how many bytes two texts have in common at their start, and after that at their end.
func sharedEnds(a, b []byte) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}

// contrast quotes two texts at the first place where they differ.
func contrast(recorded, now []byte) string {
	const before, after = 30, 50
	start, _ := sharedEnds(recorded, now)
	excerpt := func(text []byte) string {
		return strings.ToValidUTF8(string(text[max(start-before, 0):min(start+after, len(text))]), "")
	}
	return fmt.Sprintf("%q where the record has %q", excerpt(now), excerpt(recorded))
}
