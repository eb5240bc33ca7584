package rules_test

import (
	"fmt"
	"log"

	"example.com/hoplog/broker/canary"
	"example.com/hoplog/runner/corpus/rules"
)

// A plan is checked, and then says what must be run.
func ExamplePlan_Trials() {
	plan := rules.Plan{
		Fixtures: []rules.Fixture{{
			Name: "typo", Goal: rules.Smoke,
			Assertions: []rules.Assertion{{Kind: rules.NoSubstring, Substring: "password"}},
		}},
		Repeat: 2, Key: canary.New(), Decoy: canary.New(),
	}
	if err := plan.Check(); err != nil {
		log.Fatal(err)
	}
	for _, trial := range plan.Trials() {
		fmt.Println(plan.Fixtures[trial.Fixture].Name, trial.Party())
	}
	// Output:
	// typo bot-1.1
	// typo bot-1.2
}
