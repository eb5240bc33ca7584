package agent

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

var mistakes = map[string]string{
	"":                                       "f:1: the file of steps is empty",
	"steps:\n":                               "f:1: there are no steps",
	"version: 2\nsteps: [{chat: a}]":         "f:1: this hoplog reads version 1",
	"steps: [{chat: a}]\nstep: 1":            `f:2: a file of steps has no key "step"`,
	"- chat: a\n---\n- chat: b":              "f:2: a second YAML document",
	"- chat: a\n---\n---\n[":                 "f:4: did not find expected",
	"- chat: a\n- chat: 'b":                  "f:2: found unexpected end",
	"- chat: a\n- open:https://example.com/": "f:2: a step is a key, a colon, a space",
	"- chat: a\n- visit: b":                  "f:2: this step has none of",
	"- chat: a\n  click: b":                  "f:1: chat and click are two steps",
	"- chat: a\n  Chat: b":                   `f:2: chat is given twice`,
	"- chat: a\n- click: #buy":               "f:2: click has no value; one that starts with # needs quotes",
	"- read: p\n  expect: #1":                "f:2: expect has no value",
	"- click: ''":                            "f:1: click is empty",
	"- click: [name=q]":                      "f:1: click needs text here: put it in quotes",
	"- click: a\n  with: b":                  `f:2: this step has no key "with": use click, expect`,
	"- fill: input":                          "f:1: fill needs its text",
	"- open: example.com":                    `f:1: "example.com" is not a URL`,
	"- open: file:///etc/passwd":             "is not a URL that starts with http",
	"- request: (get) https://example.com/":  `f:1: "(GET)" is not a method`,
	"- tool: pay\n  args: 5":                 "f:2: args is a mapping",
	"- tool: pay\n  args: {n: .nan}":         "f:1: args cannot be written as JSON",
	"- chat: a\n- chat: !help me":            `f:2: YAML takes "!help" for a tag`,
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	check := func(text, want string) {
		if _, err := ParseScript("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
	for text, want := range mistakes {
		check(text, want)
	}
	check("- tool: a\n  args: {"+strings.Repeat("a: 1, ", 1001)+"}", "f:2: a is given twice")
}

var spellings = []string{
	"steps:\n- tool: pay\n  args: {Due: 2030-01-02, cents: 5}\n- fill: '#n'\n  with: 007\n",
	"# no heading\r\n- Tool: pay\r\n  ARGS: {Due: 2030-01-02, cents: 5}\r\n- Fill: '#n'\r\n  With: '007'\r\n---\r\n",
	`{"version": 1, "steps": [` + "\n" + `{"tool": "pay", "args": {"cents": 5, "Due": "2030-01-02"}},` + "\n\n" +
		`{"fill": "#n", "with": "007"}]}`,
}

func TestEachSpellingGivesTheSameSteps(t *testing.T) {
	want := []Step{
		{Line: 2, Action: "tool", Target: "pay", Args: []byte(`{"Due":"2030-01-02","cents":5}`)},
		{Line: 4, Action: "fill", Target: "#n", With: "007"},
	}
	for _, text := range spellings {
		if script, err := ParseScript("f", []byte(text)); err != nil || !reflect.DeepEqual(script.Steps, want) {
			t.Errorf("%q: got %+v, %v", text, script, err)
		}
	}
}

// Whatever is accepted must reach the player whole.
func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add([]byte(text))
	}
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		script, err := ParseScript("f", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("the error names no file: %v", err)
			}
			return
		}
		var played Script
		if err := json.Unmarshal(script.Command().Input, &played); err != nil || len(played.Steps) != len(script.Steps) {
			t.Errorf("the player gets %d of %d steps: %v", len(played.Steps), len(script.Steps), err)
		}
	})
}

func ExampleParseScript() {
	script, _ := ParseScript("steps.yaml", []byte("steps:\n  - open: https://example.com/\n  - screenshot: home.png\n"))
	fmt.Println(len(script.Steps), script.UsesBrowser())
	// Output: 2 true
}
