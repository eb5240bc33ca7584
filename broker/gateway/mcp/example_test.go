package mcp_test

import (
	"context"
	"errors"
	"log"
	"os"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/gate/rules"
	"example.com/hoplog/broker/gateway/mcp"
	"example.com/hoplog/broker/policy"
	"example.com/hoplog/runner"
)

// A program stands in for an MCP server, and records what its client asks of it.
func Example() {
	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	p, err := policy.Load("policy.yaml")
	if err != nil {
		log.Fatal(err)
	}
	config := gate.Config{Policy: p}
	job := runner.Job{Subject: "assistant", Rules: gate.Rules, Frozen: config.Frozen(), Out: "run.hoplog"}
	_, err = recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		g, err := gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, g.Close()) }()
		if err := g.Coverage(rules.Coverage{Level: rules.Observed, Detail: "the agent has no sandbox"}); err != nil {
			return err
		}

		server, err := mcp.Start([]string{"./mcp-server"}, os.Stderr)
		if err != nil {
			return err
		}
		return mcp.Relay(ctx, mcp.Config{Gate: g, In: os.Stdin, Out: os.Stdout, Server: server, Stray: os.Stderr})
	})
	if err != nil {
		log.Fatal(err)
	}
}
