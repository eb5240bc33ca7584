package journal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
)

// A program records its own events, and ends with a bundle that verifies.
func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{Home: filepath.Join(dir, "home")})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	job := runner.Job{Subject: "nightly", Rules: "events/1", Out: filepath.Join(dir, "run.hoplog")}
	outcome, err := recorder.Record(ctx, job, func(_ context.Context, run *runner.Run) error {
		// When Append returns, the hop is on disk, and the program may act on it.
		_, err := run.Append(journal.Hop{
			From: "source", To: "recorder", Kind: "event",
			Content: []journal.Content{journal.JSON("event", map[string]string{"tool": "search"})},
		})
		return err
	})
	if err != nil {
		log.Fatal(err)
	}

	report, err := verifier.VerifyFile(outcome.Path, verifier.Options{Trust: recorder.Trust})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict, report.State, report.Hops)
	// Output: VALID SEALED 5
}
