package bundle_test

import (
	"fmt"
	"io"
	"log"

	"example.com/hoplog/verifier/bundle"
)

// The hops of a bundle are listed. Nothing here says that they are true.
func Example() {
	r, err := bundle.Open("../testdata/vectors/honest-sealed.hoplog")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for {
		entry, err := r.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(entry.Leaf.Seq, entry.Body.Kind)
	}
	// Output:
	// 0 open
	// 1 freeze
	// 2 start
	// 3 event
	// 4 event
	// 5 event
	// 6 terminal
}
