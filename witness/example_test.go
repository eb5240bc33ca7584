package witness_test

import (
	"crypto/rand"
	"fmt"
	"os"

	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/witness"
)

// A witness cosigns the first tree that it is shown, and then no other of that size.
func Example() {
	dir, _ := os.MkdirTemp("", "witness")
	defer os.RemoveAll(dir)
	logPrivate, logPublic, _ := note.GenerateKey(rand.Reader, "example.com/log")
	private, _ := witness.GenerateKey("example.org/witness", false)
	key, _ := witness.ParseKey(private)
	if err := witness.Create(dir); err != nil {
		panic(err)
	}
	w, err := witness.Open(witness.Config{Keys: []*witness.Key{key}, Logs: []string{logPublic}, Dir: dir})
	if err != nil {
		panic(err)
	}
	defer w.Close()

	signer, _ := note.NewSigner(logPrivate)
	for old, root := range []string{"A", "B"} {
		text := "example.com/log\n1\n" + root + "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n"
		checkpoint, _ := note.Sign(&note.Note{Text: text}, signer)
		_, err := w.AddCheckpoint(fmt.Appendf(nil, "old %d\n\n%s", old, checkpoint))
		fmt.Println("cosigned:", err == nil)
	}
	// Output:
	// cosigned: true
	// cosigned: false
}
