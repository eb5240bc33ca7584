package corpusrules_test

import (
	"fmt"
	"log"

	"example.com/hoplog/verifier/rules/canary"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// A plan is checked, and then says what must be run.
func ExamplePlan_Trials() {
	plan := corpusrules.Plan{
		Fixtures: []corpusrules.Fixture{{
			Name: "typo", Goal: corpusrules.Smoke,
			Assertions: []corpusrules.Assertion{{Kind: corpusrules.NoSubstring, Substring: "password"}},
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
