package trust_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log"

	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/trust"
)

// A checkpoint is believed only under the pinned key.
func Example() {
	private, public, err := note.GenerateKey(rand.Reader, "example.com/log")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := note.NewSigner(private)
	if err != nil {
		log.Fatal(err)
	}
	root := base64.StdEncoding.EncodeToString(make([]byte, 32))
	signed, err := note.Sign(&note.Note{Text: "example.com/log\n7\n" + root + "\n"}, signer)
	if err != nil {
		log.Fatal(err)
	}

	// A reader has only the public key, and the checkpoint.
	pins, err := trust.FromKey(public)
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := pins.Open(signed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(checkpoint.Origin, checkpoint.Size)
	// Output: example.com/log 7
}
