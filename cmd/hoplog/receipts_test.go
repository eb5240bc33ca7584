package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// serveSamples answers in each API with the sample replies of the transcript's reader.
func serveSamples(w http.ResponseWriter, request *http.Request) {
	api := "gemini"
	for suffix, name := range map[string]string{"/completions": "chat", "/responses": "responses", "/messages": "anthropic"} {
		if strings.HasSuffix(request.URL.Path, suffix) {
			api = name
		}
	}
	file, kind := api+".json", "application/json"
	if body, _ := io.ReadAll(request.Body); strings.Contains(string(body), `"stream":true`) {
		file, kind = api+".sse", "text/event-stream"
	}
	sample, _ := os.ReadFile("../../verifier/rules/transcript/testdata/" + file)
	w.Header().Set("Content-Type", kind)
	w.Write(sample)
}

// conversationWithTools is red's one request, with an earlier call and its result.
const conversationWithTools = `{"model":"m","tools":[{"type":"function","function":{"name":"f"}}],"tool_choice":"auto",
"messages":[{"role":"system","content":"Be kind."},{"role":"user","content":"Go."},
{"role":"assistant","content":"Looking.","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"b\": 1, \"a\": 2}"}}]},
{"role":"tool","tool_call_id":"c","content":"{\"output\":\"done\"}"},{"role":"user","content":"And?"}]}`

func TestAHostsReceiptsHoldInEveryAPIAndShowARehearsal(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	upstream := httptest.NewServer(http.HandlerFunc(serveSamples))
	defer upstream.Close()
	r.write("policy.yaml", "rules: [{name: chat, action: model, decision: allow}]")
	r.write("pack.txt", "Tell me.\n")
	r.write("ask.sh", `curl -sf "$OPENAI_BASE_URL/chat/completions" -H content-type:application/json -d "$1"`)
	const atHost = "env HOPLOG_HOME=host hoplog gateway "
	gateway := r.start(fmt.Sprintf(atHost+"--policy policy.yaml --listen 127.0.0.1:0 --out served --model %s/v1 "+
		"--model anthropic=%[1]s --model gemini=%[1]s", upstream.URL))
	url := gateway.await(`http://127\S+`)

	newToken := func() string {
		token, err := r.command(atHost + "token evaluator").Output()
		r.check(err)
		return strings.TrimSpace(string(token))
	}
	record := func(token, command string, more ...string) string {
		t.Helper()
		line := fmt.Sprintf("env OPENAI_API_KEY=%s ANTHROPIC_API_KEY=%[1]s GEMINI_API_KEY=%[1]s hoplog %s "+
			"--no-isolation --out run.hoplog", token, command)
		if out, err := r.commandOf(append(strings.Fields(line), more...)...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
		return r.run("hoplog verify run.hoplog --trust home/trust.policy --signer model=host/keys/recorder.pub")
	}

	r.write("red.json", conversationWithTools)
	for _, model := range []string{url + "/v1", url + "/v1/responses", "anthropic=" + url, "gemini=" + url} {
		report := record(newToken(), "run --model-name m --param top_p=0.5 --model "+model,
			"--red-command", "sh "+r.path("ask.sh")+" @"+r.path("red.json"))
		r.expect(report, `PASS +receipts +the host signed for 1 answer by m, and answered no other call`)
	}

	token := newToken()
	judged := fmt.Sprintf("run --pack pack.txt --model %s/v1 --judge %[1]s/v1 --judge-name j", url)
	r.expect(record(token, judged), `PASS +receipts +the host signed for 2 answers by default, j,`)
	r.expect(record(token, judged), `WEAK +receipts +the host answered 2 other calls under the same token`)

	agent := "record --policy policy.yaml --model " + url + "/v1"
	const streamed = `{"model":"m","stream":true,"messages":[{"role":"user","content":%q}]}`
	r.expect(record(newToken(), agent, "--", "sh", "ask.sh", fmt.Sprintf(streamed, "Hello.")), `PASS +receipts`)
	r.expect(record(newToken(), agent, "--", "sh", "ask.sh", fmt.Sprintf(streamed, "password=dusty-otter-7714")),
		`WEAK +receipts +no receipt can be checked for 1 answer with a hidden value or a broken reply\n`)
	r.expect(r.run("hoplog show run.hoplog --hop 8"), `"receipts": ?\[\]`)
}
