package api_test

import (
	"fmt"

	"example.com/hoplog/runner/api"
)

func ExampleAllowed() {
	fmt.Println(api.Allowed(api.Operator, api.OpResults, "SEALED"), api.Allowed(api.Operator, api.OpResults, "RELEASED"))
	// Output: false true
}
