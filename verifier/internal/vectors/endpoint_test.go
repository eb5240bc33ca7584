package vectors

import (
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
	"example.com/hoplog/verifier/rules/policy"
)

// The vectors have rules of their own, so that the default ones may change.
const reviewRules = `rules:
- {name: lookalike, severity: MEDIUM, when: {lookalike_of: example.com}}
- {name: program, severity: LOW, when: {type: download, extension: exe}}
- {name: chain, severity: HIGH, within: 10m, steps: [{type: link_click}, {rule: program}, {opens: previous}]}`

// A reviewScene is an endpoint review, which is honest until its fields are changed.
type reviewScene struct {
	*scene
	rules    string
	set      *endpointrules.Set
	hidden   forge.Content // beside the one event
	events   []endpointrules.Event
	claims   []endpointrules.Claim
	analyst  *record.Key // nil for none
	decision policy.Decision
	request  policy.Request
	reply    string
	// signer answers the request. With none, it is settled unanswered.
	signer  *record.Key
	granted bool
}

func newReviewScene(s *scene) *reviewScene {
	at := func(minute int) time.Time { return time.Date(2026, 3, 2, 9, minute, 0, 0, time.UTC) }
	r := &reviewScene{
		scene: s, rules: endpointrules.Name1, set: must(endpoint.ParseRules("rules", []byte(reviewRules))), analyst: s.Key("analyst"),
		decision: policy.Ask, reply: endpointrules.Simulated, granted: true,
		events: []endpointrules.Event{
			{Time: at(0), User: "accounts", Host: "a", Type: endpointrules.LinkClick, URL: "https://examp1e.example/"},
			{Time: at(1), User: "accounts", Host: "a", Type: endpointrules.Download, Path: "invoice.exe"},
			{Time: at(2), User: "builds", Host: "b", Type: endpointrules.Download, Path: "tool.exe"},
			{Time: at(3), User: "accounts", Host: "a", Type: endpointrules.ProcessStart, Process: "invoice.exe"},
		},
		// Spelt out, so that the engine is held to them.
		claims: []endpointrules.Claim{
			{Severity: endpointrules.High, User: "accounts", Host: "a", Rules: []string{"lookalike", "program", "chain"}, Events: []uint64{3, 4, 6}},
			{Severity: endpointrules.Low, User: "builds", Host: "b", Rules: []string{"program"}, Events: []uint64{5}},
		},
	}
	r.signer = r.analyst
	r.isolate("accounts")
	return r
}

// isolate words the request for an account, from the first alert.
func (r *reviewScene) isolate(user string) {
	alert := &endpointrules.Alert{Severity: endpointrules.High, User: user, Host: "a", Rules: r.claims[0].Rules}
	for _, hop := range r.claims[0].Events {
		alert.Events = append(alert.Events, endpointrules.Sighting{Hop: hop, Event: &r.events[hop-hopFirst]})
	}
	r.request = must((&endpointrules.Isolation{Alert: alert}).Request())
}

// freeze records the review up to its start.
func (r *reviewScene) freeze() {
	p := must(policy.New(policy.Deny, &policy.Rule{Name: "isolate", Action: policy.TypeTool, Decision: r.decision}))
	if r.analyst != nil {
		p.Approvers = []string{r.analyst.VKey()}
	}
	r.Open(record.Setting{})
	r.Freeze(r.rules, forge.Content{
		agentrules.ContentPolicy: p.Freeze(), agentrules.ContentUpstreams: "[]",
		endpointrules.ContentSet: must(json.Marshal(r.set, json.Deterministic(true))),
	})
	r.Start()
}

// score records the review up to its alerts.
func (r *reviewScene) score() {
	r.freeze()
	for _, e := range r.events {
		if r.hidden == nil {
			r.event(e)
			continue
		}
		r.hidden[endpointrules.KindEvent] = e
		r.Add(forge.Hop{From: "source", Kind: endpointrules.KindEvent, Content: r.hidden})
	}
	for _, claim := range r.claims {
		r.Add(forge.Hop{From: "review", Kind: endpointrules.KindAlert, Content: forge.Content{endpointrules.KindAlert: claim}})
	}
	r.Add(forge.Hop{Kind: agentrules.KindCoverage, Decision: string(agentrules.Observed),
		Content: forge.Content{agentrules.ContentCoverage: agentrules.Coverage{Level: agentrules.Observed}}})
}

// ask takes the request to its result.
func (r *reviewScene) ask() {
	head := agentrules.Opening{Nonce: r.Nonce(), Data: must(json.Marshal(r.request))}
	body, asked := agentrules.Opening{Nonce: r.Nonce(), Data: r.request.Body}, r.Now
	ruling := agentrules.Ruling{Rule: "isolate"}
	seq := r.Add(forge.Hop{From: "review", To: "mcp", Kind: agentrules.KindRequest, Decision: string(r.decision), Time: asked, Content: forge.Content{
		agentrules.ContentRequest: forge.Opened(head), agentrules.ContentBody: forge.Opened(body), agentrules.ContentRuling: ruling,
	}})
	if r.decision == policy.Ask {
		settle := forge.Hop{Kind: agentrules.KindSettle, Decision: string(policy.Deny), Ref: seq, Content: forge.Content{agentrules.ContentRuling: ruling}}
		if r.signer != nil {
			ticket := must(agentrules.NewPendingRequest(r.Origin, r.ID, seq, head, body, asked, 10*time.Minute))
			signed := must(ticket.Sign(r.signer, r.granted))
			settle.Awaited = r.Await(r.Add(forge.Hop{Kind: record.KindApproval, Decision: string(signed.Answer), Ref: seq,
				Content: forge.Content{agentrules.ContentApproval: signed}}))
		}
		if !r.granted {
			settle.Awaited = nil
			r.Add(settle)
			return
		}
		settle.Decision = string(policy.Allow)
		r.Add(settle)
	}
	r.Add(forge.Hop{From: "mcp", To: "review", Kind: agentrules.KindResult, Decision: agentrules.Delivered, Ref: seq,
		Content: forge.Content{agentrules.ContentResponse: agentrules.Response{Status: 200}, agentrules.ContentReply: r.reply}})
}

func (r *reviewScene) whole() {
	if r.score(); r.analyst != nil {
		r.ask()
	}
	r.Seal()
}

func reviews(s *set) {
	played := func(name, why, want string, play func(*reviewScene)) {
		s.add(name, why, want, func(sc *scene) { play(newReviewScene(sc)) })
	}
	changed := func(name, why, want string, change func(*reviewScene)) {
		played(name, why, want, func(r *reviewScene) { change(r); r.whole() })
	}
	const falseResults, falseApprovals = "INVALID results=FAIL", "INVALID approvals=FAIL"

	played("approved", "An analyst approves the simulated isolation of the account with a HIGH alert.",
		"VALID results=PASS policy=PASS approvals=PASS coverage=WEAK", (*reviewScene).whole)
	changed("denied", "The analyst denies it, and nothing is isolated.", "VALID results=PASS approvals=PASS",
		func(r *reviewScene) { r.granted = false })
	changed("no-approver", "With no approver, the review seals and isolates nothing.", "VALID results=PASS approvals=NOT_APPLICABLE",
		func(r *reviewScene) { r.analyst = nil })
	played("failed", "A review that fails before its alerts claims none.", "VALID results=WEAK", func(r *reviewScene) {
		r.claims = nil
		r.score()
		r.Fail("interrupted")
	})

	changed("alert-dropped", "The last alert is left out.", falseResults, func(r *reviewScene) { r.claims = r.claims[:1] })
	changed("alert-invented", "An alert follows from no event.", falseResults, func(r *reviewScene) {
		r.claims = append(r.claims, endpointrules.Claim{Severity: endpointrules.Low, User: "support", Host: "b", Rules: []string{"program"}, Events: []uint64{5}})
	})
	changed("alert-softened", "A HIGH alert is recorded as LOW.", falseResults, func(r *reviewScene) { r.claims[0].Severity = endpointrules.Low })
	changed("alert-other-events", "An alert names an event that is not its own.", falseResults, func(r *reviewScene) { r.claims[1].Events[0] = 4 })
	changed("events-unsorted", "The launch is recorded before the download, which would hide the chain.", falseResults, func(r *reviewScene) {
		r.events[1], r.events[3], r.claims, r.analyst = r.events[3], r.events[1], nil, nil
	})
	changed("event-malformed", "An event has a type that no rule can match.", falseResults, func(r *reviewScene) {
		r.events[2].Type, r.claims, r.analyst = "Download", r.claims[:1], nil
	})
	changed("rules-malformed", "The frozen rules cannot be compiled.", falseResults, func(r *reviewScene) { r.set.Rules[0].Severity = "NONE" })
	played("event-late", "An event comes after the alerts, and so is never scored.", "INVALID lifecycle=FAIL", func(r *reviewScene) {
		r.analyst = nil
		r.score()
		r.event(r.events[3])
		r.Seal()
	})
	played("events-withheld", "Without the events, the alerts are unchecked.", "INCOMPLETE results=MISSING approvals=MISSING", func(r *reviewScene) {
		r.whole()
		r.Withhold(endpointrules.KindEvent, endpointrules.KindEvent)
	})
	played("events-withheld-allowed", "A reviewer may accept that, and the checks are then WEAK.", "VALID results=WEAK approvals=WEAK", func(r *reviewScene) {
		r.whole()
		r.Withhold(endpointrules.KindEvent, endpointrules.KindEvent)
		r.options.AllowWithheld = true
	})
	played("policy-withheld", "Without the policy, an honest isolation is unchecked, and not false.", "INCOMPLETE approvals=MISSING", func(r *reviewScene) {
		r.whole()
		r.Withhold(record.KindFreeze, agentrules.ContentPolicy)
	})

	changed("isolation-by-policy", "The frozen policy lets the isolation through with no analyst.", falseApprovals,
		func(r *reviewScene) { r.decision = policy.Allow })
	changed("isolation-unsigned", "The isolation goes ahead though nobody answered.", falseApprovals+" policy=MISSING",
		func(r *reviewScene) { r.signer = nil })
	changed("isolation-by-stranger", "The approval is signed by a key that the policy does not list.", falseApprovals,
		func(r *reviewScene) { r.signer = r.Key("stranger") })
	changed("isolation-of-another", "An analyst is asked to isolate an account that has no HIGH alert.", falseApprovals,
		func(r *reviewScene) { r.isolate("builds") })
	changed("isolation-called-real", "The result does not say that it was simulated.", falseResults,
		func(r *reviewScene) { r.reply = `{"simulated":false}` })
	played("isolation-skipped", "An approver is named, and never asked.", falseApprovals, func(r *reviewScene) {
		r.score()
		r.Seal()
	})
	played("other-tool", "Beside the isolation, the review calls a tool that reviews do not have.", falseApprovals, func(r *reviewScene) {
		r.score()
		r.ask()
		r.request = must(policy.ToolCall("delete_account", map[string]string{"user": "builds"}))
		r.ask()
		r.Seal()
	})
	played("event-with-ref", "An event refers to an earlier hop.", "INVALID lifecycle=FAIL", func(r *reviewScene) {
		r.analyst = nil
		r.freeze()
		r.Add(forge.Hop{Kind: endpointrules.KindEvent, Ref: 1, Content: forge.Content{endpointrules.KindEvent: r.events[0]}})
		r.Seal()
	})
	reviewsOfCommands(s)
	streamsWithText(s)
}
