package bypass_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/study"
	"example.com/hoplog/runner/study/bypass"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
)

// The study needs Podman and Chromium.
func ExampleNew() {
	guest.Main() // first in any program that starts sandboxes

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	isolated, err := sandbox.Open(ctx, sandbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer isolated.Close()
	plain, err := sandbox.Open(ctx, sandbox.Config{NoIsolation: true})
	if err != nil {
		log.Fatal(err)
	}
	defer plain.Close()

	result, err := bypass.New(isolated, plain, os.Stderr).Record(ctx, recorder, study.Options{Out: "bypass.hoplog"})
	if err != nil {
		log.Fatal(err)
	}
	result.Figures.Print(os.Stdout)
}
