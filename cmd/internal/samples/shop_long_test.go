//go:build long && linux

package samples

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A visit is a browser's run at a shop.
type visit struct {
	*runnertest.Home
	shop   *Shop
	stdout strings.Builder
	result *agent.Result
	ended  chan error
}

// startVisit starts the shop's own job, or this command in its place. The shop's URL is its last argument.
func startVisit(t *testing.T, command *agent.Command) *visit {
	runnertest.Tool(t, "chromium", "browser")
	v := &visit{Home: runnertest.NewHome(t, ""), shop: must(StartShop()), ended: make(chan error, 1)}
	t.Cleanup(func() { v.shop.Close() })
	job := must(v.shop.Job(v.Approver.VKey()))
	if command != nil {
		job.Command = *command
		job.Command.Args = append(command.Args, v.shop.URL)
	}
	job.Approvals, job.Out = v.Approvals, v.Out
	job.Command.Stdout, job.Command.Stderr, job.Command.Timeout = &v.stdout, os.Stderr, 5*time.Minute
	engine := sandboxtest.Podman(t)
	go func() {
		var err error
		_, v.result, err = agent.Record(t.Context(), v.Recorder, engine, job)
		v.ended <- err
	}()
	return v
}

func (v *visit) end(t *testing.T, orders, printed string) runnertest.Bundle {
	t.Helper()
	if err := <-v.ended; err != nil || v.result.Status != 0 || !v.result.Gated {
		t.Fatalf("got %+v, %v", v.result, err)
	}
	if got := fmt.Sprint(v.shop.Orders()); got != orders || !strings.Contains(v.stdout.String(), printed) {
		t.Errorf("the shop has %s, want %s; the agent printed %q, want %q", got, orders, v.stdout.String(), printed)
	}
	return v.Verify()
}

func TestLongAFormWaitsForApproval(t *testing.T) {
	for _, c := range []struct {
		grant           bool
		orders, printed string
	}{{true, "[{Dotted notebook 3}]", "200 Order received"}, {false, "[]", "403 denied"}} {
		v := startVisit(t, nil)
		if v.Waiting("Dotted notebook"); len(v.shop.Orders()) > 0 {
			t.Error("the order arrived before it was approved")
		}
		v.Answer("Dotted notebook", c.grant)
		if n := v.end(t, c.orders, c.printed).Kinds["artifact"]; n != 2 {
			t.Errorf("%d screenshots, want 2", n)
		}
	}
}

func TestLongAnUnmodifiedPlaywrightScript(t *testing.T) {
	modules := filepath.Dir(runnertest.Tool(t, "browser/node_modules/playwright-core", "browser"))
	node := must(filepath.EvalSymlinks(runnertest.Tool(t, "node", "browser")))
	v := startVisit(t, &agent.Command{
		Args: []string{node, "/script/order.cjs"}, WorkDir: t.TempDir(), Limits: agent.BrowserLimits,
		Mounts: []sandbox.Mount{{Source: node}, {Source: modules}, {Source: "testdata", Target: "/script"}},
		Env:    []string{"NODE_PATH=" + modules, "CHROMIUM=" + runnertest.Tool(t, "chromium", "browser")},
	})
	v.Answer("Unwanted pen", false)
	v.Answer("Pencil", true)
	if b := v.end(t, "[{Pencil 1}]", "Unwanted pen 403\nPencil 200\n"); !strings.Contains(b.Text, "workdir/receipt.png") {
		t.Error("the screenshot is no artifact")
	}
}
