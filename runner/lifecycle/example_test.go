package lifecycle_test

import (
	"fmt"
	"log"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/lifecycle"
)

// A run cannot start before its terms are frozen.
func ExampleNext() {
	open := &record.Hop{Leaf: record.Leaf{Class: record.ClassOpen}, Body: record.Body{Kind: record.KindOpen}}
	state, err := lifecycle.Next("", open)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state)

	start := &record.Hop{Leaf: record.Leaf{Class: record.ClassHop}, Body: record.Body{Kind: record.KindStart}}
	_, err = lifecycle.Next(state, start)
	fmt.Println(err)
	// Output:
	// CREATED
	// a hop of kind start cannot come while the run is CREATED
}
