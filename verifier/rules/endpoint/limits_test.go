package endpointrules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/endpoint"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

const anyLogin = "rules: {name: a, severity: LOW, when: {type: login}}\n"

func TestRulesAreReadUpToEachLimit(t *testing.T) {
	rule := func(fields string) string { return "rules: {name: a, severity: LOW, " + fields + "}" }
	chain := func(steps, within int) string {
		return rule(fmt.Sprintf("within: %ds, steps: [%s]", within, strings.Repeat("{type: login},", steps)))
	}
	gap := func(n int) string { return fmt.Sprintf("%sgap: %ds", anyLogin, n) }
	const month = 31 * 24 * 3600
	for _, c := range []struct {
		limit, past int
		text        func(n int) string
		want        string
	}{
		{1 << 20, 1, func(n int) string { return anyLogin + strings.Repeat("#", n-len(anyLogin)) }, "limit of 1 MiB"},
		{200, 1, func(n int) string {
			text := "rules:"
			for i := range n {
				text += fmt.Sprintf("\n- {name: r%d, severity: LOW, when: {type: login}}", i)
			}
			return text
		}, "1 to 200 rules"},
		// Nearly 1 MiB with no alias, which must not count as more when it is expanded.
		{20_000, 1, func(n int) string {
			return rule("when: {user: [" + strings.Repeat(strings.Repeat("u", 50)+",", n) + "]}")
		}, "at most 20000 values"},
		{1024, 1, func(n int) string { return rule("when: {command: " + strings.Repeat("c", n) + "}") }, "of 1024 bytes each"},
		{8, 1, func(n int) string { return chain(n, 60) }, "2 to 8 steps"},
		{2, -1, func(n int) string { return chain(n, 60) }, "2 to 8 steps"},
		{month, 1, func(n int) string { return chain(2, n) }, "within, from 1 second to 31 days"},
		{1, -1, func(n int) string { return chain(2, n) }, "within, from 1 second to 31 days"},
		{month, 1, gap, "gap is from 1 second to 31 days"},
		{1, -1, gap, "gap is from 1 second to 31 days"},
	} {
		if _, err := endpoint.ParseRules("rules.yaml", []byte(c.text(c.limit))); err != nil {
			t.Errorf("%s: at the limit: %.300v", c.want, err)
		}
		if _, err := endpoint.ParseRules("rules.yaml", []byte(c.text(c.limit+c.past))); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %.300v, want %q", err, c.want)
		}
	}
}

func TestFindingsAreBounded(t *testing.T) {
	set, err := endpoint.ParseRules("rules.yaml", []byte(anyLogin))
	if err != nil {
		t.Fatal(err)
	}
	engine, err := endpointrules.NewEngine(set)
	if err != nil {
		t.Fatal(err)
	}
	engine.SetFindings(999_999) // saves making them
	login := endpointrules.Sighting{Event: &endpointrules.Event{Time: time.Unix(1e9, 0), User: "u", Host: "h", Type: endpointrules.Login}}
	if err := engine.Add(login); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := engine.Add(login); !strings.Contains(fmt.Sprint(err), "matched over 1000000 times") {
		t.Errorf("got %v", err)
	}
}
