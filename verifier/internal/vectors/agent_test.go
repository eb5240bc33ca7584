package vectors

import (
	"net/netip"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/policy"
)

var agentChat = policy.Request{Route: policy.RouteModel, Method: "POST", URL: agentModel + "/responses"}

func agentDocs(address string) policy.Request {
	return policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: "https://docs.example.com/",
		Address: netip.MustParseAddr(address)}
}

func agents(v *set) {
	whole := func(a *agentScene) {
		a.mandate()
		a.begin()
		a.allow(a.payment(1000), "pay")
		a.approved()
		a.request(a.payment(50001), policy.Deny, "huge")
		a.request(a.payment(4000), policy.Deny, agentrules.ByMandate)
		a.artifact([]byte("a report"), []byte("a report"))
		a.artifact(large(1), large(1))
	}
	pinned := func(approver int) func(*agentScene) {
		return func(a *agentScene) {
			whole(a)
			a.options.Signers = []string{a.Recorder.VKey(), a.owner.VKey(), a.approvers[approver].VKey()}
		}
	}
	const passes = "policy=PASS approvals=PASS mandate=PASS artifacts=PASS coverage=PASS results=PASS isolation=PASS limits=PASS "
	v.agent("honest", "A gated run with a mandate, an approval, denials and artifacts.",
		"VALID "+passes+"signers=WEAK", whole)
	v.agent("signers-pinned", "The recorder, the mandate's signer and the approver are pinned.",
		"VALID signers=PASS", pinned(0))
	v.agent("signers-other-approver", "The reviewer expects another approver.", "INVALID signers=FAIL "+passes,
		pinned(1))
	v.gated("idle", "An agent that does nothing.", "VALID policy=PASS coverage=PASS results=NOT_APPLICABLE "+
		"approvals=NOT_APPLICABLE mandate=NOT_APPLICABLE artifacts=NOT_APPLICABLE", func(*agentScene) {})
	for _, c := range []struct{ kind, name, missing, weak string }{
		{record.KindFreeze, agentrules.ContentPolicy,
			"policy=MISSING approvals=MISSING mandate=MISSING results=MISSING", "policy=WEAK approvals=WEAK mandate=WEAK results=WEAK"},
		{record.KindFreeze, agentrules.ContentMandate, "mandate=MISSING policy=MISSING", "mandate=WEAK"},
		{agentrules.KindRequest, agentrules.ContentBody, "policy=MISSING approvals=MISSING", "policy=WEAK"},
		{record.KindApproval, agentrules.ContentApproval, "approvals=MISSING", "approvals=WEAK"},
		{agentrules.KindArtifact, agentrules.ContentFile, "artifacts=MISSING policy=PASS", "artifacts=WEAK"},
		{agentrules.KindCoverage, agentrules.ContentCoverage, "coverage=MISSING policy=PASS", "coverage=WEAK"},
	} {
		withhold := func(allow bool) func(*agentScene) {
			return func(a *agentScene) {
				whole(a)
				a.Withhold(c.kind, c.name)
				a.options.AllowWithheld = allow
			}
		}
		v.agent("withheld-"+c.name, "A check that lacks an input never passes.", "INCOMPLETE "+c.missing,
			withhold(false))
		v.agent("withheld-"+c.name+"-allowed", "The reviewer accepts a redacted bundle.", "VALID "+c.weak,
			withhold(true))
	}
	agentDecisions(v)
	agentApprovals(v)
	agentMandates(v)
	agentHidden(v)
	agentEvidence(v)
	agentLies(v)
	agentPins(v)
	agentCalls(v)
	agentHosted(v)
	agentPrograms(v)
	agentBudgets(v)
	agentServers(v)
	agentRealBytes(v)
}

func agentDecisions(v *set) {
	const fails, public = "INVALID policy=FAIL", "93.184.216.34"
	v.gated("limits-kept", "Each limit denies, and a rate's window moves on.", "VALID policy=PASS",
		func(a *agentScene) {
			a.allow(agentChat, "chat")
			a.request(agentChat, policy.Deny, "chat")
			a.Now = a.Now.Add(time.Minute)
			a.allow(agentChat, "chat")
			a.request(agentDocs("10.0.0.1"), policy.Deny, policy.ByAddress)
			a.allow(agentDocs(public), "docs")
			a.request(agentDocs(public), policy.Deny, "docs")
			a.request(a.payment(1, `"Cents":2`), policy.Deny, "large")
			a.request(policy.Request{Route: policy.RouteMCP, Body: []byte("{")}, policy.Deny, policy.ByMalformed)
		})
	for _, c := range []struct {
		name, why string
		play      func(*agentScene)
	}{
		{"against-the-policy", "A payment that a rule denies went ahead.",
			func(a *agentScene) { a.allow(a.payment(50001), "pay") }},
		{"denial-invented", "A denial that the policy does not give.",
			func(a *agentScene) { a.request(a.payment(1), policy.Deny, "huge") }},
		{"other-rule", "The right decision, under another rule's name.",
			func(a *agentScene) { a.allow(a.payment(1), "chat") }},
		{"private-address", "An allowed name led to a private address.",
			func(a *agentScene) { a.allow(agentDocs("10.0.0.1"), "docs") }},
		{"past-a-count", "A second call, where one is allowed.", func(a *agentScene) {
			a.allow(agentDocs(public), "docs")
			a.allow(agentDocs(public), "docs")
		}},
		{"past-a-rate", "Two calls in a minute, where one is allowed.", func(a *agentScene) {
			a.allow(agentChat, "chat")
			a.allow(agentChat, "chat")
		}},
		{"past-a-total", "A bill is split to pass the budget.", func(a *agentScene) {
			for range 13 {
				a.allow(a.payment(5000), "pay")
			}
		}},
		{"paid-twice", "A retry went ahead.", func(a *agentScene) {
			r := a.payment(1)
			a.allow(r, "pay")
			a.allow(r, "pay")
		}},
		{"clock-goes-back", "A decision is dated before the one ahead of it.", func(a *agentScene) {
			a.allow(a.payment(1), "pay")
			a.Now = a.Now.Add(-time.Second)
			a.allow(a.payment(1), "pay")
		}},
		{"other-upstream", "A web request passes for a model call.", func(a *agentScene) {
			a.allow(policy.Request{Route: policy.RouteModel, Method: "POST",
				URL: "http://other.example/v1/responses"}, "chat")
		}},
		{"denied-but-sent", "A denied request has a result.", func(a *agentScene) {
			a.result(a.request(a.payment(50001), policy.Deny, "huge").Seq, "{}")
		}},
		{"sent-twice", "One request has two results.", func(a *agentScene) {
			seq := a.request(a.payment(1), policy.Allow, "pay").Seq
			a.result(seq, "{}")
			a.result(seq, "{}")
		}},
		{"note-decides", "A hop that nothing replays carries a decision.", func(a *agentScene) {
			a.Add(forge.Hop{Kind: agentrules.KindNote, Decision: "allow"})
		}},
	} {
		v.gated(c.name, c.why, fails, c.play)
	}
	v.agent("policy-malformed", "The frozen policy has an unknown key.", fails, func(a *agentScene) {
		a.frozen[agentrules.ContentPolicy] = `{"version":1,"default":"allow","rules":[],"approval_seconds":1,"max_denials":1,"exempt":true}`
		a.begin()
	})
	v.agent("advice-ignored", "The recorded advice calls for a denial.", fails, func(a *agentScene) {
		a.more = "  - {name: wary, action: tool, when: advice.tainted >= 50, decision: deny}"
		a.begin()
		a.allow(a.payment(1), "pay", forge.Content{agentrules.ContentAdvice: policy.Advice{"tainted": 70}})
	})
	answer := func(judged string) func(*agentScene) {
		return func(a *agentScene) {
			a.more = "  - {name: shell, action: answer, tools: sh, decision: deny}"
			a.begin()
			seq := a.request(agentChat, policy.Allow, "chat").Seq
			a.result(seq, `{"output":[{"type":"function_call","name":"sh"}]}`)
			if judged != "" {
				a.EditBody = func(b *record.Body) { b.Ref = seq }
				a.request(policy.Request{Route: policy.RouteAnswer, Body: []byte(judged)}, policy.Allow,
					policy.ByHousekeeping)
			}
		}
	}
	v.agent("answer-swapped", "A harmless answer was judged in place of the model's.", fails,
		answer(`{"output":[]}`))
	v.agent("answer-unjudged", "The policy reads answers, and one was never judged.", "VALID policy=WEAK",
		answer(""))
	v.gated("outcome-unknown", "An action went ahead and has no result.", "VALID results=WEAK policy=PASS",
		func(a *agentScene) {
			a.request(a.payment(1), policy.Allow, "pay")
		})
	v.gated("result-without-reply", "A result commits to no reply.", "INVALID results=FAIL", func(a *agentScene) {
		seq := a.request(a.payment(1), policy.Allow, "pay").Seq
		a.Add(forge.Hop{Kind: agentrules.KindResult, Decision: agentrules.Delivered, Ref: seq,
			Content: forge.Content{agentrules.ContentResponse: "{}"}})
	})
	v.gated("unknown-kind", "A hop of a kind that agents do not have.", "INVALID lifecycle=FAIL",
		func(a *agentScene) { a.event("{}") })
}

func agentHidden(v *set) {
	hidden := func(key, value string, disclosed bool) func(*agentScene) {
		return func(a *agentScene) {
			a.more = `hidden: {fields: account, patterns: 'XX\d{6}'}`
			a.begin()
			member, content := a.hide(key, value)
			seq := a.request(a.payment(1, member), policy.Allow, "pay", content).Seq
			a.result(seq, "{}")
			if disclosed {
				a.disclose(seq, content)
			}
		}
	}
	const passes = "VALID policy=PASS disclosure=PASS"
	v.agent("hidden", "A hidden field is absent, or shredded.", passes, hidden("account", "12345678", false))
	v.agent("hidden-disclosed", "A hidden field is disclosed.", passes, hidden("account", "12345678", true))
	v.agent("hidden-by-pattern", "A disclosed value matches a hidden pattern.", passes,
		hidden("memo", "XX123456", true))
	v.agent("hidden-by-no-pattern", "Disclosed, the value is nothing that the policy hides.",
		"INVALID policy=FAIL", hidden("memo", "bribe", true))
	v.gated("hidden-unasked", "The recorder hid a field that the policy does not.",
		"INCOMPLETE policy=MISSING disclosure=MISSING", func(a *agentScene) {
			member, content := a.hide("payee", "Example")
			a.allow(a.payment(1, member), "pay", content)
		})
	v.agent("hidden-in-the-clear", "A field that the policy hides is recorded as it was.", "INVALID policy=FAIL",
		func(a *agentScene) {
			a.more = "hidden: {fields: account}"
			a.begin()
			a.allow(a.payment(1, `"account":"12345678"`), "pay")
		})
}

func agentEvidence(v *set) {
	v.gated("artifact-swapped", "The file is not the one that its digest names.",
		"INVALID artifacts=FAIL disclosure=PASS",
		func(a *agentScene) { a.artifact([]byte("a report"), []byte("a recipe")) })
	v.gated("artifact-blob-swapped", "A large file is not the one that its digest names.",
		"INVALID artifacts=FAIL disclosure=PASS",
		func(a *agentScene) { a.artifact(large(1), large(2)) })
	v.gated("artifact-hidden-unasked", "The recorder hid a file, under a policy that hides none.",
		"INCOMPLETE artifacts=MISSING", func(a *agentScene) {
			a.Add(forge.Hop{Kind: agentrules.KindArtifact,
				Content: forge.Content{agentrules.ContentArtifact: agentrules.Artifact{}, agentrules.HiddenFile: "a"}})
		})
	sandboxed := agentSandbox()
	for _, c := range []struct {
		name, why, want string
		report          *isolation.Report
		level           agentrules.Level
		probes          []bool
	}{
		{"observed", "The run had no sandbox, and says so.", "VALID coverage=WEAK isolation=WEAK",
			new(isolation.Process()), agentrules.Observed, nil},
		{"leaky", "A probe got out, and the run says so.", "VALID coverage=WEAK", &sandboxed,
			agentrules.Observed, []bool{false}},
		{"gated-though-leaky", "A probe got out, and the run claims gated.", "INVALID coverage=FAIL", &sandboxed,
			agentrules.Gated, []bool{true, false}},
		{"gated-without-probe", "The run claims gated, and made no probe.", "INCOMPLETE coverage=MISSING",
			&sandboxed, agentrules.Gated, nil},
		{"gated-unmeasured", "The run claims gated, and measured no sandbox.",
			"INCOMPLETE coverage=MISSING isolation=MISSING", nil, agentrules.Gated, []bool{true}},
		{"gated-in-a-process", "A plain process is claimed to be gated.", "VALID coverage=WEAK",
			new(isolation.Process()), agentrules.Gated, []bool{true}},
		{"other-level", "A level that does not exist.", "INVALID coverage=FAIL", &sandboxed, "total", []bool{true}},
		{"unstated", "The run says nothing of its coverage.", "INCOMPLETE coverage=MISSING", &sandboxed, "", nil},
	} {
		v.agent("coverage-"+c.name, c.why, c.want, func(a *agentScene) {
			a.start()
			if c.report != nil {
				a.measure(*c.report)
			}
			if c.level != "" {
				a.claim(c.level, c.probes...)
			}
			a.allow(a.payment(1), "pay")
		})
	}
	v.gated("coverage-step-elsewhere", "A gated run reports a step that did not pass the gate.",
		"VALID coverage=WEAK", func(a *agentScene) {
			a.Add(forge.Hop{From: "agent", Kind: agentrules.KindObserved,
				Content: forge.Content{agentrules.ContentRequest: agentChat, agentrules.ContentBody: ""}})
		})
	v.agent("coverage-failed-first", "The run failed before its sandbox started.", "VALID coverage=WEAK",
		func(a *agentScene) {
			a.start()
			a.Fail("the image is missing")
		})
}
