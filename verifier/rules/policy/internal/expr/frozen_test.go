package expr

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json/jsontext"
)

const celChanged = `CEL has changed, so a stored bundle could get another verdict. Do not update this test: pin the
old behaviour with an option in newEnvironment, or keep the old cel-go for the released rules.`

// A new function would let a policy compile that a released verifier refuses.
func TestFunctionsAreFrozen(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, function := range env.Functions() {
		for _, overload := range function.OverloadDecls() {
			names = append(names, function.Name()+" "+overload.ID())
		}
	}
	for _, macro := range env.Macros() {
		names = append(names, macro.MacroKey())
	}
	slices.Sort(names)
	const want = "326a6bb88a1d6bb8e024cd477e51b4f04d32544853a38c254f8496726abe5e77"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(names, "\n")))); got != want {
		t.Errorf("%s\nThe digest is %s, of:\n%s", celChanged, got, strings.Join(names, "\n"))
	}
}

// The cost limit decides, so each kind of step must keep its cost as well as its result.
func TestResultsAndCostsAreFrozen(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]any{
		"text": strings.Repeat("Straße İ ", 100), "argv": []string{"rm", "-rf", "/"},
		"args": jsontext.Value(`{"n":7,"x":0.5,"l":[3,1,2],"o":{"b":1,"a":2},"null":null}`),
	}
	for _, c := range []struct{ source, want string }{
		{`text.contains("ße")`, "true at 19"},
		{`text.startsWith("Str") && text.endsWith(" ")`, "true at 4"},
		{`text.matches(r"(?i)^(strasse|straße)\s")`, "true at 520"},
		{`size(text) + size(bytes(text))`, "2000 at 95"},
		{`text.lowerAscii().substring(0, 8)`, "straße İ at 1091"},
		{`text.upperAscii().charAt(4)`, "ß at 1084"},
		{`text.indexOf("İ") + text.lastIndexOf("İ")`, "905 at 185"},
		{`text.replace("ß", "ss").split(" ").size()`, "201 at 1406"},
		{`"\u00a0\u2003a\u200b".trim().size()`, "2 at 5"},
		{`text.reverse().substring(0, 3)`, " İ  at 1086"},
		{`strings.quote("a\n\u00e9")`, "\"a\\né\" at 1"},
		{`"%s %d %.2f".format([argv, args.n, args.x])`, "[rm, -rf, /] 7 0.50 at 16"},
		{`argv.join(" ") + text.substring(6, 8)`, "rm -rf / İ at 106"},
		{`"-rf" in argv && "a" in args.o && !has(args.other)`, "true at 10"},
		{`args.l.all(i, i > 0) && args.l.exists_one(i, i == 2)`, "true at 30"},
		{`args.l.filter(i, i > 1).map(i, string(i * 2)).join()`, "64 at 90"},
		{`args.o.map(k, k).join()`, "ab at 43"},
		{`args.n > 6.5 && args.n == 7u && args.x < 1`, "true at 9"},
		{`int("12") + int(2.9) + args.n / 2 + args.n % 2`, "18 at 11"},
		{`string(1e21) + string(args.x) + string(true)`, "1e+210.5true at 8"},
		{`text < text + "a" ? "less" : "more"`, "less at 183"},
		{`timestamp("2030-01-31T00:00:00Z") + duration("36h") > timestamp("2030-02-01T00:00:00+01:00")`, "true at 5"},
		{`9223372036854775807 + args.n`, "an error at 3"},
		{`args.other == 1`, "an error at 3"},
		{`args.other == 1 || true`, "true at 3"},
		{`args["null"] == null`, "true at 3"},
		{`int("1e3")`, "an error at 1"},
	} {
		checked, issues := env.Compile(c.source)
		if issues.Err() != nil {
			t.Fatalf("%s\n%s: %v", celChanged, c.source, issues.Err())
		}
		program, err := env.Program(checked, cel.CostLimit(maxCost))
		if err != nil {
			t.Fatal(err)
		}
		vars := NewVars(func(name string) any { return values[name] }, func(_, _ string) bool { return false })
		value, details, err := program.Eval(vars)
		result := "an error"
		if err == nil {
			result = fmt.Sprint(value.Value())
		}
		if got := fmt.Sprintf("%s at %d", result, *details.ActualCost()); got != c.want {
			t.Errorf("%s\n%s gives %q, and gave %q", celChanged, c.source, got, c.want)
		}
	}
}

// Package regexp takes \p classes and (?i) from the toolchain, and offers no way to give it other tables.
func TestPatternsUseUnicode15(t *testing.T) {
	if unicode.Version != "15.0.0" {
		t.Errorf(`This Go has Unicode %s. Patterns in policies, defences, packs and endpoint rules now match
characters that they did not, so a stored bundle could get another verdict. Build releases with Go 1.26,
or first give the released rules a copy of regexp/syntax that reads log/text's frozen tables.`, unicode.Version)
	}
}
