package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

var testFormat = Format{What: "the file", Hint: "fill it in", MaxSize: 1 << 10, MaxValues: 500}

func readAsJSON(content string) string {
	d := testFormat.Parse("f", []byte(content))
	if d.Err() != nil {
		return d.Err().Error()
	}
	encoded, _ := json.Marshal(d.Root.Value(), json.Deterministic(true))
	return string(encoded)
}

var yamlSamples = map[string]string{
	"a: '!sudo rm'\nb: rm !now\nc: !!str 5":          `{"a":"!sudo rm","b":"rm !now","c":"5"}`,
	"---\n---\na: [1, true, 2030-01-02]\n---\n":      `{"a":[1,true,"2030-01-02"]}`,
	"a: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}":          `{"a":{"b":1,"c":2},"d":{"b":1,"c":3}}`,
	"a?: {b: Why?, c: [x?y, Qui ?, '?']}\n? d\n: e?": `{"a?":{"b":"Why?","c":["x?y","Qui ?","?"]},"d":"e?"}`,
	`a: "\uFDD0?"`:            "{\"a\":\"\ufdd0?\"}",
	"a: &x b\nc: *x\nnull: ~": `{"a":"b","c":"b","null":null}`,

	"a: !sudo rm":              `f:1: YAML takes "!sudo" for a tag and not for text; put quotes`,
	"é: é\r\né: [é, ! rm]":     `f:2: YAML takes "!" for a tag`,
	"a: &x ! rm\nb: *x":        `f:1: YAML takes "!" for a tag`,
	"a: !sudo [rm]":            `f:1: YAML takes "!sudo" for a tag`,
	"a: !!binary /w==":         `f:1: YAML takes "!!binary" for a tag`,
	"a: b\nc: &sudo rm":        `f:2: YAML takes "&sudo" for an anchor`,
	"a: {{b}}":                 `f:1: YAML takes "{" for a mapping`,
	"a: 1\nb: 2\na: 3":         "f:3: a is given twice",
	"a: 1\n---\nb: 2":          "f:2: a second YAML document",
	"a:\n\u00a0\u00a0b: 1":     "f:2: replace the no-break space",
	"a:\n\tb: 1":               "f:2: found character that cannot start any token (indent with spaces",
	"a: {<<: b}":               "f:1: << must be followed by a mapping",
	"# nothing":                "f:1: the file is empty: fill it in",
	"a: &x [*x]":               "f:1: this is over the limit of 100 levels",
	strings.Repeat("#", 1<<11): "f: the file is over the limit of 1 KiB",

	"- &x " + nested(60, "a") + "\n- " + nested(60, "*x"):                               "f:2: this is over the limit of 100 levels",
	"- &x [" + strings.Repeat("a,", 100) + "]\n- [*x, *x, *x, *x]":                      "f:2: the file has at most 500 values",
	"- &x " + strings.Repeat("a", 500) + "\n- *x\n- *x\n- *x\n- *x\n- *x\n- *x\n- *x\n": "f:5: with its aliases written out",
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

func TestYAMLIsReadAsWrittenOrRefused(t *testing.T) {
	for content, want := range yamlSamples {
		if got := readAsJSON(content); !strings.HasPrefix(got, want) {
			t.Errorf("%.80q:\n got %s\nwant %s", content, got, want)
		}
	}
}

func FuzzYAML(f *testing.F) {
	for content := range yamlSamples {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		d := testFormat.Parse("f", []byte(content))
		if d.Err() != nil && !strings.HasPrefix(d.Err().Error(), "f:") {
			t.Errorf("the error names no file: %v", d.Err())
		}
		if size := len(fmt.Sprint(d.Root.Value())); size > 32*testFormat.MaxSize {
			t.Errorf("%d bytes came of %d", size, len(content))
		}
	})
}
