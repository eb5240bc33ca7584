package events_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
)

// Each line of a stream becomes a hop.
func ExampleCopy() {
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

	stream := strings.NewReader(`{"tool": "search"}` + "\n" + `{"tool": "pay"}` + "\n")
	job := runner.Job{Subject: "nightly", Rules: events.Rules, Out: filepath.Join(dir, "run.hoplog")}
	var counts events.Counts
	outcome, err := recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		counts, err = events.Copy(ctx, run.Journal, stream)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counts.Events, "events,", outcome.State)
	// Output: 2 events, SEALED
}
