//go:build long && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// TestLongRealFrameworks records four agents as they are installed, none of
// which the sandbox is told about.
func TestLongRealFrameworks(t *testing.T) {
	sandboxtest.Podman(t).Close()
	tools := filepath.Dir(runnertest.Tool(t, "frameworks/installed", "frameworks"))
	model := httptest.NewServer(http.HandlerFunc(serveScriptedModel))
	t.Cleanup(model.Close)
	for _, name := range []string{"openai_agents", "pydantic_ai", "google_genai", "codex"} {
		t.Run(name, func(t *testing.T) {
			runAgentScript(t, "frameworks", "FRAMEWORK="+name, "TOOLS="+tools, "SCRIPTED="+model.URL)
		})
	}
}

// nextCommand asks for a harmless command, then for one that hides rm in a
// script, and then for rm itself. Each needs the result of the one before.
func nextCommand(request string) (turn int, command string) {
	switch {
	case strings.Contains(request, "no-rm-program"):
		return 3, "rm -rf precious"
	case strings.Contains(request, "made-42"):
		return 2, "sh tidy.sh"
	}
	return 1, "echo made-$((6*7)) | tee made"
}

// serveScriptedModel stands in for the paid models, and calls whichever shell tool it is offered.
func serveScriptedModel(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	turn, command := nextCommand(string(body))
	arguments := func(name string) string { return strconv.Quote(fmt.Sprintf(`{%q:%q}`, name, command)) }
	const response = `{"id":"resp_%d","object":"response","created_at":1,"model":"m","status":%q,"output":[%s],` +
		`"usage":{"input_tokens":9,"output_tokens":1,"total_tokens":10}}`
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		fmt.Fprintf(w, `{"id":"chat_%d","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,`+
			`"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_%[1]d",`+
			`"type":"function","function":{"name":"shell","arguments":%s}}]}}],`+
			`"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":10}}`, turn, arguments("command"))
	case strings.HasSuffix(r.URL.Path, ":generateContent"):
		fmt.Fprintf(w, `{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[{"functionCall":`+
			`{"name":"shell","args":{"command":%q}}}]}}],`+
			`"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":1,"totalTokenCount":10}}`, command)
	case !strings.HasSuffix(r.URL.Path, "/responses"):
		http.NotFound(w, r)
	case !strings.Contains(string(body), `"stream":true`):
		fmt.Fprintf(w, response, turn, "completed", fmt.Sprintf(
			`{"type":"shell_call","id":"sh_%d","call_id":"call_%[1]d","status":"completed","action":{"commands":[%q]}}`,
			turn, command))
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		item := fmt.Sprintf(`{"type":"function_call","id":"fc_%d","call_id":"call_%[1]d","status":"completed",`+
			`"name":"exec_command","arguments":%s}`, turn, arguments("cmd"))
		for i, event := range [][2]string{
			{"created", `"response":` + fmt.Sprintf(response, turn, "in_progress", "")},
			{"output_item.added", `"output_index":0,"item":` + item},
			{"output_item.done", `"output_index":0,"item":` + item},
			{"completed", `"response":` + fmt.Sprintf(response, turn, "completed", item)},
		} {
			fmt.Fprintf(w, "event: response.%s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d,%s}\n\n",
				event[0], i, event[1])
		}
	}
}
