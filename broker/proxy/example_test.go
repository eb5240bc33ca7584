package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/input"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An agent calls a tool through its door.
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
rules: [{name: stock, action: tool, tools: [stock], decision: allow}]`))
	if err != nil {
		log.Fatal(err)
	}
	stock := func(context.Context, []byte) (any, error) { return 12, nil }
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

		gw, err := proxy.New(proxy.Config{Gate: g, Tools: map[string]proxy.Tool{"stock": stock}})
		if err != nil {
			return err
		}
		defer gw.Close()
		door := gw.Door("agent")
		defer door.Close()

		reply := httptest.NewRecorder()
		door.ServeHTTP(reply, httptest.NewRequest("POST", "/tools/stock", strings.NewReader(`{"item": "tea"}`)))
		fmt.Println(reply.Code, reply.Body)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 200 12
}
