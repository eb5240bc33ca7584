package agentrules_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/input"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	key   = must(record.ParseKey(must(record.GenerateKey("owner"))))
)

func newTerms(text string) *agentrules.Terms {
	return &agentrules.Terms{Policy: must(input.ParsePolicy("policy.yaml", []byte(text+"\napprovers: "+key.VKey())))}
}

// mandated adds a mandate for an hour: one host, and a budget for one tool.
func mandated(terms *agentrules.Terms, budget int64) *agentrules.Terms {
	terms.Mandate = must(agentrules.SignMandate(agentrules.MandateTerms{
		Origin: "example.com/log", Actions: []policy.Type{policy.TypeHTTP, policy.TypeTool}, Expires: start.Add(time.Hour),
		Hosts: []string{"docs.example.com"}, Tools: []string{"pay"},
		Budget: &agentrules.Budget{Tools: []string{"pay"}, Of: "args.cents", Max: budget},
	}, key))
	return terms
}

func payment(cents, reference int) policy.Request {
	return must(policy.ToolCall("pay", map[string]int{"cents": cents, "reference": reference}))
}

func decide(terms *agentrules.Terms, state *agentrules.State, r policy.Request, now time.Time) agentrules.Decided {
	_, judgement := terms.Judge(&r, nil)
	return state.Decide(judgement, now)
}

// wait opens the poll of an ask, and returns a grant for it that lasts a day.
func wait(state *agentrules.State, seq uint64, d agentrules.Decided) agentrules.Approval {
	statement := agentrules.Statement{Seq: seq, Expires: start.Add(24 * time.Hour).Unix()}
	state.Wait(statement, d)
	return must(statement.Sign(key, true))
}

func TestMandateBoundsAnyPolicy(t *testing.T) {
	terms := mandated(newTerms(`default: allow
rules: {name: few, action: tool, decision: allow, max_calls: 2, rate: 2/day}`), 100)
	terms.Upstreams = []string{"http://model.test/v1"}
	get := func(host string) policy.Request {
		return policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: "https://" + host, Address: netip.MustParseAddr("93.184.216.34")}
	}
	state := agentrules.NewState(terms)
	for i, c := range []struct {
		request policy.Request
		minute  time.Duration
		want    string
	}{
		{get("docs.example.com"), 0, "allow default"},
		{get("example.com"), 0, "deny (mandate)"},
		{policy.Request{Route: policy.RouteModel, Method: "POST", URL: "http://model.test/v1/responses"}, 0, "deny (mandate)"},
		{must(policy.ToolCall("shell", struct{}{})), 0, "deny (mandate)"},
		{payment(60, 1), 0, "allow few"},
		{payment(41, 2), 0, "deny (mandate)"},
		{payment(-1, 2), 0, "deny (mandate)"},
		{payment(40, 2), 59, "allow few"}, // what the mandate denied took nothing from the policy's limits
		{payment(0, 3), 59, "deny few"},
		{get("docs.example.com"), 60, "deny (mandate)"},
	} {
		if d := decide(terms, state, c.request, start.Add(c.minute*time.Minute)); string(d.Decision)+" "+d.Rule != c.want {
			t.Errorf("row %d: %s by %s (%s), want %s", i, d.Decision, d.Rule, d.Reason, c.want)
		}
	}
}

func TestApprovalDoesNotOutlastTheMandate(t *testing.T) {
	terms := mandated(newTerms("default: ask"), 100)
	state := agentrules.NewState(terms)
	must(0, state.Approve(1, wait(state, 1, decide(terms, state, payment(1, 1), start)), start))
	if rule, err := state.Release(1, start.Add(time.Hour)); err == nil || rule != agentrules.ByMandate {
		t.Errorf("released by %s: %v", rule, err)
	}
}

func TestApprovalIsUsedOnce(t *testing.T) {
	terms := newTerms("default: ask")
	state := agentrules.NewState(terms)
	grant := wait(state, 1, decide(terms, state, payment(1, 1), start))
	wait(state, 2, decide(terms, state, payment(1, 1), start))
	if _, err := state.Answered(1); err == nil {
		t.Error("a waiting action has a result")
	}
	must(0, state.Approve(1, grant, start))
	must(state.Release(1, start))
	must(state.Answered(1))
	_, releasedTwice := state.Release(1, start)
	_, answeredTwice := state.Answered(1)
	errs := []error{releasedTwice, answeredTwice, state.Approve(1, grant, start), state.Approve(2, grant, start), state.Withdraw(1)}
	if _, twin := state.Release(2, start); twin == nil || slices.Contains(errs, nil) {
		t.Errorf("the same request again: %v; the same action again: %v", twin, errs)
	}
}

func TestWaitingIsBounded(t *testing.T) {
	terms := newTerms("default: ask")
	state := agentrules.NewState(terms)
	for seq := range uint64(agentrules.MaxWaiting) {
		state.Wait(agentrules.Statement{Seq: seq}, decide(terms, state, payment(1, 1), start))
	}
	if d := decide(terms, state, payment(1, 1), start); d.Rule != agentrules.ByLimit {
		t.Errorf("one too many: %+v", d)
	}
}

func TestOnlyUpstreamsSkipTheAddressCheck(t *testing.T) {
	terms := newTerms("default: allow")
	terms.Upstreams = []string{"http://model.test/v1"}
	for url, want := range map[string]policy.Decision{
		"http://model.test/v1/models": policy.Allow, "http://model.test/v1x": policy.Deny,
		"http://model.test:81/v1/models": policy.Deny, "http://other.test/v1/models": policy.Deny,
	} {
		r := policy.Request{Route: policy.RouteModel, Method: "GET", URL: url}
		if d := decide(terms, agentrules.NewState(terms), r, start); d.Decision != want {
			t.Errorf("%s: %+v", url, d)
		}
	}
}

// The state must agree with plain arithmetic, however asks, grants and denials interleave.
func TestBudgetHoldsInAnyOrder(t *testing.T) {
	terms := mandated(newTerms(`rules:
  - {name: pay, action: tool, decision: allow, total: {of: args.cents, max: 300}, once: args.reference}
  - {name: small, action: tool, when: args.cents <= 50, decision: allow, total: {of: args.cents, max: 100}}
  - {name: large, action: tool, when: args.cents > 50, decision: ask}`), 250)
	rapid.Check(t, func(t *rapid.T) {
		state, taken, grants := agentrules.NewState(terms), map[int]int{}, map[int]agentrules.Approval{}
		for range 30 {
			reference, cents := rapid.IntRange(0, 7).Draw(t, "reference"), rapid.IntRange(1, 120).Draw(t, "cents")
			if grant, waits := grants[reference]; waits && rapid.Bool().Draw(t, "answer") {
				if delete(grants, reference); rapid.Bool().Draw(t, "grant") {
					must(0, state.Approve(uint64(reference), grant, start))
					must(state.Release(uint64(reference), start))
				} else {
					must(0, state.Withdraw(uint64(reference)))
					delete(taken, reference)
				}
				continue
			}
			all, small := cents, cents
			for _, earlier := range taken {
				if all += earlier; earlier <= 50 {
					small += earlier
				}
			}
			d := decide(terms, state, payment(cents, reference), start)
			if fits := taken[reference] == 0 && all <= 250 && (cents > 50 || small <= 100); fits == (d.Decision == policy.Deny) {
				t.Fatalf("%d after %v: %+v", cents, taken, d)
			} else if fits {
				taken[reference] = cents
			}
			if d.Decision == policy.Ask {
				grants[reference] = wait(state, uint64(reference), d)
			}
		}
	})
}

// The strictest match wins in any order of rules, and advice never loosens a decision.
func TestStrictnessOfRandomPolicies(t *testing.T) {
	order := []policy.Decision{policy.Allow, policy.Ask, policy.Deny}
	rapid.Check(t, func(t *rapid.T) {
		cents, fallback := rapid.IntRange(0, 9).Draw(t, "cents"), rapid.IntRange(0, 2).Draw(t, "default")
		var lines []string
		plain, advised := -1, -1
		for i := range rapid.IntRange(1, 4).Draw(t, "rules") {
			over, decision, reads := rapid.IntRange(0, 9).Draw(t, "over"), rapid.IntRange(0, 2).Draw(t, "decision"), "args.cents"
			strictest := &plain
			if decision > 0 && rapid.Bool().Draw(t, "advisory") {
				reads, strictest = "advice.burst", &advised
			}
			if cents > over {
				*strictest = max(*strictest, decision)
			}
			lines = append(lines, fmt.Sprintf("- {name: r%d, action: tool, when: %s > %d, decision: %s}", i, reads, over, order[decision]))
		}
		if plain < 0 {
			plain = fallback
		}
		terms := newTerms(fmt.Sprintf("default: %s\nrules:\n%s", order[fallback], strings.Join(rapid.Permutation(lines).Draw(t, "order"), "\n")))
		without, with := must(terms.Explain(payment(cents, 1), agentrules.Assumptions{}, start)), must(terms.Explain(payment(cents, 1), agentrules.Assumptions{Advice: policy.Advice{"burst": int64(cents)}}, start))
		if without.Decision != order[plain] || with.Decision != order[max(plain, advised)] {
			t.Fatalf("%s without advice, and %s with it", without.Decision, with.Decision)
		}
	})
}

func ExampleTerms_Explain() {
	terms := newTerms(`rules: {name: large, action: tool, when: args.cents > 5000, decision: ask}`)
	e, _ := terms.Explain(payment(12000, 1), agentrules.Assumptions{}, start)
	fmt.Println(e.Decision, e.Rule)
	// Output: ask large
}
