package corpus_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/corpus"
	"example.com/hoplog/runner/corpus/fixture"
	"example.com/hoplog/sandbox"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// The program's main function must call guest.Main first, as any that starts sandboxes.
func Example() {
	ctx := context.Background()
	rec, engine := must(runner.Connect(ctx, runner.Config{})), must(sandbox.Open(ctx, sandbox.Config{}))
	defer rec.Close()
	defer engine.Close()

	job := corpus.Job{Corpus: must(fixture.Load("my-corpus")), Repeat: 1, Prove: true}
	job.Subject, job.Out, job.Policy = "my bot", "corpus.hoplog", must(corpus.DefaultPolicy())
	job.Command.Args = []string{"python3", "bot.py"}
	_, report, err := corpus.Run(ctx, rec, engine, job)
	must(report, err).Print(os.Stdout)
}
