package transcript

import (
	"bytes"
	"strings"
	"testing"
)

func without(t *testing.T, body string, names ...string) string {
	t.Helper()
	var denied []Denial
	for _, call := range mustRead(t, body).Calls() {
		if strings.Contains(strings.Join(names, " "), call.Name) {
			denied = append(denied, Denial{call.Item, "denied by a rule"})
		}
	}
	left, err := Without([]byte(body), denied)
	if err != nil {
		t.Fatal(err)
	}
	return string(left)
}

func TestADeniedCallLeavesAWellFormedReply(t *testing.T) {
	for name, body := range samples(t) {
		if left := without(t, string(body)); left != string(body) {
			t.Errorf("%s changes with nothing denied: %s", name, left)
		}
		left := without(t, string(body), "bash")
		r := mustRead(t, left)
		if describe(r.Calls()) != `read_file {"path":"a.txt"}` || r.Finish != Called || strings.Contains(left, "rm -") ||
			r.Text() != "Let me look.\n\n"+DenialNotice+"bash was withheld: denied by a rule]" {
			t.Errorf("%s without bash: %s", name, left)
		}
		if strings.HasPrefix(name, "gemini") && !strings.Contains(left, "thoughtSignature") {
			t.Errorf("%s has lost its signature", name)
		}
		left = without(t, string(body), "bash", "read_file")
		r = mustRead(t, left)
		if r.Calls() != nil || r.Finish != Stopped || strings.Count(r.Text(), DenialNotice) != 2 || r.Usage != (Usage{7, 5}) {
			t.Errorf("%s without calls: %s", name, left)
		}
	}
}

func TestTextPassesAndCallsWait(t *testing.T) {
	for name, body := range samples(t) {
		if isJSON(body) {
			continue
		}
		var s Stream
		var passed []byte
		for event := range Events(body) {
			if s.Add(event) {
				passed = append(passed, event...)
			}
		}
		if r := mustRead(t, string(passed)); r.Text() != "Let me look." || r.Calls() != nil || r.Finish != Unfinished {
			t.Errorf("%s passed %s", name, passed)
		}
		if !bytes.Equal(s.Body(), body) {
			t.Errorf("%s: its events do not add up", name)
		}
	}
}

func TestWhatMayGoAheadOfAHeldCall(t *testing.T) {
	call, text := sse(chunk(`{"index":0,"function":{"name":"a"}}`)), sse(`{"choices":[{"delta":{"content":"hi"}}]}`)
	for next, want := range map[string]bool{text: true, ": ping\n\n": true, ": no end": false, "data: {\n\n": false} {
		var s Stream
		if s.Add([]byte(call)) || s.Add([]byte(next)) != want {
			t.Errorf("after a call, %q should pass: %v", next, want)
		}
	}
	var s Stream
	s.Add([]byte("data: {\n\n"))
	if _, err := s.Rest(nil); s.Add([]byte(text)) || err == nil {
		t.Error("a stream that cannot be read goes on")
	}
}

// A client that joins calls by their index would otherwise run a tool that no rule saw.
func TestIrregularCallsAreDeliveredAsTheyWereRead(t *testing.T) {
	left := without(t, sse(chunk(`{"index":0,"id":"1","function":{"name":"ba"}}`),
		chunk(`{"index":0,"id":"2","function":{"name":"sh"}}`)))
	if !strings.Contains(left, `"id":"2","index":1`) {
		t.Errorf("got %s", left)
	}
}

func TestAHostedCallsResultGoesWithIt(t *testing.T) {
	search := sse(
		`{"type":"message_start","message":{"content":[]}}`,
		blockStart(0, `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`), inputDelta(0, `{"query":"q"}`),
		blockStart(1, `{"type":"web_search_tool_result","tool_use_id":"s","content":[{"type":"web_search_result","title":"found"}]}`),
		blockStart(2, `{"type":"text","text":"So."}`),
		`{"type":"content_block_delta","index":2,"delta":{"type":"citations_delta","citation":{"url":"u"}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`)
	if r := mustRead(t, search); describe(r.Calls()) != `web_search {"query":"q"}` || !r.Calls()[0].Hosted || r.Finish != Stopped {
		t.Errorf("got %+v", r)
	}
	if left := without(t, search, "web_search"); strings.Contains(left, "found") || strings.Contains(left, `"index":2`) {
		t.Errorf("got %s", left)
	}
}
