package gate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/input"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// A program asks the gate before each tool call, and records what came of it.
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

	p, err := input.ParsePolicy("policy.yaml", []byte(`
default: deny
rules: [{name: reading, action: tool, tools: [search], decision: allow}]`))
	if err != nil {
		log.Fatal(err)
	}
	config := gate.Config{Policy: p}
	job := runner.Job{Subject: "assistant", Rules: gate.Rules, Frozen: config.Frozen(), Out: filepath.Join(dir, "run.hoplog")}
	_, err = recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		g, err := gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, g.Close()) }()
		if err := g.Coverage(agentrules.Coverage{Level: agentrules.Observed, Detail: "the agent has no sandbox"}); err != nil {
			return err
		}

		for _, tool := range []string{"search", "delete"} {
			request, err := policy.ToolCall(tool, map[string]string{"name": "report"})
			if err != nil {
				return err
			}
			pass, err := g.Decide(ctx, "agent", request)
			if _, denied := errors.AsType[*gate.Denial](err); denied {
				fmt.Println(tool, "is denied")
				continue
			} else if err != nil {
				return err
			}
			fmt.Println(tool, "may run")
			if err := pass.Finish(http.StatusOK, nil, []byte(`{"found": 1}`)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// search may run
	// delete is denied
}
