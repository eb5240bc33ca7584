package guest_test

import (
	"context"
	"fmt"

	"example.com/hoplog/sandbox/guest"
)

// A program adds a workload, which a sandbox's Spec can then name.
func Example() {
	// In an init function:
	guest.Register("greet", func(_ context.Context, env guest.Env) error {
		_, err := fmt.Printf("%s was given %q\n", env.Name, env.Input)
		return err
	})

	// First in main, or in TestMain:
	guest.Main()
}
