package policy_test

import (
	"fmt"
	"time"

	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

func Example() {
	p, _ := input.ParsePolicy("policy.yaml", []byte(`
rules:
  - {name: pay, action: tool, tools: [pay], decision: allow, total: {of: args.cents, max: 10000}}
  - {name: large, action: tool, tools: [pay], when: "args.cents > 5000", decision: ask}`))
	tally := policy.NewTally(p)
	for _, cents := range []int{1000, 6000, 4000} {
		request, _ := policy.ToolCall("pay", map[string]int{"cents": cents})
		actions, _ := policy.Derive(&request)
		ruling := tally.Charge(p.Judge(actions, nil), time.Now())
		fmt.Println(ruling.Decision, ruling.Rule)
	}
	// Output:
	// allow pay
	// ask large
	// deny pay
}
