package bucket_test

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"os"

	"example.com/hoplog/log/server"
	"example.com/hoplog/log/server/bucket"
	"example.com/hoplog/runner/home"
)

// A log server keeps its entries in S3 and MySQL.
func ExampleOpen() {
	key, err := home.ReadKey("log.key")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	storage, err := bucket.Open(ctx, "s3://example-logs/main", os.Getenv("MYSQL_DSN"), slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.Open(ctx, server.Config{Storage: storage, Key: key, RecordersFile: "recorders"})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close(ctx)
	log.Print(http.ListenAndServe("127.0.0.1:8080", s))
}
