package agent_test

import (
	"context"
	"log"
	"os"

	"example.com/hoplog/broker/policy"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
)

// The program's main function must call guest.Main first.
func ExampleRecord() {
	ctx := context.Background()
	rules, err := policy.Load("policy.yaml")
	if err != nil {
		log.Fatal(err)
	}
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
	_, result, err := agent.Record(ctx, recorder, engine, agent.Job{
		Config:  agent.Config{Policy: rules, Model: "http://127.0.0.1:8080/v1", Keys: agent.KeysFromEnv()},
		Command: agent.Command{Args: []string{"python3", "agent.py"}, WorkDir: "work", Stdout: os.Stdout},
		Out:     "run.hoplog",
	})
	log.Print(result, err)
}
