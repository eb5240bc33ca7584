package policy_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

type vault map[record.Hash][]byte

func (v vault) commit(value []byte) record.Hash {
	v[sha256.Sum256(value)] = bytes.Clone(value)
	return sha256.Sum256(value)
}

var anyMarker = regexp.MustCompile(`hidden:[0-9a-f]{64}|(?:\\{3}|\\)?"hidden-json:[0-9a-f]{64}\\*"`)

// restore puts hidden values back, as docs/rules-agent.md says to.
func (v vault) restore(text string) string {
	return anyMarker.ReplaceAllStringFunc(text, func(m string) string {
		var commitment record.Hash
		commitment.UnmarshalText([]byte(policy.Marker.FindStringSubmatch(m)[1]))
		if value, ok := v[commitment]; ok {
			return string(value)
		}
		return m
	})
}

// checkHiding checks that hiding loses no byte and passes its own audit.
func checkHiding(t rapid.TB, p *policy.Policy, r policy.Request) (policy.Request, vault) {
	t.Helper()
	v := vault{}
	hidden := p.Hide(r, v.commit)
	if got := v.restore(hidden.URL + string(hidden.Body)); got != r.URL+string(r.Body) {
		t.Fatalf("%s %s came back as %s", r.URL, r.Body, got)
	}
	found, exposed := p.Markers(hidden)
	for commitment, value := range v {
		if _, ok := found[commitment]; !ok || exposed {
			t.Fatalf("the audit of %+v %s misses %q, or finds it exposed (%v)", hidden, hidden.Body, value, exposed)
		}
	}
	return hidden, v
}

const hiding = `{default: allow, hidden: {fields: [account, name], headers: X-Branch, patterns: 'DE\d{6}'}}`

func TestHiddenValuesLeaveNoTrace(t *testing.T) {
	p := parse(t, hiding)
	const form = "application/x-www-form-urlencoded"
	for _, r := range []policy.Request{
		call("pay", `{"account":"s3cret"}`),
		call("pay", `{"to":[{"ACCOUNT" : {"iban":"s3cret"}}], "name": "s3cret"}`),
		call("pay", `{"\u0061ccount":["s3cret"]}`),
		call("pay", `{"memo":"é\n\ud83d\ude00DE\u003123456 and DE123456."}`),
		call("pay", `{"wrapped":"{\"é\":1,\"account\":[\"s3cret\"]}"}`),
		call("pay", `{"account":"s3cret","account":"s3cret"}`),
		web("GET", "https://a.test/?x=1&acc%6funt=s3cret&q=to+DE123456", ""),
		web("GET", "https://me:s3cret@a.test/", ""),
		web("GET", "https://a.test/", "", "Authorization", "s3cret", "cookie", "s3cret", "X-Api-Key", "s3cret",
			"X-Amz-Security-Token", "s3cret", "x-branch", "s3cret", "Referer", "https://a.test/?account=s3cret"),
		web("POST", "https://a.test/", "a=1&account=s3cret", "Content-Type", form),
		web("POST", "https://a.test/", "--b\r\ncontent-disposition: form-data; name=account\r\n\r\ns3cret\r\n--b--",
			"Content-Type", "multipart/form-data; boundary=b"),
		web("POST", "https://a.test/", "pay DE123456 now"),
		web("GET", "https://a.test/accounts/x%20D%45123456/balance?a=1", ""),
		web("GET", "https://a.test/", "", "X-Note", "to DE123456", "Location", "/accounts/DE123456"),
		call("pay", `{"shares":{"DE123456":1}}`),
	} {
		hidden, v := checkHiding(t, p, r)
		text := fmt.Sprintf("%s %v %s", hidden.URL, hidden.Header, hidden.Body)
		if strings.Contains(text, "s3cret") || strings.Contains(text, "23456") || len(v) == 0 {
			t.Errorf("not hidden: %s", text)
		}
		found, _ := p.Markers(hidden)
		for commitment, byPattern := range found {
			if byPattern && !p.MatchesPattern(v[commitment]) {
				t.Errorf("no pattern accounts for %q", v[commitment])
			}
		}
	}
	hidden, _ := checkHiding(t, p, call("pay", `{"name":"x","cents":1}`))
	if actions, err := policy.Derive(&hidden); err != nil || actions[0].Tool != "pay" {
		t.Errorf("a field called name hid the tool: %s", hidden.Body)
	}
	if _, exposed := p.Markers(call("pay", `{"account":"s3cret"}`)); !exposed {
		t.Error("the audit missed a value in the clear")
	}
}

func TestRuleCannotReadAHiddenField(t *testing.T) {
	expect(t, `{default: allow, hidden: {fields: account},
	  rules: {name: peek, action: tool, when: "args.exists(k, args[k] == 'x')", decision: ask}}`, []row{
		{call("pay", `{"a":"y"}`), "allow default"},
		{call("pay", `{"account":"y"}`), "deny peek"},
		{call("pay", `{"account":7}`), "deny peek"},
	})
}

func TestHidingAPathKeepsItsShape(t *testing.T) {
	expect(t, `{default: allow, hidden: {patterns: 'sk-\S+'},
	  rules: {name: admin, action: http, paths: "*/admin", decision: deny}}`, []row{
		{web("GET", "https://a.test/sk-1/read", ""), "allow default"},
		{web("GET", "https://a.test/sk-1/admin", ""), "deny admin"},
		{web("GET", "https://a.test/sk-1%2fadmin", ""), "deny admin"},
		{web("GET", "https://a.test/sk-1%5c..%5cread", ""), "deny " + policy.ByMalformed},
	})
}

func TestHidingKeepsTheShapeOfACallAndOfAProgram(t *testing.T) {
	p := parse(t, `{default: allow, hidden: {fields: [name, id, argv]}}`)
	for route, body := range map[policy.Route]string{
		policy.RouteCall: `{"id":"1","name":"pay","args":{"name":"s3cret"}}`,
		policy.RouteExec: `{"program":"/bin/pay","argv":["pay","{\"name\":\"s3cret\"}"]}`,
	} {
		hidden, values := checkHiding(t, p, policy.Request{Route: route, Body: []byte(body)})
		if len(values) != 1 || bytes.Contains(hidden.Body, []byte("s3cret")) {
			t.Errorf("%s became %s", body, hidden.Body)
		}
	}
}

func TestHidingKeepsJSONWhole(t *testing.T) {
	p := parse(t, hiding)
	var value func(t *rapid.T, depth int) any
	value = func(t *rapid.T, depth int) any {
		switch rapid.IntRange(0, min(depth, 1)*3+1).Draw(t, "kind") {
		case 0:
			return rapid.Int().Draw(t, "number")
		case 1:
			return rapid.String().Draw(t, "before") + rapid.SampledFrom([]string{"", "DE123456"}).Draw(t, "iban")
		case 2:
			return []any{value(t, depth-1)}
		case 3:
			inner, _ := json.Marshal(value(t, depth-1), json.Deterministic(true))
			return string(inner)
		}
		return map[string]any{"account": value(t, depth-1), "other": value(t, depth-1)}
	}
	rapid.Check(t, func(t *rapid.T) {
		r, _ := policy.ToolCall("pay", map[string]any{"a": value(t, 4)})
		if hidden, _ := checkHiding(t, p, r); !policy.ValidJSON(hidden.Body) || bytes.Contains(hidden.Body, []byte("DE123456")) {
			t.Fatalf("%s became %s", r.Body, hidden.Body)
		}
	})
}
