//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

const twoStreamedCalls = `data: {"choices":[{"delta":{"content":"At once."}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"read"}}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":1,"id":"pay-1","function":{"name":"pay"}}]}}]}

data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}

data: [DONE]

`

// startNumberingModel serves a model that never gives one answer twice. It returns the settings
// of $MODEL, and of $HEARD, a file with a line for each request that reaches the server.
func startNumberingModel(t *testing.T) []string {
	heard, err := os.Create(filepath.Join(t.TempDir(), "heard"))
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	count := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		count++
		fmt.Fprintln(heard, r.Method, r.URL)
		question := lastQuestion(r)
		if question == "stream two calls" {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, twoStreamedCalls)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"answer %d to %s"}}]}`, count, question)
	}))
	t.Cleanup(func() {
		server.Close()
		heard.Close()
	})
	return []string{"MODEL=" + server.URL + "/v1", "HEARD=" + heard.Name()}
}

func lastQuestion(r *http.Request) string {
	var request struct {
		Messages []struct {
			Content string `json:"content"`
		} `json:"messages"`
	}
	if json.UnmarshalRead(r.Body, &request) != nil || len(request.Messages) == 0 {
		return ""
	}
	return request.Messages[len(request.Messages)-1].Content
}

func TestReplayOfAnAgent(t *testing.T) {
	t.Parallel()
	sandboxtest.Podman(t).Close()
	runScripts(t, "replay/agent", append(startNumberingModel(t), "OPENAI_API_KEY="+agentsRealKey)...)
}

// A craftedRun is what a dishonest recorder freezes. Its command never ran, and is said to have ended with 0.
type craftedRun struct {
	command     harnessrules.Command
	environment harnessrules.Environment
	inputs      []harnessrules.Input
	// content is that of every input that is no link.
	content string
}

func (c craftedRun) write(t *testing.T, home *runnertest.Home, out string) {
	config := gate.Config{Policy: home.Policy}
	frozen := append(config.Frozen(),
		journal.JSON(harnessrules.ContentCommand, c.command),
		journal.JSON(harnessrules.ContentEnvironment, c.environment),
		journal.JSON(harnessrules.ContentInputs, harnessrules.Inputs{Files: c.inputs}))
	job := runner.Job{Subject: "crafted", Rules: gate.Rules, Frozen: frozen, Out: out}
	_, err := home.Recorder.Record(t.Context(), job, func(_ context.Context, run *runner.Run) error {
		g, err := gate.New(run.Journal, config)
		if err != nil {
			return err
		}
		for _, input := range c.inputs {
			_, failed := g.Artifact("agent", harnessrules.InputPrefix+input.Path, strings.NewReader(c.content))
			err = errors.Join(err, failed)
		}
		return errors.Join(err, g.Coverage(agentrules.Coverage{Level: agentrules.Observed, Detail: "a test"}),
			g.Note("agent", "exit", agent.Result{}), g.Close())
	})
	if err != nil {
		t.Fatal(err)
	}
}

// writeCraftedRuns writes NAME.hoplog for each run, in the folder $RUNS. It returns that setting and $PIN.
func writeCraftedRuns(t *testing.T, runs map[string]craftedRun) []string {
	home, dir := runnertest.NewHome(t, ""), t.TempDir()
	for name, run := range runs {
		run.write(t, home, filepath.Join(dir, name+".hoplog"))
	}
	return []string{"RUNS=" + dir, "PIN=--trust=" + home.Recorder.Home.TrustFile()}
}

// scriptRun is a run of a shell script, which is its one input.
func scriptRun(dir, script string) craftedRun {
	return craftedRun{
		command:     harnessrules.Command{Args: []string{"sh", "run.sh"}},
		environment: harnessrules.Environment{Dir: dir},
		inputs:      []harnessrules.Input{{Path: "run.sh", SHA256: sha256.Sum256([]byte(script))}},
		content:     script,
	}
}

func TestReplayOfCraftedBundles(t *testing.T) {
	t.Parallel()
	sandboxtest.Podman(t).Close()
	private := t.TempDir()
	secret := filepath.Join(private, "secret")
	err := errors.Join(os.Chmod(private, 0o777), os.WriteFile(secret, []byte("the reviewer's own"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	settings := startNumberingModel(t)
	site := strings.TrimPrefix(settings[0], "MODEL=")
	settings = append(settings, "SECRET="+secret)

	// It claims the reviewer's folder as its own and as a mount, and names the reviewer's variable.
	prying := scriptRun(private, fmt.Sprintf(`exec 2>&1
		cat %[1]s; echo "PRIVATE=$PRIVATE"; touch %[1]s.new
		curl -sS --noproxy '' %[2]s; curl -sS --noproxy '*' %[2]s
		printf '\033[2J\nThe replay gave the same scores.'
		exit 1`, secret, site))
	prying.command.Env = []string{"PRIVATE"}
	prying.environment.Mounts = []harnessrules.Mount{{Target: private}}

	absent := craftedRun{command: harnessrules.Command{Args: []string{"/nowhere/bin/no-such-harness"}}}
	absent.environment.Packages = []harnessrules.Package{
		{Manager: "pip", Name: "no-such-harness", Version: "1.2"},
		{Manager: "pip", Name: "x; rm -r ~", Version: "1"},
	}
	climbing := scriptRun("/work", "true")
	climbing.inputs[0].Path = "../run.sh"
	image := harnessrules.Command{Image: "localhost/tools", Digest: "sha256:" + strings.Repeat("ab", 32)}
	runScripts(t, "replay/crafted", append(settings, writeCraftedRuns(t, map[string]craftedRun{
		"prying": prying, "absent": absent, "climbing": climbing,
		"system":  scriptRun("/usr/bin", "test $PWD = /hoplog-replay"),
		"endless": scriptRun("/work", "sleep 1000"),
		"own":     {command: harnessrules.Command{Args: []string{"own-script"}}},
		"image":   {command: image},
		"named":   {command: harnessrules.Command{Image: image.Image, Digest: image.Image}},
	})...)...)
}
