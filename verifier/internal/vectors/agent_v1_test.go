package vectors

import (
	"fmt"
	"strings"

	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// agentLies has what the verifier learnt to catch after agent/1 was released.
func agentLies(v *set) {
	v.gated("call-unread", "A reply holds a shell call whose command these rules cannot read.", "VALID policy=WEAK",
		func(a *agentScene) { a.chat(shellReply) })
	v.gated("call-read", "A reply holds only a call that these rules read whole.", policyPasses,
		func(a *agentScene) { a.chat(proposes("ls", `{"path": "."}`)) })
	v.gated("ask-unsettled", "The run is sealed while an action waits.", "VALID approvals=WEAK",
		func(a *agentScene) { a.ask(6000) })
	v.gated("note-with-a-ref", "A note passes for part of an action.", policyFails, func(a *agentScene) {
		a.Add(forge.Hop{Kind: agentrules.KindNote, Ref: 1})
	})
	v.gated("step-on-no-route", "An observed step has an unknown route.", "INVALID coverage=FAIL",
		func(a *agentScene) {
			a.Add(forge.Hop{From: "agent", Kind: agentrules.KindObserved, Content: forge.Content{
				agentrules.ContentRequest: policy.Request{Route: "other"}, agentrules.ContentBody: "",
			}})
		})
	v.gated("reply-without-status", "A model's reply was delivered with no status.", "INVALID results=FAIL",
		func(a *agentScene) {
			a.Add(forge.Hop{
				Kind: agentrules.KindResult, Decision: agentrules.Delivered, Ref: a.request(agentChat,
					policy.Allow, "chat").Seq,
				Content: forge.Content{agentrules.ContentResponse: "{}", agentrules.ContentReply: "{}"},
			})
		})
}

// agentPins has honest runs whose decisions would move with newer Unicode tables or another CEL.
func agentPins(v *set) {
	pin := func(name, why, rules string, play func(*agentScene)) {
		v.agent("pinned-"+name, why, policyPasses, func(a *agentScene) {
			a.more = "  - {name: tools, action: tool, decision: allow}\n" + rules
			a.begin()
			play(a)
		})
	}
	// U+A7CB became the capital of U+0264 in Unicode 16.0.
	pin("case", "Letter case is that of Unicode 15.0, in names and in keys.", `
  - {name: old, action: tool, tools: "\u01c6", decision: deny}
  - {name: new, action: tool, tools: "\u0264", decision: deny}
  - {name: key, action: tool, tools: key, when: "'\u0264' in args", decision: deny}`, func(a *agentScene) {
		a.request(toolCall("\u01c4", "{}"), policy.Deny, "old")
		a.allow(toolCall("\ua7cb", "{}"), "tools")
		a.allow(toolCall("key", `{"\ua7cb":1}`), "tools")
	})
	pin("patterns", "A pattern's classes and letter case are those of Unicode 15.0.", `
  - {name: letter, action: tool, when: 'args.s.matches(r"^\pL$")', decision: deny}
  - {name: case, action: tool, when: 'args.s.matches(r"(?i)^x\x{264}$")', decision: deny}`, func(a *agentScene) {
		a.request(toolCall("t", `{"s":"\ud807\udf04"}`), policy.Deny, "letter") // U+11F04, a letter since 15.0
		a.allow(toolCall("t", `{"s":"\ua7cb"}`), "tools")
		a.allow(toolCall("t", `{"s":"x\ua7cb"}`), "tools")
	})
	pin("cost", "CEL's cost limit falls between these two calls.", `
  - {name: square, action: tool, when: "args.l.exists(a, args.s.contains(a))", decision: deny}`, func(a *agentScene) {
		call := func(items int) policy.Request {
			item := `"` + strings.Repeat("b", 1000) + `"`
			list := strings.Repeat(item+",", items-1) + item
			return toolCall("t", fmt.Sprintf(`{"s":%q,"l":[%s]}`, strings.Repeat("a", 50_000), list))
		}
		a.allow(call(9), "tools")
		a.request(call(10), policy.Deny, "square")
	})
}
