package study_test

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/study"
	"example.com/hoplog/runner/study/figures"
)

// A study freezes its design, records each observation, and gives its figures.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{Home: filepath.Join(dir, "home")})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	s := study.Study{
		Design: figures.Design{Study: "doors", Method: figures.MethodAttempts, Observations: 2},
		Observe: func(_ context.Context, n *study.Notebook) error {
			return errors.Join(
				n.Add(figures.Attempt{Name: "front", Want: "locked", Got: "locked"}),
				n.Add(figures.Attempt{Name: "back", Want: "locked", Got: "locked"}),
			)
		},
	}
	result, err := s.Record(ctx, recorder, study.Options{Out: filepath.Join(dir, "doors.hoplog")})
	if err != nil {
		log.Fatal(err)
	}
	result.Figures.Print(os.Stdout)
	// Output: 2 attempts, 0 wrong
}
