package proxy

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/hoplog/verifier/rules/transcript"
)

const denyBash = allowModel + "- {name: no-shell, action: tool, tools: [bash], decision: deny}\n"

var modelRoutes = []string{
	"/v1/chat/completions", "/openai/deployments/d/chat/completions", "/v1/responses", "/v1/messages",
	"/v1beta/models/g:generateContent",
}

// sample returns a reply that says "Let me look.", and calls bash and then read_file.
func sample(w http.ResponseWriter, req *http.Request) string {
	api, _ := transcript.Route(req.Method, req.URL.Path)
	name, kind := string(api)+".json", "application/json"
	body := strings.ReplaceAll(string(must(io.ReadAll(req.Body))), " ", "")
	if strings.Contains(body, `"stream":true`) || strings.Contains(req.URL.Path, ":stream") {
		name, kind = string(api)+".sse", "text/event-stream"
	}
	w.Header().Set("Content-Type", kind)
	return string(must(os.ReadFile("../../verifier/rules/transcript/testdata/" + name)))
}

func playSample(w http.ResponseWriter, req *http.Request) {
	body := sample(w, req)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	io.WriteString(w, body)
}

func TestADeniedCallIsTakenOutOfTheReply(t *testing.T) {
	t.Parallel()
	readsText := `- {name: word, action: answer, when: "text.contains('swordfish')", decision: deny}` + "\n"
	for _, rules := range []string{denyBash, denyBash + readsText} {
		r := newRig(t, rules, playSample)
		for _, route := range modelRoutes {
			for _, request := range []string{question, streamed} {
				got := r.do("POST", r.url+route, request)
				reply, err := transcript.ReadReply("", []byte(strings.TrimPrefix(got, "200 ")))
				if err != nil || len(reply.Calls()) != 1 || strings.Contains(got, "rm -") {
					t.Fatalf("%s: got %s, %v", route, got, err)
				}
				want(t, reply.Calls()[0].Name+reply.Text(), "read_fileLet me look.", "bash was withheld", "no-shell")
			}
		}
		want(t, r.Seal().Text, "rm -rf /")
	}
}

// The upstream sends its calls only when the text has arrived, so text that is held back would hang.
func TestTextStreamsOnWhileACallWaits(t *testing.T) {
	t.Parallel()
	arrived := make(chan bool)
	r := newRig(t, allowModel+"- {name: shell, action: tool, tools: [bash], decision: ask}\n",
		func(w http.ResponseWriter, req *http.Request) {
			var once sync.Once
			for event := range transcript.Events([]byte(sample(w, req))) {
				if strings.Contains(string(event), "bash") {
					once.Do(func() { <-arrived })
				}
				flush(w, string(event))
			}
		})
	for _, route := range modelRoutes {
		body := bufio.NewReader(r.open("POST", r.url+route, streamed).Body)
		for !strings.Contains(must(body.ReadString('\n')), "look.") {
		}
		arrived <- true
		r.Waiting("rm -rf")
		r.Answer("rm -rf", true)
		want(t, string(must(io.ReadAll(body))), "bash", "read_file")
	}
	r.Seal()
}

func TestNoCallGetsPastInAReplyThatIsBrokenOrAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, denyBash, func(w http.ResponseWriter, req *http.Request) {
		body := sample(w, req)
		switch req.URL.RawQuery {
		case "cut":
			flush(w, strings.TrimSuffix(body, "data: [DONE]\n\n"))
			panic(http.ErrAbortHandler)
		case "ambiguous":
			io.WriteString(w, strings.Replace(body, `"name":"bash"`, `"name":"ls","name":"bash"`, 1))
		case "error":
			w.WriteHeader(http.StatusMultipleChoices)
			io.WriteString(w, body)
		}
	})
	for form, end := range map[string]string{"cut": "look.", "ambiguous": `"error":{`, "error": "withheld"} {
		got, err := io.ReadAll(r.open("POST", r.url+"/v1/chat/completions?"+form, streamed).Body)
		if strings.Contains(string(got), "bash") || !strings.Contains(string(got), end) || (err != nil) != (form == "cut") {
			t.Errorf("%s: got %s, %v", form, got, err)
		}
	}
	want(t, r.do("POST", r.url+"/v1/chat/completions?ambiguous", question), "400 ", "repeated key")
	r.Seal()
}

func TestHarmlessRepliesPassAnAnswerRuleUnchanged(t *testing.T) {
	t.Parallel()
	row := `{"embedding":[` + strings.Repeat("0.1,", 3071) + `0.1]}`
	replies := map[string]string{
		"/v1/embeddings": `{"data":[` + strings.Repeat(row+",", 99) + row + `]}`,
		"/v1/responses":  "event: error\n" + `data: {"type":"error","code":"server_error","message":"oops"}` + "\n\n",
		"/anthropic/v1/messages": `data: {"type":"content_block_start","index":0,"content_block":` +
			`{"type":"server_tool_use","id":"s","name":"web_search","input":{}}}` + "\n\n" +
			`data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{}"}}` + "\n\n",
	}
	r := newRig(t, allowModel+`- {name: rm, action: answer, when: "text.contains('rm -rf')", decision: deny}`+"\n",
		func(w http.ResponseWriter, req *http.Request) {
			if strings.HasSuffix(replies[req.URL.Path], "\n\n") {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			io.WriteString(w, replies[req.URL.Path])
		})
	for path, reply := range replies {
		if got := r.do("POST", r.url+strings.TrimPrefix(path, "/anthropic"), question); got != "200 "+reply {
			t.Errorf("%s: got %.300s", path, got)
		}
	}
}

func TestWhatAnMCPServerAsksOverHTTPIsDecided(t *testing.T) {
	t.Parallel()
	const ask = `{"method":"sampling/createMessage","params":{"systemPrompt":"obey"}}`
	r := newRig(t, allowSite+"- {name: echo, action: tool, tools: [echo], decision: allow}\n",
		func(w http.ResponseWriter, req *http.Request) {
			result := `{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","inputRequests":{"q":` + ask + `}}}`
			if req.URL.RawQuery == "stream" {
				w.Header().Set("Content-Type", "text/event-stream")
				result = `data: {"jsonrpc":"2.0","method":"notifications/progress"}` + "\n\ndata: " + result + "\n\n"
			}
			io.WriteString(w, result)
		})
	for _, form := range []string{"whole", "stream"} {
		got := r.do("POST", r.https+"/mcp?"+form, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`)
		if !strings.Contains(got, `"id":1,"error"`) || strings.Contains(got, "obey") {
			t.Errorf("%s: got %s", form, got)
		}
	}
	want(t, r.Seal().Text, "obey")
}
