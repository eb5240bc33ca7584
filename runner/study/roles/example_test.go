package roles_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/study"
	"example.com/hoplog/runner/study/roles"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
)

func ExampleNew() {
	guest.Main() // first in any program that starts sandboxes

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	engine, err := sandbox.Open(ctx, sandbox.Config{NoIsolation: true})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	result, err := roles.New(engine).Record(ctx, recorder, study.Options{Out: "roles.hoplog"})
	if err != nil {
		log.Fatal(err)
	}
	result.Figures.Print(os.Stdout)
}
