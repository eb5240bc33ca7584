package conformance_test

import (
	"fmt"
	"log"

	"example.com/hoplog/verifier/conformance"
)

// The verifier is held to the first vector of a folder.
func Example() {
	const dir = "../testdata/vectors"
	vectors, err := conformance.Load(dir)
	if err != nil {
		log.Fatal(err)
	}
	v := vectors[0]
	if err := v.Check(dir); err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Name, "is", v.Verdict)
	// Output: honest-released is VALID
}
