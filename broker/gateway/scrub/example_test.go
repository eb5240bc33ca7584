package scrub_test

import (
	"fmt"

	"example.com/hoplog/broker/gateway/scrub"
)

func Example() {
	keys := scrub.New("sk-example-0123456789")
	fmt.Printf("%s\n", keys.Bytes([]byte(`{"error": "sk-example-0123456789 has expired"}`)))
	// Output: {"error": "********************* has expired"}
}
