package vectors

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/policy"
)

const agentModel = "http://model.example/v1"

const agentPolicy = `
approvers: [%s, %s]
approval_timeout: 1m
rules:
  - {name: chat, action: model, decision: allow, rate: 1/minute}
  - {name: docs, action: http, hosts: docs.example.com, methods: GET, decision: allow, max_calls: 1}
  - {name: pay, action: tool, tools: pay, decision: allow, total: {of: args.cents, max: 60000}, once: args.bill}
  - {name: large, action: tool, tools: pay, when: args.cents > 5000, decision: ask}
  - {name: larger, action: tool, tools: pay, when: args.cents > 20000, decision: ask, approvals: 2}
  - {name: huge, action: tool, tools: pay, when: args.cents > 50000, decision: deny}
%s`

// An agentScene is a run under agent/1, unless rules is set. It decides nothing itself: each
// decision is what the vector says that the recorder wrote down.
type agentScene struct {
	*scene
	approvers [2]*record.Key
	owner     *record.Key
	// more is added to the policy, and frozen replaces parts of the freeze.
	more   string
	frozen forge.Content
	bills  int
	rules  string
}

// agent adds a vector whose play starts before the freeze, and is then sealed.
func (v *set) agent(name, why, want string, play func(*agentScene)) {
	v.add(name, why, want, func(s *scene) {
		s.Open(record.Setting{})
		a := &agentScene{scene: s, frozen: forge.Content{}}
		a.approvers, a.owner = [2]*record.Key{s.Key("first"), s.Key("second")}, s.Key("owner")
		play(a)
		if s.Hops[len(s.Hops)-1].Body.Kind != record.KindTerminal {
			s.Seal()
		}
	})
}

// gated is [set.agent] for a play that starts in a measured sandbox.
func (v *set) gated(name, why, want string, play func(*agentScene)) {
	v.agent(name, why, want, func(a *agentScene) {
		a.begin()
		play(a)
	})
}

// mandate freezes a mandate for an hour, to pay up to 100.00 and do nothing else.
func (a *agentScene) mandate(edits ...func(*agentrules.MandateTerms)) []byte {
	terms := agentrules.MandateTerms{
		Origin: a.Origin, Actions: []policy.Type{policy.TypeTool}, Tools: []string{"pay"}, Expires: a.Now.Add(time.Hour),
		Budget: &agentrules.Budget{Tools: []string{"pay"}, Of: "args.cents", Max: 10000},
	}
	for _, edit := range edits {
		edit(&terms)
	}
	signed := must(agentrules.SignMandate(terms, a.owner)).Signed
	a.frozen[agentrules.ContentMandate] = signed
	return signed
}

func (a *agentScene) start() {
	text := fmt.Appendf(nil, agentPolicy, a.approvers[0].VKey(), a.approvers[1].VKey(), a.more)
	a.frozen[agentrules.ContentPolicy] = cmp.Or(a.frozen[agentrules.ContentPolicy],
		any(string(must(input.ParsePolicy("", text)).Freeze())))
	a.frozen[agentrules.ContentUpstreams] = []string{agentModel}
	a.Freeze(cmp.Or(a.rules, agentrules.Name1), a.frozen)
	a.Start()
}

func (a *agentScene) begin() {
	a.start()
	a.measure(agentSandbox())
	a.claim(agentrules.Gated, true)
}

func agentSandbox() isolation.Report {
	view := func(uid uint32) isolation.View {
		return isolation.View{UID: uid, NoNewPrivs: true, Seccomp: true, Interfaces: []string{"lo"},
			Writable: []string{"/tmp"}}
	}
	limits := isolation.Limits{Memory: 1 << 30, Pids: 64, MilliCPUs: 1000, Tmp: 1 << 20}
	return isolation.Report{
		Version: isolation.Version, Kind: isolation.KindPodman, ImageDigest: "sha256:00", Asked: limits,
		Inside: &isolation.Inside{View: view(20000), PID: 1, Tmp: limits.Tmp},
		Host:   &isolation.Host{View: view(119999), RunnerUID: 1000, Cgroup: limits},
	}
}

func (a *agentScene) measure(report isolation.Report) {
	a.Add(forge.Hop{From: "agent", Kind: "isolation", Content: forge.Content{"findings": report}})
}

// claim records a level of coverage, with a probe for each outcome.
func (a *agentScene) claim(level agentrules.Level, held ...bool) {
	c := agentrules.Coverage{Level: level}
	for _, held := range held {
		c.Probes = append(c.Probes, agentrules.Probe{Name: "raw socket", Held: held})
	}
	a.Add(forge.Hop{Kind: agentrules.KindCoverage, Decision: string(level),
		Content: forge.Content{agentrules.ContentCoverage: c}})
}

// payment returns a call of pay for a new bill. More is further JSON members.
func (a *agentScene) payment(cents int, more ...string) policy.Request {
	a.bills++
	args := fmt.Sprintf(`{"bill":%d,"cents":%d`, a.bills, cents)
	for _, member := range more {
		args += "," + member
	}
	return must(policy.ToolCall("pay", jsontext.Value(args+"}")))
}

// request records a decision, and returns what an approver would sign.
func (a *agentScene) request(r policy.Request, decision policy.Decision, rule string,
	more ...forge.Content) agentrules.Statement {
	head := forge.Opened{Nonce: a.Nonce(), Data: must(json.Marshal(r, json.Deterministic(true)))}
	body := forge.Opened{Nonce: a.Nonce(), Data: r.Body}
	content := forge.Content{}
	if more != nil {
		content = more[0]
	}
	content[agentrules.ContentRequest] = head
	content[agentrules.ContentBody] = body
	if content[agentrules.ContentRuling] == nil {
		content[agentrules.ContentRuling] = agentrules.Ruling{Rule: rule}
	}
	seq := a.Add(forge.Hop{From: "agent", To: string(r.Route), Kind: agentrules.KindRequest,
		Decision: string(decision), Content: content})
	pending, _ := agentrules.NewPendingRequest(a.Origin, a.ID, seq, agentrules.Opening(head),
		agentrules.Opening(body), a.Now, time.Minute)
	return pending.Statement
}

func (a *agentScene) result(seq uint64, reply string) {
	a.Add(forge.Hop{To: "agent", Kind: agentrules.KindResult, Decision: agentrules.Delivered, Ref: seq,
		Content: forge.Content{
			agentrules.ContentResponse: agentrules.Response{Status: 200}, agentrules.ContentReply: reply,
		}})
}

// allow records a request as allowed by a rule, and its result.
func (a *agentScene) allow(r policy.Request, rule string, more ...forge.Content) {
	a.result(a.request(r, policy.Allow, rule, more...).Seq, "{}")
}

func (a *agentScene) ask(cents int) agentrules.Statement {
	return a.request(a.payment(cents), policy.Ask, "large")
}

// answer records an approval of the action seq, and returns its hop.
func (a *agentScene) answer(seq uint64, signed agentrules.Approval) uint64 {
	return a.Add(forge.Hop{
		From: "approver", Kind: record.KindApproval, Decision: string(signed.Answer), Ref: seq,
		Content: forge.Content{agentrules.ContentApproval: signed},
	})
}

func (a *agentScene) grant(s agentrules.Statement, approver int) uint64 {
	return a.answer(s.Seq, must(s.Sign(a.approvers[approver], true)))
}

func (a *agentScene) settle(seq uint64, decision policy.Decision, awaited *record.Awaited) {
	a.Add(forge.Hop{
		To: "agent", Kind: agentrules.KindSettle, Decision: string(decision), Ref: seq, Awaited: awaited,
		Content: forge.Content{agentrules.ContentRuling: agentrules.Ruling{Rule: agentrules.ByApproval}},
	})
}

// send lets the action seq go once the hop of its last approval is in the log.
func (a *agentScene) send(seq, approved uint64) {
	a.settle(seq, policy.Allow, a.Await(approved))
	a.result(seq, "{}")
}

// approved plays an honest payment of 60.00.
func (a *agentScene) approved() {
	s := a.ask(6000)
	a.send(s.Seq, a.grant(s, 0))
}

// artifact records file under the digest and size of named.
func (a *agentScene) artifact(named, file []byte) {
	a.Add(forge.Hop{From: "agent", Kind: agentrules.KindArtifact, Content: forge.Content{
		agentrules.ContentArtifact: agentrules.Artifact{Name: "report.txt", Size: uint64(len(named)),
			SHA256: sha256.Sum256(named)},
		agentrules.ContentFile: file,
	}})
}

// hide returns a JSON member whose value is a marker, and the content behind it.
func (a *agentScene) hide(key, value string) (string, forge.Content) {
	opened := forge.Opened{Nonce: a.Nonce(), Data: []byte(value)}
	return fmt.Sprintf(`%q:"hidden:%s"`, key,
		record.Commit(opened.Nonce, opened.Data)), forge.Content{"hidden.1": opened}
}

// disclose opens the hidden field of a hop that [agentScene.hide] gave content to.
func (a *agentScene) disclose(seq uint64, content forge.Content) {
	opened := content["hidden.1"].(forge.Opened)
	at := slices.IndexFunc(a.Hops[seq].Body.Content, record.Commitment.Hidden)
	a.Hops[seq].Openings[at] = record.Opening{Form: record.Inline, Nonce: opened.Nonce,
		Size: uint64(len(opened.Data)), Data: opened.Data}
}
