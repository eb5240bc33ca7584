package rules_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/hoplog/broker/approval"
	"example.com/hoplog/broker/gate/rules"
	"example.com/hoplog/broker/mandate"
	"example.com/hoplog/broker/policy"
	"example.com/hoplog/log/record"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	key   = must(record.ParseKey(must(record.GenerateKey("owner"))))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newTerms(text string) *rules.Terms {
	return &rules.Terms{Policy: must(policy.Parse("policy.yaml", []byte(text+"\napprovers: "+key.VKey())))}
}

// mandated adds a mandate for an hour: one host, and a budget for one tool.
func mandated(terms *rules.Terms, budget int64) *rules.Terms {
	terms.Mandate = must(mandate.Sign(mandate.Terms{
		Origin: "example.com/log", Actions: []policy.Type{policy.TypeHTTP, policy.TypeTool}, Expires: start.Add(time.Hour),
		Hosts: []string{"docs.example.com"}, Tools: []string{"pay"},
		Budget: &mandate.Budget{Tools: []string{"pay"}, Of: "args.cents", Max: budget},
	}, key))
	return terms
}

func pay(cents, reference int) policy.Request {
	return must(policy.ToolCall("pay", map[string]int{"cents": cents, "reference": reference}))
}

func decide(terms *rules.Terms, book *rules.Book, r policy.Request, now time.Time) rules.Decided {
	_, judgement := terms.Judge(&r, nil)
	return book.Decide(judgement, now)
}

// wait opens the poll of an ask, and returns a grant for it that lasts a day.
func wait(book *rules.Book, seq uint64, d rules.Decided) approval.Approval {
	statement := approval.Statement{Seq: seq, Expires: start.Add(24 * time.Hour).Unix()}
	book.Wait(statement, policy.RouteMCP, d)
	return must(statement.Sign(key, true))
}

func TestMandateBoundsAnyPolicy(t *testing.T) {
	terms := mandated(newTerms(`default: allow
rules: {name: few, action: tool, decision: allow, max_calls: 2, rate: 2/day}`), 100)
	terms.Upstreams = []string{"http://model.test/v1"}
	get := func(host string) policy.Request {
		return policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: "https://" + host, Address: netip.MustParseAddr("93.184.216.34")}
	}
	book := rules.NewBook(terms)
	for i, c := range []struct {
		request policy.Request
		minute  time.Duration
		want    string
	}{
		{get("docs.example.com"), 0, "allow default"},
		{get("example.com"), 0, "deny (mandate)"},
		{policy.Request{Route: policy.RouteModel, Method: "POST", URL: "http://model.test/v1/responses"}, 0, "deny (mandate)"},
		{must(policy.ToolCall("shell", struct{}{})), 0, "deny (mandate)"},
		{pay(60, 1), 0, "allow few"},
		{pay(41, 2), 0, "deny (mandate)"},
		{pay(-1, 2), 0, "deny (mandate)"},
		{pay(40, 2), 59, "allow few"}, // what the mandate denied took nothing from the policy's limits
		{pay(0, 3), 59, "deny few"},
		{get("docs.example.com"), 60, "deny (mandate)"},
	} {
		if d := decide(terms, book, c.request, start.Add(c.minute*time.Minute)); string(d.Decision)+" "+d.Rule != c.want {
			t.Errorf("row %d: %s by %s (%s), want %s", i, d.Decision, d.Rule, d.Reason, c.want)
		}
	}
}

func TestApprovalDoesNotOutlastTheMandate(t *testing.T) {
	terms := mandated(newTerms("default: ask"), 100)
	book := rules.NewBook(terms)
	must(0, book.Approve(1, wait(book, 1, decide(terms, book, pay(1, 1), start)), start))
	if rule, err := book.Release(1, start.Add(time.Hour)); err == nil || rule != rules.ByMandate {
		t.Errorf("released by %s: %v", rule, err)
	}
}

func TestApprovalIsUsedOnce(t *testing.T) {
	terms := newTerms("default: ask")
	book := rules.NewBook(terms)
	grant := wait(book, 1, decide(terms, book, pay(1, 1), start))
	wait(book, 2, decide(terms, book, pay(1, 1), start))
	if _, err := book.Answered(1); err == nil {
		t.Error("a waiting action has a result")
	}
	must(0, book.Approve(1, grant, start))
	must(book.Release(1, start))
	must(book.Answered(1))
	_, releasedTwice := book.Release(1, start)
	_, answeredTwice := book.Answered(1)
	errs := []error{releasedTwice, answeredTwice, book.Approve(1, grant, start), book.Approve(2, grant, start), book.Withdraw(1)}
	if _, twin := book.Release(2, start); twin == nil || slices.Contains(errs, nil) {
		t.Errorf("the same request again: %v; the same action again: %v", twin, errs)
	}
}

func TestWaitingIsBounded(t *testing.T) {
	terms := newTerms("default: ask")
	book := rules.NewBook(terms)
	for seq := range uint64(rules.MaxWaiting) {
		book.Wait(approval.Statement{Seq: seq}, policy.RouteMCP, decide(terms, book, pay(1, 1), start))
	}
	if d := decide(terms, book, pay(1, 1), start); d.Rule != rules.ByLimit {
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
		if d := decide(terms, rules.NewBook(terms), r, start); d.Decision != want {
			t.Errorf("%s: %+v", url, d)
		}
	}
}

// The book must agree with plain arithmetic, however asks, grants and denials interleave.
func TestBudgetHoldsInAnyOrder(t *testing.T) {
	terms := mandated(newTerms(`rules:
  - {name: pay, action: tool, decision: allow, total: {of: args.cents, max: 300}, once: args.reference}
  - {name: small, action: tool, when: args.cents <= 50, decision: allow, total: {of: args.cents, max: 100}}
  - {name: large, action: tool, when: args.cents > 50, decision: ask}`), 250)
	rapid.Check(t, func(t *rapid.T) {
		book, taken, grants := rules.NewBook(terms), map[int]int{}, map[int]approval.Approval{}
		for range 30 {
			reference, cents := rapid.IntRange(0, 7).Draw(t, "reference"), rapid.IntRange(1, 120).Draw(t, "cents")
			if grant, waits := grants[reference]; waits && rapid.Bool().Draw(t, "answer") {
				if delete(grants, reference); rapid.Bool().Draw(t, "grant") {
					must(0, book.Approve(uint64(reference), grant, start))
					must(book.Release(uint64(reference), start))
				} else {
					must(0, book.Withdraw(uint64(reference)))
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
			d := decide(terms, book, pay(cents, reference), start)
			if fits := taken[reference] == 0 && all <= 250 && (cents > 50 || small <= 100); fits == (d.Decision == policy.Deny) {
				t.Fatalf("%d after %v: %+v", cents, taken, d)
			} else if fits {
				taken[reference] = cents
			}
			if d.Decision == policy.Ask {
				grants[reference] = wait(book, uint64(reference), d)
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
		without, with := must(terms.Explain(pay(cents, 1), nil, start)), must(terms.Explain(pay(cents, 1), policy.Advice{"burst": int64(cents)}, start))
		if without.Decision != order[plain] || with.Decision != order[max(plain, advised)] {
			t.Fatalf("%s without advice, and %s with it", without.Decision, with.Decision)
		}
	})
}

func ExampleTerms_Explain() {
	terms := newTerms(`rules: {name: large, action: tool, when: args.cents > 5000, decision: ask}`)
	e, _ := terms.Explain(pay(12000, 1), nil, start)
	fmt.Println(e.Decision, e.Rule)
	// Output: ask large
}
