package text_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/hoplog/log/text"
)

func ExampleLine() {
	fmt.Println(text.Line("pay \u202e0001\u202c\x1b[2J\n\U000e0041é\xff"))
	// Output: pay \u202e0001\u202c\x1b[2J\n\U000e0041é\xff
}

func TestNothingInvisibleIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hostile := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		short := text.Short(hostile, 12)
		for _, shown := range []string{text.Line(hostile), short, strings.NewReplacer("\n", "", "\t", "").Replace(text.Block(hostile))} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, text.Invisible) {
				t.Fatalf("%q shows as %q", hostile, shown)
			}
		}
		if utf8.RuneCountInString(short) > 12 {
			t.Fatalf("%q is too long", short)
		}
	})
}

func TestJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hostile := rapid.String().Draw(t, "text") + "\u202e\U000e0041\u009b"
		encoded, _ := json.Marshal(hostile)
		var back string
		shown := text.JSON(encoded)
		if json.Unmarshal(shown, &back) != nil || back != hostile || strings.ContainsFunc(string(shown), text.Invisible) {
			t.Fatalf("%q becomes %s", hostile, shown)
		}
	})
}

func TestCellIsNeverAFormula(t *testing.T) {
	for hostile, want := range map[string]string{
		"=1+1": "'=1+1", " \t@SUM(A1)": "' \t@SUM(A1)", "-2": "'-2", "+x": "'+x", "\r=1": `\r=1`, "a=b": "a=b", "": "",
	} {
		if got := text.Cell(hostile); got != want {
			t.Errorf("%q becomes %q, want %q", hostile, got, want)
		}
	}
}
