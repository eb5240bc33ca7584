package demo_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"example.com/hoplog/runner/demo"
)

func ExamplePlay() {
	program, err := exec.LookPath("hoplog")
	if err != nil {
		log.Fatal(err)
	}
	transcript, err := demo.Play(context.Background(), demo.Config{
		Program: program,
		After:   func(r demo.Result) { fmt.Println(r.Status, r.Claim) },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("passed:", transcript.Passed)
}
