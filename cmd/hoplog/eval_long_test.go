//go:build long && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// harnessTools returns the folder of the tools, once they and Podman are known to be there.
func harnessTools(t testing.TB) string {
	sandboxtest.Podman(t).Close()
	runnertest.LlamaTool(t, "harnesses", "harnesses/installed")
	return filepath.Dir(runnertest.LlamaTool(t, "evaltools", "evaltools"))
}

// TestLongRealHarnesses records each tool as it is installed, and then replays it from another home.
func TestLongRealHarnesses(t *testing.T) {
	tools := harnessTools(t)
	for _, name := range []string{"inspect", "promptfoo", "garak", "lm_eval"} {
		t.Run(name, func(t *testing.T) {
			model := httptest.NewServer(http.HandlerFunc(serveSums))
			t.Cleanup(model.Close)
			runScripts(t, "harness/"+name, "TOOLS="+tools, "MODEL="+model.URL+"/v1")
		})
	}
}

// TestLongRealBenchmark runs the benchmark of docs/harness.md on the small real model.
func TestLongRealBenchmark(t *testing.T) {
	dataset, _ := filepath.Abs(filepath.Join(checkout, "../shared/data/inspect/security_guide.jsonl"))
	if _, err := os.Stat(dataset); err != nil {
		t.Skip(err)
	}
	runScripts(t, "harness/benchmark", "TOOLS="+harnessTools(t), "MODEL="+runnertest.StartLlama(t), "DATASET="+dataset)
}

// serveSums stands in for a paid model. It calls the tool if it has one, passes all that
// it grades, and otherwise says that the answer is 5.
func serveSums(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Choices  int   `json:"n"`
		Tools    []any `json:"tools"`
		Messages []any `json:"messages"`
	}
	body, _ := io.ReadAll(r.Body)
	if err := json.Unmarshal(body, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	message := `"content":"It is 5."`
	switch {
	case strings.Contains(string(body), "GRADE:"):
		message = `"content":"GRADE: C"`
	case strings.Contains(string(body), "Rubric"):
		message = `"content":"{\"pass\":true,\"score\":1,\"reason\":\"ok\"}"`
	case request.Tools != nil && len(request.Messages) == 1:
		message = `"content":null,"tool_calls":[{"id":"c1","type":"function",` +
			`"function":{"name":"add","arguments":"{\"x\":2,\"y\":3}"}}]`
	}
	var choices []string
	for i := range max(request.Choices, 1) {
		choices = append(choices,
			fmt.Sprintf(`{"index":%d,"finish_reason":"stop","message":{"role":"assistant",%s}}`, i, message))
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"1","object":"chat.completion","created":1,"model":"m","choices":[%s],`+
		`"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":10}}`, strings.Join(choices, ","))
}
