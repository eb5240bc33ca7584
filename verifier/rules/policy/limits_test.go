package policy_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

// numbered joins n copies of format with commas, each with its own number.
func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestAPolicyIsReadUpToEachLimit(t *testing.T) {
	rule := func(format string) func(int64) string {
		return func(n int64) string {
			return "rules: {name: r, action: tool, decision: allow, " + fmt.Sprintf(format, n) + "}"
		}
	}
	for _, c := range []struct {
		limit int64
		text  func(n int64) string
		want  string
	}{
		{1 << 20, func(n int64) string { return "default: deny #" + strings.Repeat("x", int(n)-15) }, "over the limit of 1 MiB"},
		{1000, func(n int64) string {
			return "rules: [" + numbered("{name: r%d, action: tool, decision: deny}", int(n)) + "]"
		}, "at most 1000 rules"},
		{10_000, func(n int64) string { return "hidden: {fields: [" + numbered("f%d", int(n)) + "]}" }, "at most 10000 entries"},
		{64, func(n int64) string { return "hidden: {patterns: [" + numbered("p%d", int(n)) + "]}" }, "at most 64 hidden patterns"},
		{64, func(n int64) string {
			text := "approvers:"
			for i := range n {
				text += "\n- " + newVKey(t, fmt.Sprint("a", i))
			}
			return text
		}, "at most 64 approvers"},
		{31 * 24 * 3600, func(n int64) string { return fmt.Sprintf("approval_timeout: %ds", n) }, "1 second to 31 days"},
		{31 * 24 * 3600, rule("rate: 1/%ds"), "1 second to 31 days"},
		{1_000_000, rule("rate: %d/minute"), "1 to 1000000 calls"},
		{1<<53 - 1, rule("max_calls: %d"), "max_calls is from 1 to 2^53-1"},
		{1<<53 - 1, rule("total: {of: args.n, max: %d}"), "max from 1 to 2^53-1"},
		{1<<53 - 1, func(n int64) string { return fmt.Sprint("max_denials: ", n) }, "max_denials is from 1 to 2^53-1"},
		{4096, func(n int64) string {
			return `rules: {name: r, action: tool, decision: deny, when: "text == '` + strings.Repeat("é", int(n)-10) + `'"}`
		}, "4096"},
	} {
		if _, err := input.ParsePolicy("p.yaml", []byte(c.text(c.limit))); err != nil {
			t.Errorf("%s: at the limit: %.300v", c.want, err)
		}
		if _, err := input.ParsePolicy("p.yaml", []byte(c.text(c.limit+1))); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %.300v, want %q", err, c.want)
		}
	}
	for _, text := range []string{"approval_timeout: 0s", rule("rate: 1/%ds")(0)} {
		if _, err := input.ParsePolicy("p.yaml", []byte(text)); !strings.Contains(fmt.Sprint(err), "1 second to 31 days") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAliasesCannotMultiplyAPolicy(t *testing.T) {
	rules := func(tools string, n int) string {
		return "rules: [{name: r, action: tool, decision: deny, tools: &a [" + tools + "]}," +
			numbered("{name: r%d, action: tool, decision: deny, tools: *a}", n) + "]"
	}
	const tooLarge = "aliases written out, the policy has over 2097152 bytes"
	for name, c := range map[string]struct{ text, want string }{
		"many values": {rules(numbered("%d", 10_000), 21), "at most 200000 values"},
		"long text":   {rules(strings.Repeat("x", 512<<10), 500), tooLarge},
		// JSON spells each of these characters in six bytes.
		"text that grows when frozen": {rules(`"`+strings.Repeat(`\e`, 200_000)+`"`, 1), tooLarge},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := input.ParsePolicy("p.yaml", []byte(c.text))
		runtime.ReadMemStats(&after)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %.300v, want %q", name, err, c.want)
		}
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 200 {
			t.Errorf("%s: the refusal took %d MiB", name, spent)
		}
	}
}

func TestAReplyThatARuleReadsIsBounded(t *testing.T) {
	p := parse(t, "rules: {name: all, action: answer, decision: allow}")
	for _, c := range []struct {
		limit int
		body  func(n int) string
		want  string
	}{
		{128, func(n int) string { return `{"content":[` + numbered(`{"type":"tool_use","name":"t%d"}`, n) + `]}` }, "at most 128 tool calls"},
		{8, func(n int) string { return strings.Repeat(`{"content":`, n-1) + `"a"` + strings.Repeat("}", n-1) }, "nested over 8 levels"},
	} {
		if got := judge(p, policy.Request{Route: policy.RouteAnswer, Body: []byte(c.body(c.limit))}, nil); got.Decision != policy.Allow {
			t.Errorf("%s: at the limit: %s (%s)", c.want, got.Decision, got.Reason)
		}
		got := judge(p, policy.Request{Route: policy.RouteAnswer, Body: []byte(c.body(c.limit + 1))}, nil)
		if got.Decision != policy.Deny || !strings.Contains(got.Reason, c.want) {
			t.Errorf("got %s (%s), want %s", got.Decision, got.Reason, c.want)
		}
	}
}

func TestHiddenFieldsAreSoughtThreeLevelsDeep(t *testing.T) {
	p, body := parse(t, hiding), `{"account":"by-field","note":"DE123456"}`
	for level := 1; level <= 4; level++ {
		hidden := string(p.Hide(web("POST", "https://a.test/", body), vault{}.commit).Body)
		if strings.Contains(hidden, "by-field") != (level > 3) || strings.Contains(hidden, "DE123456") {
			t.Errorf("level %d became %s", level, hidden)
		}
		body = fmt.Sprintf(`{"inner":%q}`, body)
	}
}
