package policy_test

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

func TestBadPolicyNamesItsLine(t *testing.T) {
	ann := newVKey(t, "ann")
	public, _ := record.PublicKey(ann)
	alias, _ := note.NewEd25519VerifierKey("bob", public)
	rule := func(lines ...string) string {
		return "default: deny\nrules:\n  - name: r\n    " + strings.Join(lines, "\n    ")
	}
	tool := func(more ...string) string {
		return rule(append([]string{"action: tool", "decision: allow"}, more...)...)
	}
	for text, want := range map[string]string{
		"":                            "p.yaml:1: the policy is empty",
		"rules: [":                    "p.yaml:1: did not find expected node",
		"- a":                         "p.yaml:1: a policy is a mapping",
		"default: deny\n---\nrules:":  "second YAML document",
		"default: deny\nrule: []":     `p.yaml:2: a policy has no key "rule"`,
		"default: deny\nDefault: ask": "p.yaml:2: default is given twice",
		"\ndefault: block":            "p.yaml:2: default is allow, ask or deny",
		"version: 2":                  "p.yaml:1: this hoplog reads version 1",
		"approval_timeout: 10":        "p.yaml:1: approval_timeout needs whole seconds",
		"hidden:\n  patterns: ['(']":  "p.yaml:2: the pattern",
		"approvers: [ann]":            "p.yaml:1: approver 1 is not an Ed25519 public key",
		"approvers: [ssh-rsa AAAAB3]": "p.yaml:1: only SSH keys of the type ssh-ed25519",

		"approvers:\n- " + ann + "\n- " + alias:        "p.yaml:3: the key of bob is listed twice",
		rule("action: tool"):                           "p.yaml:3: rule r: decision is allow, ask or deny",
		rule("action: web"):                            "p.yaml:4: rule r: action is one of",
		tool("tool: pay"):                              `p.yaml:6: a rule has no key "tool"`,
		tool("tools: []"):                              "p.yaml:6: an empty tools",
		tool("max_calls: 0"):                           "p.yaml:6: max_calls is a whole number",
		tool("total: {of: args.a, max: 5.00}"):         "p.yaml:6: max is a whole number",
		tool("max_tokens: 10k"):                        "p.yaml:6: max_tokens is a whole number",
		tool("rate: fast"):                             "p.yaml:6: a rate is written",
		tool("hosts:", "- a.test", "- https://b.test"): "p.yaml:8: rule r: \"https://b.test\" is no host",
		tool("methods: GET, POST"):                     "p.yaml:6: methods is a list: write [GET, POST]",
		tool("methods: GET POST"):                      "would never match",
		tool("tools: [pay\u00a0]"):                     "remove the space around it",
		"hidden:\n  fields: pin, iban":                 "p.yaml:2: fields is a list",
		"```yaml\ndefault: deny\n```":                  "remove the ``` lines around it, on line 1",
		"rules:\n\t- name: a":                          "indent with spaces, not tabs, on line 2",
		"# a\ndefault:\u00a0deny\n\n# b\nrules: []":    "no-break space with a plain one, on line 2",
		tool("when: args.a >"):                         "p.yaml:6: rule r: when: at character 9",
		tool("when: arg.a"):                            "the variables are address, advice, args",
		tool("when: size + 1"):                         "it must give a bool",
		tool("when: ! has(args.a)"):                    "p.yaml:6: YAML takes \"!",
		tool("when: !has(args.a) == false"):            "p.yaml:6: YAML takes \"!",
		tool("when: text.matches('(')"):                "p.yaml:6: rule r: when:",
		tool("when: advice.injection < 50"):            "p.yaml:6: rule r: advice can only make a decision stricter",
		tool("when: advice.injektion > 1"):             "there is no advice.injektion",
		tool("approvals: 2"):                           "p.yaml:5: rule r: approvals and approvers go with decision: ask",

		tool(`when: "{'a':1}.all(k, true)"`):                     "a map literal has no order",
		tool(`when: "timestamp(0).getHours('CET') > 1"`):         "time zones differ",
		tool("when: args.pin == 1") + "\nhidden: {fields: PIN}":  "p.yaml:6: rule r: when reads pin, which the policy hides",
		tool() + "\n  - {name: r, action: tool, decision: deny}": "p.yaml:6: two rules are named r",
		rule("action: tool", "decision: ask", "approvals: 2"):    "p.yaml:6: rule r: it needs 2 approvals but has 0",
		strings.Repeat("#", policy.MaxFile+1):                    "over the limit of 1 MiB",
	} {
		if _, err := input.ParsePolicy("p.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %s", text, err, want)
		}
	}
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	want := parse(t, example).Freeze()
	for _, text := range []string{
		"\ufeff" + example, wide, strings.ReplaceAll(example, "\n", "\r\n"), "---\n" + example + "---\n",
		strings.NewReplacer("default: deny", "Default: DENY", "[pay]", "pay").Replace(example),
	} {
		if got := parse(t, text).Freeze(); !bytes.Equal(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
	if len(parse(t, input.StarterPolicy).Warnings()) != 1 {
		t.Error("the starter policy should warn that it lists no approvers")
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add([]byte(example))
	f.Add([]byte(input.StarterPolicy))
	f.Add([]byte("rules: &a [*a]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := input.ParsePolicy("p.yaml", data); err == nil {
			thawed, err := policy.Thaw(p.Freeze())
			if err != nil {
				t.Fatal(err)
			}
			for _, r := range []policy.Request{call("pay", `{"cents":6000}`), web("GET", "https://docs.example.com/", "")} {
				if live, replayed := judge(p, r, nil), judge(thawed, r, nil); live.Decision != replayed.Decision || live.Rule != replayed.Rule {
					t.Errorf("the broker says %+v, and the verifier %+v", live, replayed)
				}
			}
		}
	})
}
