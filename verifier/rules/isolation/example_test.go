package isolation_test

import (
	"fmt"

	"example.com/hoplog/verifier/rules/isolation"
)

// A party that ran with no sandbox is never judged isolated.
func ExampleJudge() {
	isolation := isolation.Judge(isolation.Process()).Isolation
	fmt.Println(isolation.Status)
	for _, reason := range isolation.Reasons {
		fmt.Println("red", reason)
	}
	// Output:
	// weaker
	// red ran as a plain process, with no sandbox
}
