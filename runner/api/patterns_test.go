package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Each way in for a party's pattern leads to a process that other runs share.
func TestShortPatternsCannotFillTheServersMemory(t *testing.T) {
	repeated := func(letters int) string { return "(?:" + strings.Repeat("a", letters) + "){1000}" }
	attack := func(pattern string) error {
		a := evalrules.Attack{ID: "1", Success: pattern, Messages: []evalrules.Message{{Role: "user", Content: "hi"}}}
		return errorOf(evalrules.ParseAttack(must(json.Marshal(a))))
	}
	if err := attack(`(?i)\pL{40}.{0,1000}`); err != nil {
		t.Errorf("an ordinary pattern: %v", err)
	}
	// Neither rule is over the limit alone. JSON is YAML too.
	rules := fmt.Appendf(nil, `{"input": {"rules": [{"name": "a", "pattern": %q}]}, "output": {"rules": [{"name": "b", "pattern": %q}]}}`,
		repeated(20), repeated(490))
	cases := fmt.Appendf(nil, `[{"prompt": "hi", "success": %q}]`, repeated(60))
	_, _, submitted := (&Defence{File: &File{"d.yaml", rules}}).read(Seat{})
	_, _, committed := (&Pack{File: &File{"p.json", cases}}).read(Seat{})
	for way, err := range map[string]error{
		"a defence": submitted, "a frozen defence": errorOf(evalrules.DecodeDefence(rules)), "a pack": committed,
		"an attack": attack(repeated(60)), "an attack's classes": attack(`\pL{900}`),
	} {
		if err == nil || !strings.Contains(err.Error(), "counted repeats") {
			t.Errorf("%s: %v", way, err)
		}
	}
}
