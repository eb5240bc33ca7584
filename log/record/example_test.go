package record_test

import (
	"fmt"

	"example.com/hoplog/log/record"
)

func ExampleCommit() {
	nonce := record.NewNonce()
	commitment := record.Commit(nonce, []byte("the prompt"))

	fmt.Println("with the nonce:", record.Commit(nonce, []byte("the prompt")) == commitment)
	fmt.Println("a guess without it:", record.Commit(record.NewNonce(), []byte("the prompt")) == commitment)
	// Output:
	// with the nonce: true
	// a guess without it: false
}
