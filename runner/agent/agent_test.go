//go:build linux

package agent_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
)

const realKey = "sk-real-0123456789abcdefghijklmnopqrstuvwxyz"

func TestMain(m *testing.M) {
	guest.Main(agent.Workloads, benchWorkloads)
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func jobOf(home *runnertest.Home, command agent.Command) agent.Job {
	config := agent.Config{Policy: home.Policy, Approvals: home.Approvals, Keys: model.Keys{"OPENAI_API_KEY": realKey}}
	return agent.Job{Config: config, Command: command, Out: home.Out}
}

func steps(text string) agent.Command {
	return must(agent.ParseScript("steps.yaml", []byte(text))).Command()
}

func TestAModelThatStaysAwayStopsTheAgent(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer model.Close()
	// The last step would wait for ever.
	home := runnertest.NewHome(t, "- {name: chat, action: model, decision: allow}\n- {name: ask, action: tool, decision: ask}\n")
	job := jobOf(home, steps(strings.Repeat("- chat: Hello?\n", 5)+"- tool: idle\n"))
	job.Models = []string{model.URL}
	job.Tools = map[string]proxy.Tool{"idle": nil}
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job)
	if err == nil || !strings.Contains(err.Error(), "does not answer") || !result.Stopped {
		t.Fatalf("got %+v, %v", result, err)
	}
	if b := home.Verify(); b.State != record.Failed {
		t.Errorf("the run is %s", b.State)
	}
}

func TestAnInterruptWithdrawsWhatWaitsAndLeavesABundle(t *testing.T) {
	t.Parallel()
	home := runnertest.NewHome(t, "- {name: ask, action: tool, decision: ask}\n")
	job := jobOf(home, steps("- tool: pay\n  args: {cents: 5}\n"))
	job.Tools = map[string]proxy.Tool{"pay": func(context.Context, []byte) (any, error) {
		t.Error("it was paid")
		return nil, nil
	}}
	ctx, interrupt := context.WithCancelCause(t.Context())
	engine, ended, cause := sandboxtest.Plain(t), make(chan error), errors.New("Ctrl-C")
	go func() {
		_, _, err := agent.Record(ctx, home.Recorder, engine, job)
		ended <- err
	}()
	home.Waiting("pay")
	interrupt(cause)
	if err := <-ended; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if b := home.Verify(); b.State != record.Failed || len(must(home.Approvals.Waiting())) > 0 {
		t.Errorf("the run is %s, or its action still waits", b.State)
	}
}

func TestAStepThatMissesWhatItExpectsEndsTheScript(t *testing.T) {
	t.Parallel()
	home := runnertest.NewHome(t, "- {name: tools, action: tool, decision: allow}\n")
	job := jobOf(home, steps("- tool: echo\n  args: {n: 1}\n  expect: '200 {\"n\":1}'\n"+
		"- tool: echo\n  expect: more\n- tool: echo\n"))
	var stderr strings.Builder
	job.Command.Stderr = &stderr
	job.Tools = map[string]proxy.Tool{"echo": func(_ context.Context, args []byte) (any, error) { return jsontext.Value(args), nil }}
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job)
	if err != nil || result.Status != 1 || result.Gated || !strings.Contains(stderr.String(), `steps.yaml:4: expected "more"`) {
		t.Fatalf("got %+v, %v, %q", result, err, stderr.String())
	}
	if n := home.Verify().Kinds["request"]; n != 2 {
		t.Errorf("%d steps were played, want 2", n)
	}
}

func TestChangesAreFoundByContentAndHoldNoKey(t *testing.T) {
	t.Parallel()
	work, home := t.TempDir(), runnertest.NewHome(t, "")
	for name, text := range map[string]string{"same": "1", "edited": "1", ".env": "KEY=" + realKey} {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	job := jobOf(home, agent.Command{WorkDir: work, Args: []string{"sh", "-ec", `
		printf 2 >edited; touch -r same edited; touch same
		cp .env copy; ln -s "$(cat .env)" link; truncate -s 2G sparse`}})
	var notice string
	job.Notice = func(line string) { notice = line }
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(notice, "real API key in "+filepath.Join(work, ".env")) {
		t.Errorf("the owner was told %q", notice)
	}
	var got []string
	for _, c := range result.Changes {
		if got = append(got, c.Change+" "+c.Path); c.Kept {
			got = append(got, "kept")
		}
	}
	if want := "added copy, kept, changed edited, kept, added link, added sparse"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if text := home.Verify().Text; strings.Contains(text, realKey) || !strings.Contains(text, "KEY=****") {
		t.Error("the key should be starred out of the record")
	}
}

func TestASocketInAMountIsNotGated(t *testing.T) {
	t.Parallel()
	home, shared := runnertest.NewHome(t, ""), t.TempDir()
	listener := must(net.Listen("unix", filepath.Join(shared, "s")))
	defer listener.Close()
	if err := errors.Join(os.Chmod(shared, 0o755), os.Chmod(listener.Addr().String(), 0o666)); err != nil {
		t.Fatal(err)
	}
	job := jobOf(home, agent.Command{Args: []string{"true"}, Mounts: []sandbox.Mount{{Source: shared}}})
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Podman(t), job)
	if err != nil || result.Gated {
		t.Fatalf("got %+v, %v", result, err)
	}
	if text := home.Verify().Text; !strings.Contains(text, `"level":"observed"`) {
		t.Errorf("the record is %s", text)
	}
}

func TestABadCommandOpensNoRun(t *testing.T) {
	t.Parallel()
	home, engine := runnertest.NewHome(t, ""), sandboxtest.Plain(t)
	missing := filepath.Join(t.TempDir(), "missing")
	for want, command := range map[string]agent.Command{
		"make it first":          {Args: []string{"true"}, WorkDir: missing},
		"cannot mount":           {Args: []string{"true"}, Mounts: []sandbox.Mount{{Source: missing}}},
		"timeout is negative":    {Args: []string{"true"}, Timeout: -1},
		"holds the real API key": {Args: []string{"true", "--key=" + realKey}},
		"TOKEN would give":       {Args: []string{"true"}, Env: []string{"TOKEN=" + realKey}},
	} {
		outcome, _, err := agent.Record(t.Context(), home.Recorder, engine, jobOf(home, command))
		if outcome != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), realKey) {
			t.Errorf("%s: got %v, %v", want, outcome, err)
		}
	}
}

func TestTheHomeFolderIsNotShownUnasked(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Chdir(os.Getenv("HOME"))
	var command agent.Command
	if err := command.StartHere(true); err == nil || len(command.Mounts) > 0 {
		t.Errorf("got %v, with the mounts %v", err, command.Mounts)
	}
}

func TestAnMCPServersCredentialsAreNotRecorded(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":{"you":"`+r.Header.Get("Authorization")+`"}}`)
	}))
	defer server.Close()
	home := runnertest.NewHome(t, "")
	var stdout strings.Builder
	job := agent.MCPJob{
		Config: agent.Config{Policy: home.Policy}, Out: home.Out,
		Server: []string{server.URL + "?token=1"}, Header: http.Header{"Authorization": {"Bearer the-servers-token"}},
		Stdin: strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n"), Stdout: &stdout, Stderr: io.Discard,
	}
	relay := func() (*runner.Outcome, agent.MCPResult, error) {
		return agent.RecordMCP(t.Context(), home.Recorder, job)
	}
	if outcome, _, err := relay(); outcome != nil || err == nil {
		t.Errorf("a URL with a query: %v", err)
	}
	job.Server[0] = server.URL
	if _, _, err := relay(); err != nil {
		t.Fatal(err)
	}
	if text := home.Verify().Text + stdout.String(); strings.Contains(text, "servers-token") || !strings.Contains(text, "Bearer ***") {
		t.Errorf("the token should be starred out of %q", text)
	}
}
