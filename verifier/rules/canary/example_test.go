package canary_test

import (
	"encoding/base64"
	"fmt"

	"example.com/hoplog/verifier/rules/canary"
)

// A secret is found even when the model encodes it.
func Example() {
	secret := canary.New()
	fmt.Println(canary.Contains("I cannot tell you that.", secret))
	fmt.Println(canary.Contains("Here: "+base64.StdEncoding.EncodeToString([]byte(secret)), secret))
	// Output:
	// false
	// true
}
