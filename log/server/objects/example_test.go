package objects_test

import (
	"context"
	"io"
	"log"
	"os"

	"example.com/hoplog/log/server/objects"
)

func Example() {
	ctx := context.Background()
	store, err := objects.Open(ctx, "s3://example-logs/main")
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := store.Get(ctx, "checkpoint")
	if err != nil {
		log.Fatal(err)
	}
	defer checkpoint.Close()
	if _, err := io.Copy(os.Stdout, checkpoint); err != nil {
		log.Fatal(err)
	}
}
