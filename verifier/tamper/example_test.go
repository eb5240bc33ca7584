package tamper_test

import (
	"bytes"
	"fmt"
	"log"

	"example.com/hoplog/verifier/tamper"
)

// A hop is dropped from a copy of a bundle, for the verifier to reject.
func ExampleCopy() {
	var doctored bytes.Buffer
	what, err := tamper.Copy(&doctored, "../testdata/vectors/honest-sealed.hoplog", tamper.Drop)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(what)
	// Output: Dropped hop 3 (event).
}
