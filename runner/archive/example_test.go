package archive_test

import (
	"context"
	"log"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/archive"
)

// An ended run goes to S3, and its bundle comes back checked.
func Example() {
	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	id, err := runner.Find(recorder.Home, "3f9a")
	if err != nil {
		log.Fatal(err)
	}
	const evict = false // the blobs stay in the run's folder too
	url, err := archive.Put(ctx, recorder, id, "s3://example-runs/archive", evict)
	if err != nil {
		log.Fatal(err)
	}
	if err := archive.Fetch(ctx, url, "run.hoplog"); err != nil {
		log.Fatal(err)
	}
}
