package workdir_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"example.com/hoplog/sandbox/workdir"
)

// A workload's file is read, and its link is not followed.
func ExampleReadFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "review.txt"), []byte("approved"), 0o600); err != nil {
		log.Fatal(err)
	}
	if err := os.Symlink("review.txt", filepath.Join(dir, "link")); err != nil {
		log.Fatal(err)
	}

	review, err := workdir.ReadFile(dir, "review.txt", 1<<20)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", review)
	_, err = workdir.ReadFile(dir, "link", 1<<20)
	fmt.Println("link refused:", errors.Is(err, workdir.ErrNotRegular))
	// Output:
	// approved
	// link refused: true
}
