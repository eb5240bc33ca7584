package plain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/hoplog/log/record/plain"
)

func ExampleLine() {
	fmt.Println(plain.Line("pay \u202e0001\u202c\x1b[2J\n\U000e0041é\xff"))
	// Output: pay \u202e0001\u202c\x1b[2J\n\U000e0041é\xff
}

func TestNothingInvisibleIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		short := plain.Short(text, 12)
		for _, shown := range []string{plain.Line(text), short, strings.NewReplacer("\n", "", "\t", "").Replace(plain.Text(text))} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, plain.Invisible) {
				t.Fatalf("%q shows as %q", text, shown)
			}
		}
		if utf8.RuneCountInString(short) > 12 {
			t.Fatalf("%q is too long", short)
		}
	})
}

func TestJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u202e\U000e0041\u009b"
		encoded, _ := json.Marshal(text)
		var back string
		shown := plain.JSON(encoded)
		if json.Unmarshal(shown, &back) != nil || back != text || strings.ContainsFunc(string(shown), plain.Invisible) {
			t.Fatalf("%q becomes %s", text, shown)
		}
	})
}

func TestCellIsNeverAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", " \t@SUM(A1)": "' \t@SUM(A1)", "-2": "'-2", "+x": "'+x", "\r=1": `\r=1`, "a=b": "a=b", "": "",
	} {
		if got := plain.Cell(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
