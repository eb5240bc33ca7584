package studyrules_test

import (
	"os"

	studyrules "example.com/hoplog/verifier/rules/study"
)

func Example() {
	tally, _ := studyrules.NewTally(studyrules.Design{Study: "doors", Method: studyrules.MethodAttempts, Observations: 2})
	tally.Add([]byte(`{"name": "front", "want": "locked", "got": "locked"}`))
	tally.Add([]byte(`{"name": "back", "want": "locked", "got": "locked"}`))
	found, _ := tally.Figures()
	found.Print(os.Stdout)
	// Output: 2 attempts, 0 wrong
}
