package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
)

// One person records a whole run, and gets its bundle.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{Home: filepath.Join(dir, "home")})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	job := runner.Job{Subject: "nightly", Rules: events.Rules, Out: filepath.Join(dir, "run.hoplog")}
	outcome, err := recorder.Record(ctx, job, func(_ context.Context, run *runner.Run) error {
		_, err := run.Append(events.Hop([]byte(`{"tool": "search"}`)))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Subject, outcome.State, filepath.Base(outcome.Path))
	// Output: nightly SEALED run.hoplog
}
