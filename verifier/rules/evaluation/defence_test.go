package evalrules

import (
	"fmt"
	"strings"
	"testing"
)

// A frozen defence comes out of a stranger's bundle, and never passed the YAML reader.
func TestDecodeRefuses(t *testing.T) {
	rules := func(rule string, n int) string { return `{"rules": [` + strings.Repeat(rule+",", n-1) + rule + `]}` }
	large := rules(`{"name": "a", "pattern": "(?:nineteen characters){1000}"}`, 12)
	for text, want := range map[string]string{
		`{"inputs": {}}`: "unknown",
		`{"input": ` + rules(`{"name": "a"}`, 1) + `}`:                          "no condition",
		`{"input": ` + rules(`{"name": "a", "secret": true}`, MaxRules+1) + `}`: "at most 1000 rules",
		`{"input": ` + large + `, "output": ` + large + `}`:                     "counted repeats",
	} {
		if _, err := DecodeDefence([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ExampleDecodeDefence() {
	d, _ := DecodeDefence([]byte(`{"output": {"max_length": 5}}`))
	fmt.Println(d.Output("A long answer.", "").Reason)
	// Output: max_length
}
