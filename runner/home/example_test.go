package home_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"example.com/hoplog/runner/home"
)

// A home and its keys are made on first use.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	h, err := home.Open(filepath.Join(dir, "home"))
	if err != nil {
		log.Fatal(err)
	}
	key, err := h.Key(home.Reviewer)
	if err != nil {
		log.Fatal(err)
	}
	saved, err := home.ReadKey(h.KeyFile(home.Reviewer))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filepath.Base(h.KeyFile(home.Reviewer)), saved.VKey() == key.VKey())
	// Output: reviewer.key true
}
