package vectors

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	policyPasses = "VALID policy=PASS"
	policyFails  = "INVALID policy=FAIL"

	denyRemoval = "  - {name: rm, action: answer, when: 'text.contains(\"rm -rf\") && tool != \"\"', decision: deny}\n"
	shellReply  = `{"object":"response","status":"completed","usage":{"input_tokens":70,"output_tokens":30},` +
		`"output":[{"type":"shell_call","call_id":"c1","action":{"commands":["rm -rf /"]}}]}`
)

// v2 adds a vector under agent/2, with more rules, whose play starts in a measured sandbox.
func (v *set) v2(name, why, want, rules string, play func(*agentScene)) {
	v.agent("v2-"+name, why, want, func(a *agentScene) {
		a.more = rules
		a.beginV2(agentrules.Coverage{Programs: true})
		play(a)
	})
}

func (a *agentScene) beginV2(c agentrules.Coverage) {
	a.rules = agentrules.Name2
	a.start()
	a.measure(agentSandbox())
	c.Level = agentrules.Gated
	c.Probes = []agentrules.Probe{{Name: "raw socket", Held: true}}
	a.Add(forge.Hop{
		Kind: agentrules.KindCoverage, Decision: string(c.Level), Content: forge.Content{agentrules.ContentCoverage: c},
	})
}

// chat records a call of the model and its reply, and returns the call's hop.
func (a *agentScene) chat(reply string) uint64 {
	a.Now = a.Now.Add(time.Minute)
	seq := a.request(agentChat, policy.Allow, "chat").Seq
	a.result(seq, reply)
	return seq
}

// inward records a decision on something in the reply to the request ref.
func (a *agentScene) inward(ref uint64, r policy.Request, d policy.Decision, rule string) agentrules.Statement {
	a.EditBody = func(b *record.Body) { b.Ref = ref }
	return a.request(r, d, rule)
}

// firstCall returns the request that decides the first call in a reply.
func firstCall(reply string) policy.Request {
	call := must(policy.ReadReply(agentChat.URL, []byte(reply))).Calls()[0]
	return must(policy.NewCall(call).Request(agentChat.URL))
}

func proposes(tool, args string) string {
	return fmt.Sprintf(`{"object":"response","status":"completed","output":`+
		`[{"type":"function_call","call_id":"c1","name":%q,"arguments":%q}]}`, tool, args)
}

func toolCall(tool, args string) policy.Request {
	return must(policy.ToolCall(tool, jsontext.Value(args)))
}

// approvedProposal plays the model's proposal of a payment, which an approver grants.
func (a *agentScene) approvedProposal(args string) {
	reply := proposes("pay", args)
	s := a.inward(a.chat(reply), firstCall(reply), policy.Ask, "large")
	a.settle(s.Seq, policy.Allow, a.Await(a.grant(s, 0)))
}

func agentCalls(v *set) {
	const bill = `{"bill":1,"cents":6000}`
	v.agent("v2-honest", "A denied shell call, a payment that asks once, a program, a mandate and an artifact.",
		"VALID policy=PASS approvals=PASS mandate=PASS coverage=PASS results=PASS artifacts=PASS", func(a *agentScene) {
			a.more = denyRemoval
			a.mandate(func(t *agentrules.MandateTerms) { t.Actions = append(t.Actions, policy.TypeModel) })
			a.beginV2(agentrules.Coverage{Programs: true})
			a.request(program("ls", "-l"), policy.Allow, policy.ByHousekeeping)
			a.inward(a.chat(shellReply), firstCall(shellReply), policy.Deny, "rm")
			a.approvedProposal(bill)
			a.allow(toolCall("pay", `{"cents":6000,"bill":1}`), "large")
			a.artifact([]byte("a report"), []byte("a report"))
		})
	v.v2("shell-call-let-through", "A rule denies the command in a shell_call, and it went to the agent.",
		policyFails,
		denyRemoval, func(a *agentScene) {
			a.inward(a.chat(shellReply), firstCall(shellReply), policy.Allow, policy.ByHousekeeping)
		})
	v.v2("proposal-let-through", "A tool rule denies a call that the model proposed.", policyFails, "",
		func(a *agentScene) {
			reply := proposes("pay", `{"bill":1,"cents":50001}`)
			a.inward(a.chat(reply), firstCall(reply), policy.Allow, policy.ByHousekeeping)
		})
	v.v2("call-swapped", "A harmless call was judged in place of the model's.", policyFails, denyRemoval,
		func(a *agentScene) {
			a.inward(a.chat(shellReply), firstCall(proposes("ls", "{}")), policy.Allow, policy.ByHousekeeping)
		})
	v.v2("call-unjudged", "A rule could govern a call, and no decision is recorded.", "VALID policy=WEAK",
		denyRemoval,
		func(a *agentScene) { a.chat(shellReply) })
	v.v2("unreadable-reply-let-through", "A reply that no rule can read went to the agent.", policyFails, "",
		func(a *agentScene) {
			const reply = `{"output":[],"output":[]}`
			answer := policy.Request{Route: policy.RouteAnswer, URL: agentChat.URL, Body: []byte(reply)}
			a.inward(a.chat(reply), answer, policy.Allow, policy.ByHousekeeping)
		})
	v.v2("text-held", "A rule on the text denies the whole reply, so its call needs no decision.", policyPasses,
		"  - {name: quiet, action: answer, decision: deny}", func(a *agentScene) {
			answer := policy.Request{Route: policy.RouteAnswer, URL: agentChat.URL, Body: []byte(shellReply)}
			a.inward(a.chat(shellReply), answer, policy.Deny, "quiet")
		})
	const unapproved = policyFails + " approvals=FAIL"
	v.v2("approval-for-another-call", "The approval of a proposal is used for other arguments.", unapproved, "",
		func(a *agentScene) {
			a.approvedProposal(bill)
			a.allow(toolCall("pay", `{"bill":2,"cents":6000}`), "large")
		})
	v.v2("approval-outlived", "The MCP call comes after the proposal's approval expired.", unapproved, "",
		func(a *agentScene) {
			a.approvedProposal(bill)
			a.Now = a.Now.Add(2 * time.Minute)
			a.allow(toolCall("pay", bill), "large")
		})
	v.v2("proposal-used-twice", "One proposal stands for two MCP calls.", policyFails, "", func(a *agentScene) {
		a.approvedProposal(bill)
		a.allow(toolCall("pay", bill), "large")
		a.allow(toolCall("pay", bill), "large")
	})
	v.v2("settled-on-other-ground", "A settle names a ground that no wait has.", "INVALID approvals=FAIL", "",
		func(a *agentScene) {
			a.Add(forge.Hop{
				Kind: agentrules.KindSettle, Decision: string(policy.Deny), Ref: a.ask(6000).Seq,
				Content: forge.Content{agentrules.ContentRuling: agentrules.Ruling{Rule: "huge"}},
			})
		})
}

func agentHosted(v *set) {
	declare := func(tool string) policy.Request {
		r := agentChat
		r.Body = []byte(`{"tools":[` + tool + `]}`)
		return r
	}
	server := declare(`{"type":"mcp","server_label":"x","server_url":"https://mcp.example.net/"}`)
	const empty = `{"object":"response","status":"completed","output":[]}`
	v.v2("hosted-decided", "A hosted server and a fetch of any site are denied, and a fetch of one site passes.",
		policyPasses, "", func(a *agentScene) {
			a.request(server, policy.Deny, policy.ByDefault)
			a.request(declare(`{"type":"web_fetch_20250910"}`), policy.Deny, policy.ByDefault)
			fetch := declare(`{"type":"web_fetch_20250910","allowed_domains":["docs.example.com"]}`)
			a.result(a.request(fetch, policy.Allow, "chat").Seq, empty)
		})
	v.v2("hosted-server-sent", "No rule allows the web, and a hosted MCP server was named.", policyFails, "",
		func(a *agentScene) { a.request(server, policy.Allow, "chat") })

	post := func(body, media string) policy.Request {
		r := agentDocs("93.184.216.34")
		r.Method = "POST"
		r.Body = []byte(body)
		r.Header = map[string][]string{"Content-Type": {media}}
		return r
	}
	const posts = "  - {name: post, action: http, methods: POST, decision: allow}\n"
	const part = "--b\nContent-Disposition: form-data; name=cents\n\n999999\n--b--\n" +
		"\r\n--b\r\nContent-Disposition: form-data; name=cents\r\n\r\n1\r\n--b--\r\n"
	for _, c := range []struct{ name, body, media string }{
		{"ambiguous-form", part, "multipart/form-data; boundary=b"},
		{"resource-over-http", `{"jsonrpc":"2.0","id":1,"method":"resources/read"}`, "application/json"},
	} {
		send := func(a *agentScene) { a.allow(post(c.body, c.media), "post") }
		v.v2(c.name, "Version 2 denies this request.", policyFails, posts, send)
		v.agent(c.name, "Version 1 let this request through, and still does.", policyPasses, func(a *agentScene) {
			a.more = posts
			a.begin()
			send(a)
		})
	}
	v.v2("upload-absent", "A body that no rule read is not in the record.", policyFails, posts,
		func(a *agentScene) {
			r := post("", "application/octet-stream")
			r.Upload = policy.MaxBody + 1
			a.allow(r, "post")
		})
}

func program(argv ...string) policy.Request {
	return must(policy.Exec{Program: "/usr/bin/" + argv[0], Argv: argv}.Request())
}

func agentPrograms(v *set) {
	const rules = `  - {name: rm, action: exec, when: 'program.endsWith("/rm") && "-rf" in argv', decision: deny}
  - {name: push, action: exec, when: '"push" in argv', decision: ask}`
	v.v2("programs", "One program runs, one is denied and one is approved.",
		policyPasses+" approvals=PASS coverage=PASS results=NOT_APPLICABLE", rules, func(a *agentScene) {
			a.request(program("rm", "a"), policy.Allow, policy.ByHousekeeping)
			a.request(program("rm", "-rf", "a"), policy.Deny, "rm")
			s := a.request(program("git", "push"), policy.Ask, "push")
			a.settle(s.Seq, policy.Allow, a.Await(a.grant(s, 0)))
		})
	v.v2("program-let-run", "A rule denies a program, and it ran.", policyFails, rules, func(a *agentScene) {
		a.request(program("rm", "-rf", "a"), policy.Allow, policy.ByHousekeeping)
	})
	for _, c := range []struct {
		name, why, want, rules string
		coverage               agentrules.Coverage
	}{
		{"programs-unrecorded", "The host cannot record programs, and says so.",
			"VALID coverage=WEAK policy=PASS", "",
			agentrules.Coverage{Unrecorded: "no seccomp"}},
		{"exec-rules-unenforced", "The policy has exec rules, and programs are not recorded.",
			"VALID coverage=WEAK policy=WEAK", rules, agentrules.Coverage{}},
		{"programs-both-ways", "Programs are said to be recorded, and not to be.", "INVALID coverage=FAIL", "",
			agentrules.Coverage{Programs: true, Unrecorded: "no seccomp"}},
	} {
		v.agent("v2-"+c.name, c.why, c.want, func(a *agentScene) {
			a.more = c.rules
			a.beginV2(c.coverage)
		})
	}
	v.agent("exec-rule", "Version 1 has no exec rules.", policyFails, func(a *agentScene) {
		a.more = rules
		a.begin()
	})
	v.gated("exec-route", "Version 1 has no programs.", policyFails, func(a *agentScene) {
		a.request(program("ls"), policy.Allow, policy.ByHousekeeping)
	})
}
