package suggest_test

import (
	"fmt"
	"io"
	"log"

	"example.com/hoplog/broker/gate/suggest"
	"example.com/hoplog/verifier/bundle"
)

// A policy is drafted from the bundle of an agent's run.
func Example() {
	r, err := bundle.Open("run.hoplog")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	var draft suggest.Draft
	for {
		entry, err := r.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		if err := draft.Step(&entry.Hop); err != nil {
			log.Fatal(err)
		}
	}
	text, err := draft.Policy()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
}
