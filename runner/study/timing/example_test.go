package timing_test

import (
	"context"
	"log"
	"os"
	"time"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/study"
	"example.com/hoplog/runner/study/timing"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
)

// A lab that names no model times the stub.
func ExampleNew() {
	guest.Main() // first in any program that starts sandboxes

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	engine, err := sandbox.Open(ctx, sandbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	s, err := timing.New(study.Lab{Engine: engine}, 200, 500*time.Millisecond)
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Record(ctx, recorder, study.Options{Out: "timing.hoplog"})
	if err != nil {
		log.Fatal(err)
	}
	result.Figures.Print(os.Stdout)
}
