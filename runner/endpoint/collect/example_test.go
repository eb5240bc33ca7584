package collect_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/hoplog/runner/endpoint/collect"
)

// A file that appears in the watched folder is a download.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	collector, err := collect.New(collect.Config{Folder: dir})
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "invoice.pdf"), []byte("%PDF"), 0o600); err != nil {
		log.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	var lines bytes.Buffer
	count, err := collector.Run(ctx, &lines, time.Second)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(count, strings.Contains(lines.String(), "invoice.pdf"))
	// Output: 1 true
}
