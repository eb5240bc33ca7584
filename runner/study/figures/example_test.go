package figures_test

import (
	"os"

	"example.com/hoplog/runner/study/figures"
)

func Example() {
	tally, _ := figures.New(figures.Design{Study: "doors", Method: figures.MethodAttempts, Observations: 2})
	tally.Add([]byte(`{"name": "front", "want": "locked", "got": "locked"}`))
	tally.Add([]byte(`{"name": "back", "want": "locked", "got": "locked"}`))
	found, _ := tally.Figures()
	found.Print(os.Stdout)
	// Output: 2 attempts, 0 wrong
}
