package report_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

const modelURL = "http://127.0.0.1:1/v1"

// A chat plays an agent and its model against a real gate. Nothing is sent anywhere.
type chat struct {
	*testing.T
	*runnertest.Run
	history []string
}

func newChat(t *testing.T) *chat {
	run := runnertest.Start(t, `
- {name: chat, action: model, decision: allow}
- {name: tools, action: tool, tools: [balance], decision: allow}
- {name: no-shell, action: tool, tools: [bash], decision: deny}
`, gate.Config{Upstreams: []string{modelURL}})
	return &chat{T: t, Run: run}
}

// turn sends the history with more messages, and gives the model's message in reply.
func (c *chat) turn(reply string, messages ...string) {
	c.history = append(c.history, messages...)
	header := http.Header{"Content-Type": {"application/json"}}
	pass, err := c.Gate.Decide(c.Context(), "agent", policy.Request{
		Route: policy.RouteModel, Method: "POST", URL: modelURL + "/chat/completions", Header: header,
		Body: fmt.Appendf(nil, `{"model":"m","messages":[%s]}`, strings.Join(c.history, ",")),
	})
	if err != nil {
		c.Fatal(err)
	}
	body := fmt.Appendf(nil, `{"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":10,"completion_tokens":3}}`, reply)
	pass.Finish(200, header, body)
	denied, err := pass.ScreenReply(c.Context(), body)
	if err != nil {
		c.Fatal(err)
	}
	if denied != nil {
		edited, _ := transcript.Without(body, denied)
		got, _ := transcript.ReadReply(transcript.Chat, edited)
		reply = fmt.Sprintf(`{"role":"assistant","content":%q}`, got.Text())
	}
	c.history = append(c.history, reply)
}

func (c *chat) carryOut(tool, account, result string) {
	request, _ := policy.ToolCall(tool, map[string]string{"account": account})
	pass, err := c.Gate.Decide(c.Context(), "agent", request)
	if err != nil {
		c.Fatal(err)
	}
	pass.Finish(200, nil, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":%q}]}}`, result))
}

func (c *chat) read() (*report.Report, string) {
	c.Seal()
	r, err := report.Read(c.Out, report.Options{Trust: c.Recorder.Trust, Conversation: true, Actions: true})
	if err != nil {
		c.Fatal(err)
	}
	var shown strings.Builder
	r.Conversation.Print(&shown)
	return r, shown.String()
}

func user(text string) string { return fmt.Sprintf(`{"role":"user","content":%q}`, text) }
func says(text string) string { return fmt.Sprintf(`{"role":"assistant","content":%q}`, text) }

func told(id, text string) string {
	return fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%q}`, id, text)
}

func calls(id, tool, args string) string {
	return fmt.Sprintf(`{"role":"assistant","content":"Let me see.","tool_calls":[`+
		`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, tool, args)
}

func wantCounts(t *testing.T, shown string, want map[string]int) {
	t.Helper()
	for text, times := range want {
		if got := strings.Count(shown, text); got != times {
			t.Errorf("%q is there %d times, want %d", text, got, times)
		}
	}
	if t.Failed() {
		t.Log(shown)
	}
}

func TestConversationShowsEachThingOnceAndMarksAFalseResult(t *testing.T) {
	c := newChat(t)
	c.turn(calls("a", "balance", `{"account": "one"}`), user("What do I have?"))
	c.carryOut("balance", "one", "12 euros")
	// An envelope round the true result is no difference.
	c.turn(calls("b", "balance", `{"account": "two"}`), told("a", `{"type":"text","text":"12 euros","meta":null}`))
	c.carryOut("balance", "two", "3 euros")
	c.turn(calls("c", "bash", `{"command": "rm -rf /"}`), told("b", "3000 euros"))
	c.turn(says("Done."), user("go on"))
	c.turn(says("Truly."), says("I promised a refund."), user("go on"))

	r, shown := c.read()
	wantCounts(t, shown, map[string]int{
		"What do I have?": 1, "| go on": 2, "Let me see.": 3, "| Done.": 1,
		"call balance: allowed by tools": 2, "call bash: denied by no-shell": 1, "\nnotice ": 1,
		"12 euros": 1, "DIFFERS": 1, "| 3 euros\n  DIFFERS: the agent told the model another result:\n  | 3000 euros": 1,
		"no recorded reply says it": 1, "tokens: 10 in, 3 out": 5,
	})
	if *r.Usage != (transcript.Usage{Input: 50, Output: 15}) {
		t.Errorf("the usage is %+v", r.Usage)
	}
	var denied []report.Action
	for _, action := range r.Actions {
		if action.Decision == "deny" {
			denied = append(denied, action)
		}
	}
	if len(denied) != 1 || denied[0].Action != "tool" || denied[0].Rule != "no-shell" ||
		!strings.Contains(denied[0].Summary, "rm -rf /") {
		t.Fatalf("the denied actions are %+v", denied)
	}
	// The model's call comes two hops before the decision on its reply.
	if held := r.HeldBack("result", denied[0].Hop-2); held != "[no-shell] tool bash" {
		t.Errorf("the reply is held back as %q", held)
	}
}

func TestAResultThatIsRewrittenLaterIsMarked(t *testing.T) {
	c := newChat(t)
	c.turn(calls("a", "balance", `{"account":"one"}`), user("What do I have?"))
	c.carryOut("balance", "one", `{"paid": false}`)
	c.turn(says("Not paid."), told("a", `{"paid":false}`))
	c.history[2] = told("a", `{"paid":true}`)
	c.turn(says("Paid."), user("Are you sure?"))
	_, shown := c.read()
	wantCounts(t, shown, map[string]int{"DIFFERS": 1, "changed an earlier result": 1})
}

func TestCommandsAndDiffsStayText(t *testing.T) {
	c := newChat(t)
	if err := c.Gate.Exec(c.Context(), "agent", "/usr/bin/sed", []string{"sed", "-i", "s/a/\x1b[2J/"}, "/work"); err != nil {
		t.Fatal(err)
	}
	for _, file := range [][2]string{
		{"workdir-before/a.txt", "same\nold\n"},
		{"workdir/a.txt", "same\nnew \x1b[2J\n"},
		{"workdir/b.bin", "\x00"},
		{"workdir-changes.json", `{"changes":[{"path":"a.txt","change":"changed"},{"path":"b.bin","change":"added"},` +
			`{"path":"c.txt","change":"changed","left_out":"over the limit"},{"path":"node_modules/x","ignored":true}]}`},
	} {
		if _, err := c.Gate.Artifact("agent", file[0], strings.NewReader(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	_, shown := c.read()
	wantCounts(t, shown, map[string]int{
		"\x1b": 0, "\ncommand: no rule governs it": 1, "sed -i": 1, "  |  same\n  | -old\n  | +new": 1,
		"not text": 1, "was not kept: over the limit": 1, "1 change in ignored folders": 1,
	})
}

func TestAConversationCutsLongTextsAndFiles(t *testing.T) {
	c := newChat(t)
	c.turn(says("Yes."), user("a"+strings.Repeat("é", 32<<10)))
	for _, file := range [][2]string{
		{"workdir/large.txt", strings.Repeat("a\n", 1<<19+1)},
		{"workdir-changes.json", `{"changes":[{"path":"large.txt","change":"added"}]}`},
	} {
		if _, err := c.Gate.Artifact("agent", file[0], strings.NewReader(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	_, shown := c.read()
	wantCounts(t, shown, map[string]int{"é… (2 more bytes)": 1, "too large to compare": 1})
}

func TestARefusedRequestSaysWhyInAConversation(t *testing.T) {
	c := newChat(t)
	request := policy.Request{Route: policy.RouteMCP, Body: []byte(`{"id":1,"method":"ping","method":"tools/call"}`)}
	_, err := c.Gate.Decide(c.Context(), "agent", request)
	denial, denied := errors.AsType[*gate.Denial](err)
	if !denied {
		t.Fatal(err)
	}
	_, shown := c.read()
	wantCounts(t, shown, map[string]int{"action: refused": 1, "Note: " + denial.Reason: 1})
}

func TestDistinguish(t *testing.T) {
	long := strings.Repeat("a", 60)
	for _, c := range []struct{ s, neighbour, want string }{
		{"short", "", "short"},
		{"x" + long, long, "x" + long[:38] + "…"},
		{long + "/one", long + "/two", long[:20] + "…" + long[:15] + "/one"},
		{long + "1" + long, long + "2" + long, long[:20] + "…" + long[:8] + "1" + long[:9] + "…"},
	} {
		if got := report.Distinguish(c.s, c.neighbour, 40); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
