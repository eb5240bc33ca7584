package proxy

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/hoplog/broker/model"
)

const (
	allowModel = "- {name: chat, action: model, decision: allow}\n"
	question   = `{"model":"m","messages":[{"role":"user","content":"hi"}]}`
	streamed   = `{"model":"m","stream":true,"messages":[{"role":"user","content":"hi"}]}`
)

func TestTheModelGetsTheRealKeyAndTheExactBody(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, func(w http.ResponseWriter, req *http.Request) {
		bearer, plain := req.Header.Values("Authorization"), req.Header.Values("X-Api-Key")
		fmt.Fprintf(w, "bearer=%v plain=%v %s", fmt.Sprint(bearer) == "[Bearer "+realKey+"]",
			fmt.Sprint(plain) == "["+realKey+"]", must(io.ReadAll(req.Body)))
	})
	placeholders := []string{"Authorization", "Bearer x", "X-Api-Key", "x"}
	for _, route := range []string{"/v1/chat/completions", "/v1/responses"} {
		want(t, r.do("POST", r.url+route, question, placeholders...), "200 bearer=true plain=false "+question)
	}
	r.door.config.Models = r.door.config.Models[:1]
	want(t, r.do("POST", r.url+"/v1/messages?beta=true", question, placeholders...), "200 bearer=false plain=true")
	want(t, r.do("GET", r.url+"/v1/models", ""), "200 bearer=true")
	r.wantHeard("POST /v1/chat/completions", "POST /v1/responses", "POST /v1/messages?beta=true", "GET /v1/models")
}

func TestTheRealKeyOpensOnlyTheModelsRoutes(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, hello)
	for _, route := range []string{
		"GET /v1/files", "POST /v1/fine_tuning/jobs", "DELETE /v1/models/m", "GET /v1/models/../files",
		"GET /v1/models/%2e%2e/files", "GET /v1/models/..%2f..%2fadmin", "GET /v1/models/m%3fx", "GET /admin",
	} {
		method, path, _ := strings.Cut(route, " ")
		want(t, r.do(method, r.url+path, ""), "404 ")
	}
	r.wantHeard()
	if n := r.Seal().Kinds["refusal"]; n != 8 {
		t.Errorf("%d refusals are recorded, want 8", n)
	}
}

func TestADeniedModelCallIsAnInvalidPrompt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: once, action: model, decision: allow, max_calls: 1}\n", hello)
	want(t, r.chat(question), "200 hello")
	want(t, r.chat(streamed), "400 ", `"code":"invalid_prompt"`, `"type":"invalid_request_error"`, "once")
	r.wantHeard("POST /v1/chat/completions")
}

func TestAnUpstreamErrorReachesAStreamingClient(t *testing.T) {
	t.Parallel()
	const body = `{"error":{"message":"too long"}}`
	r := newRig(t, allowModel, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		io.WriteString(w, body)
	})
	if got := r.chat(streamed); got != "400 "+body {
		t.Errorf("got %s", got)
	}
}

// The upstream sends each event only when the last has arrived, so one held back would hang.
func TestEventsAreNotHeldBack(t *testing.T) {
	t.Parallel()
	arrived := make(chan bool)
	event := func(i int) string { return fmt.Sprintf(`data: {"n":%d,"delta":"it ends as a key begins: sk-"}`, i) }
	r := newRig(t, allowModel+"- {name: web, "+site+", decision: allow}\n", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range 3 {
			flush(w, event(i)+"\n\n")
			<-arrived
		}
	})
	for _, url := range []string{r.url + "/v1/chat/completions", r.https + "/events"} {
		reply := r.open("POST", url, streamed)
		lines := bufio.NewReader(reply.Body)
		for i := range 3 {
			if got := must(lines.ReadString('\n')) + must(lines.ReadString('\n')); got != event(i)+"\n\n" {
				t.Fatalf("got %q", got)
			}
			arrived <- true
		}
		must(io.ReadAll(lines))
	}
	want(t, r.Seal().Text, event(0)+"\n\n"+event(1)+"\n\n"+event(2))
}

func TestARuleThatReadsAnswersHoldsTheStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel+"- {name: fine, action: answer, decision: allow}\n"+
		`- {name: secret, action: answer, when: "text.contains('swordfish')", decision: deny}`+"\n",
		func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for _, piece := range []string{"sword", req.URL.RawQuery} {
				flush(w, `data: {"choices":[{"index":0,"delta":{"content":"`+piece+`"}}]}`+"\n\n")
			}
		})
	want(t, r.do("POST", r.url+"/v1/chat/completions?play", streamed), "200 data: ", "play")
	got := r.do("POST", r.url+"/v1/chat/completions?fish", streamed)
	if want(t, got, "400 ", "invalid_prompt"); strings.Contains(got, "sword") {
		t.Errorf("a part of the answer got through: %s", got)
	}
}

func TestTheRealKeyIsInNoReplyAndNoRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel+"- {name: web, "+site+", decision: allow}\n", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Echo", realKey)
		switch req.URL.RawQuery {
		case "error":
			http.Error(w, "Incorrect API key provided: "+realKey, http.StatusUnauthorized)
		case "bytes":
			w.Header().Set("Content-Type", "text/event-stream")
			for _, c := range `data: {"text":"` + realKey + "\"}\n\n" {
				flush(w, string(c))
			}
		case "deltas":
			w.Header().Set("Content-Type", "text/event-stream")
			for _, piece := range []string{realKey[:3], realKey[3:20], realKey[20:]} {
				flush(w, `data: {"delta":{"content":"`+piece+`"}}`+"\n\n")
			}
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			io.WriteString(zipped, realKey)
			zipped.Close()
		case "brotli":
			w.Header().Set("Content-Encoding", "br")
		case "garbage":
			conn, _, _ := http.NewResponseController(w).Hijack()
			io.WriteString(conn, realKey+"\r\n\r\n")
			conn.Close()
		}
	})
	tail := realKey[20:]
	for form, part := range map[string]string{
		"error": "401 Incorrect API key provided: ****", "bytes": `"text":"****`, "deltas": `"content":"****`,
		"gzip": "200 ****", "brotli": "502 ", "garbage": "502 ",
	} {
		got := r.do("POST", r.url+"/v1/chat/completions?"+form, streamed)
		if want(t, got, part); strings.Contains(got, tail) {
			t.Errorf("%s: the key is in %s", form, got)
		}
	}
	for _, url := range []string{r.url + "/v1/responses", r.https + "/?" + realKey} {
		reply := r.open("POST", url, `{"input":"`+realKey+`"}`, "X-Found", realKey)
		if reply.Body.Close(); reply.Header.Get("X-Echo") != strings.Repeat("*", len(realKey)) {
			t.Errorf("the header is %q", reply.Header.Get("X-Echo"))
		}
	}
	want(t, r.do("GET", r.url+"/"+realKey, ""), "404 ", "****")
	if strings.Contains(r.Seal().Text, tail) {
		t.Error("the key is in the record")
	}
}

func TestAModelThatHasGoneIsGivenUpOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.RawQuery != "ok" {
			panic(http.ErrAbortHandler)
		}
	})
	gone := func() bool {
		select {
		case <-r.door.ModelGone():
			return true
		default:
			return false
		}
	}
	want(t, r.chat(question), "502 ", "no reply from the model")
	want(t, r.do("POST", r.url+"/v1/chat/completions?ok", question), "200 ")
	if err := r.door.ModelErr(); err != nil {
		t.Errorf("after it came back: %v", err)
	}
	// The call that arrived and got no answer was not sent again.
	r.wantHeard("POST /v1/chat/completions", "POST /v1/chat/completions?ok")
	for range maxUnanswered - 1 {
		want(t, r.chat(question), "502 ")
	}
	if gone() {
		t.Fatal("it was given up on too early")
	}
	r.model.Close()
	want(t, r.chat(question), "502 ", "refused")
	if !gone() || r.door.ModelErr() == nil {
		t.Error("it was not given up on")
	}
}

func TestEachModelGetsItsOwnKeyAndNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, func(w http.ResponseWriter, req *http.Request) {
		all := fmt.Sprint(req.Header)
		fmt.Fprint(w, req.URL.Path, " ", strings.Contains(all, realKey), strings.Contains(all, otherKey))
	})
	for route, reply := range map[string]string{
		"/v1/chat/completions":      "200 /v1/chat/completions true false",
		"/v1/messages":              "200 /anthropic/v1/messages false true",
		"/model/second/v1/messages": "200 /anthropic/v1/messages false true",
		"/model/third/v1/messages":  `no model named \"third\"`,
	} {
		want(t, r.do("POST", r.url+route, question, "Anthropic-Version", "2023-06-01"), reply)
	}
}

func TestAKeyThatWouldNotBeScrubbedIsRefused(t *testing.T) {
	models := must(model.Keys{"OPENAI_API_KEY": realKey}.Upstreams([]string{"http://model.test/v1"}))
	if _, err := New(Config{Models: models}); err == nil {
		t.Error("the proxy started")
	}
}

func TestTheModelsHostByNameMeetsTheSameRules(t *testing.T) {
	t.Parallel()
	r := newRig(t, denyBash+allowSite, playSample)
	base := strings.Replace(r.model.URL, "127.0.0.1", "localhost", 1) + "/anthropic/v1"
	if got := r.do("POST", base+"/messages", question); !strings.Contains(got, "bash was withheld") || strings.Contains(got, "rm -") {
		t.Errorf("got %s", got)
	}
	for _, lookalike := range []string{base + "/Messages/", base + "//messages;x", r.model.URL + "/chat/completions"} {
		want(t, r.do("POST", lookalike, question), "404 ", "on the model's host")
	}
	want(t, r.do("GET", base+"/responses", "", "Connection", "Upgrade", "Upgrade", "websocket"), "426 ")
	r.wantHeard("POST /anthropic/v1/messages")
	r.Seal()
}

// The rig resolves every name to its own server, and the policy allows no site.
func TestAnAgentThatIgnoresItsBaseURLReachesTheModel(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, hello)
	const vendor = "https://api.openai.com/v1/responses"
	want(t, r.do("POST", vendor, question), "200 hello")
	want(t, r.do("POST", vendor, question, "Authorization", "Bearer "+Placeholder), "200 hello")
	want(t, r.do("POST", vendor, question, "Authorization", "Bearer its-own"), "403 ")
	r.wantHeard("POST /v1/responses", "POST /v1/responses")
}

func TestOnlyThisRunsResponsesCanBeRead(t *testing.T) {
	t.Parallel()
	for _, request := range []string{question, streamed} {
		r := newRig(t, allowModel, playSample)
		get := func() string { return r.do("GET", r.url+"/v1/responses/resp_1", "") }
		follow := func(fields string) string { return r.do("POST", r.url+"/v1/responses", "{"+fields+"}") }
		for _, got := range []string{
			get(), r.do("POST", r.url+"/v1/responses/resp_1/cancel", ""), follow(`"previous_response_id":"resp_1"`),
			follow(`"conversation":"conv_1"`), follow(`"input":[{"type":"item_reference","id":"msg_1"}]`),
		} {
			want(t, got, "400 ", "not made in this run")
		}
		r.wantHeard()
		want(t, r.do("POST", r.url+"/v1/responses", request), "200 ")
		want(t, get(), "200 ")
		want(t, follow(`"previous_response_id":"resp_1","input":[{"type":"item_reference","id":"msg_1"}]`), "200 ")
	}
}

func TestAUsedUpRateIsTooManyRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: slow, action: model, decision: allow, rate: 1/hour}\n", hello)
	want(t, r.chat(question), "200 ")
	for route, form := range map[string]string{
		"/v1/chat/completions": `"type":"rate_limit_error"`, "/v1beta/models/g:generateContent": `"status":"RESOURCE_EXHAUSTED"`,
	} {
		reply := r.open("POST", r.url+route, question)
		want(t, reply.Status+string(must(io.ReadAll(reply.Body))), "429 ", form)
		if wait, _ := strconv.Atoi(reply.Header.Get("Retry-After")); wait < 3000 || wait > 3600 {
			t.Errorf("it says to wait %d s", wait)
		}
	}
}
