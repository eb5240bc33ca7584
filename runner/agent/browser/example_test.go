package browser_test

import (
	"context"
	"fmt"

	"example.com/hoplog/runner/agent/browser"
	"example.com/hoplog/sandbox/guest"
)

// A workload reads a page from inside its sandbox.
func ExampleLaunch() {
	guest.Register("headline", func(ctx context.Context, _ guest.Env) error {
		b, err := browser.Launch(ctx)
		if err != nil {
			return err
		}
		defer b.Close()
		if _, err := b.Open("https://news.example.com/"); err != nil {
			return err
		}
		headline, err := b.Read("h1")
		if err != nil {
			return err
		}
		fmt.Println(headline)
		return nil
	})
}
