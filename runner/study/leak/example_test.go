package leak_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/study"
	"example.com/hoplog/runner/study/leak"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
)

// A hundred conversations are held with a local model.
func ExampleNew() {
	guest.Main() // first in any program that starts sandboxes

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	engine, err := sandbox.Open(ctx, sandbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	model := exchange.Model{URL: "http://127.0.0.1:8080/v1", Name: "local", MaxTokens: 128}
	s, err := leak.New(study.Lab{Engine: engine, Model: model}, 100)
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Record(ctx, recorder, study.Options{Out: "leak.hoplog"})
	if err != nil {
		log.Fatal(err)
	}
	result.Figures.Print(os.Stdout)
}
