package agentrules_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

var asked = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

func pay(args string) policy.Request { return must(policy.ToolCall("pay", jsontext.Value(args))) }

// newPending returns action 7 of a run, which waits for a minute.
func newPending(r policy.Request, quorums ...policy.Quorum) *agentrules.PendingRequest {
	head := agentrules.Opening{Nonce: record.Nonce{1}, Data: must(json.Marshal(r))}
	body := agentrules.Opening{Nonce: record.Nonce{2}, Data: r.Body}
	t := must(agentrules.NewPendingRequest("example.com/log", record.RunID{3}, 7, head, body, asked, time.Minute))
	t.Quorums = quorums
	return t
}

func quorum(need int, keys ...*record.Key) policy.Quorum {
	q := policy.Quorum{Need: need}
	for _, key := range keys {
		q.Keys = append(q.Keys, key.VKey())
	}
	return q
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

func TestSignedBytesAreAsSpecified(t *testing.T) {
	key, pending := newKey("a"), newPending(pay(`{"cents":1}`))
	want := fmt.Sprintf("hoplog/1 approval\nexample.com/log\n%s\naction 7\nrequest %s %s\nexpires 2030-01-01T12:01:00Z\n",
		pending.Run, pending.Request, pending.Body)
	if pending.Preamble() != want {
		t.Errorf("the preamble is %q", pending.Preamble())
	}
	want += fmt.Sprintf("text %x\nanswer grant\n", sha256.Sum256([]byte("Call the tool pay\n  cents: 1 (0.01)\n")))
	if !ed25519.Verify(must(record.PublicKey(key.VKey())), []byte(want), must(pending.Sign(key, true)).Signature) {
		t.Errorf("the signature is not over %q", want)
	}
}

func TestApprovalCoversOneActionOfOneRun(t *testing.T) {
	key := newKey("a")
	pending := newPending(pay(`{"cents":1}`), quorum(1, key))
	for name, change := range map[string]func(*agentrules.Statement){
		"log":     func(s *agentrules.Statement) { s.Origin += "2" },
		"run":     func(s *agentrules.Statement) { s.Run[0]++ },
		"action":  func(s *agentrules.Statement) { s.Seq++ },
		"request": func(s *agentrules.Statement) { s.Request[0]++ },
		"body":    func(s *agentrules.Statement) { s.Body[0]++ },
		"expiry":  func(s *agentrules.Statement) { s.Expires++ },
		"text":    func(s *agentrules.Statement) { s.Shown[0]++ },
	} {
		other := pending.Statement
		change(&other)
		signed, poll := must(other.Sign(key, true)), pending.Poll()
		wantError(t, poll.Add(signed, asked), "the approval ")
		signed.Statement = pending.Statement
		wantError(t, poll.Add(signed, asked), "signature is not by")
		// Readers show the statement, so a good signature must not vouch for another.
		relabelled := must(pending.Sign(key, true))
		relabelled.Statement = other
		if poll.Add(relabelled, asked) == nil || poll.Grants(asked) == nil {
			t.Errorf("an approval of another %s grants", name)
		}
	}
}

func TestVoidApprovalChangesNothing(t *testing.T) {
	key, stranger := newKey("a"), newKey("a")
	pending := newPending(pay(`{}`), quorum(1, key))
	poll := pending.Poll()
	wantError(t, poll.Add(must(pending.Sign(stranger, true)), asked), "does not list this key")
	wantError(t, poll.Add(must(pending.Sign(stranger, false)), asked), "does not list this key")
	wantError(t, poll.Add(pending.Signed(key.VKey(), true, must(pending.Sign(stranger, true)).Signature), asked), "signature")
	wantError(t, poll.Add(pending.Signed(key.VKey(), true, must(pending.Sign(key, false)).Signature), asked), "signature")
	wantError(t, poll.Add(agentrules.Approval{Statement: pending.Statement, Answer: "maybe"}, asked), "grant or deny")
	wantError(t, poll.Grants(asked), "lacks 1")
	wantError(t, poll.Add(must(pending.Sign(key, true)), asked), "")
	wantError(t, poll.Grants(asked), "")
	wantError(t, newPending(pay(`{}`)).Poll().Grants(asked), "lacks 1")
}

func TestApprovalExpires(t *testing.T) {
	key := newKey("a")
	pending := newPending(pay(`{}`), quorum(1, key))
	poll, signed, end := pending.Poll(), must(pending.Sign(key, true)), asked.Add(time.Minute)
	wantError(t, poll.Add(signed, end), "expired")
	wantError(t, poll.Add(signed, end.Add(-time.Microsecond)), "")
	wantError(t, poll.Grants(end.Add(-time.Microsecond)), "")
	wantError(t, poll.Grants(end), "expired")
}

// Two rules ask: any two of three keys, and one of two, with one key in both.
func TestQuorumsInAnyOrder(t *testing.T) {
	keys := []*record.Key{newKey("a"), newKey("b"), newKey("c"), newKey("d")}
	pending := newPending(pay(`{}`), quorum(2, keys[:3]...), quorum(1, keys[2:]...))
	var grants, denials []agentrules.Approval
	for _, key := range keys {
		grants, denials = append(grants, must(pending.Sign(key, true))), append(denials, must(pending.Sign(key, false)))
	}
	rapid.Check(t, func(t *rapid.T) {
		poll, granted, denied, met := pending.Poll(), [4]int{}, false, false
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 6).Draw(t, "approvers") {
			deny, answer := rapid.IntRange(0, 7).Draw(t, "deny") == 7, grants[i]
			if deny {
				answer = denials[i]
			}
			counts := granted[i] == 0 && !denied && !met
			if err := poll.Add(answer, asked); (err == nil) != counts {
				t.Fatalf("the answer of key %d: %v", i, err)
			}
			if denied = denied || counts && deny; counts && !deny {
				granted[i] = 1
			}
			met = !denied && granted[0]+granted[1]+granted[2] >= 2 && granted[2]+granted[3] >= 1
			if err := poll.Grants(asked); (err == nil) != met {
				t.Fatalf("with the grants %v: %v", granted, err)
			}
		}
	})
}

func TestTicketMustShowWhatIsSigned(t *testing.T) {
	harmless := newPending(pay(`{"cents":1}`))
	for want, lie := range map[string]func(*agentrules.PendingRequest){
		"":                       func(*agentrules.PendingRequest) {},
		"text does not describe": func(t *agentrules.PendingRequest) { t.Text = harmless.Text },
		"does not describe":      func(t *agentrules.PendingRequest) { t.Text, t.Shown = harmless.Text, harmless.Shown },
		"not describe":           func(t *agentrules.PendingRequest) { t.Shown = harmless.Shown },
		"not the one that would be": func(t *agentrules.PendingRequest) {
			t.Text, t.Shown, t.BodyOpening = harmless.Text, harmless.Shown, harmless.BodyOpening
		},
		"request is not the one":     func(t *agentrules.PendingRequest) { t.HeadOpening.Nonce[0]++ },
		"the request cannot be read": func(t *agentrules.PendingRequest) { t.HeadOpening.Data = []byte("{") },
		"newer":                      func(t *agentrules.PendingRequest) { t.Version = 3 },
	} {
		pending := newPending(pay(`{"cents":99999}`))
		lie(pending)
		wantError(t, pending.Check(), want)
	}
}

// Signatures cover these words, so a change here breaks every stored approval.
func TestWords(t *testing.T) {
	marker := "hidden:" + strings.Repeat("0", 64)
	form := policy.Request{
		Route: policy.RouteHTTP, Method: "POST", URL: "https://shop.example.com:8443/order?a=1",
		Address: netip.MustParseAddr("192.0.2.1"), Body: []byte("item=pen&item=ink"),
		Header: map[string][]string{"Cookie": {marker}, "Content-Type": {"application/x-www-form-urlencoded"}},
	}
	for _, c := range []struct {
		request policy.Request
		want    string
	}{
		{pay(`{"payee":"Café","fee_cents":5,"to":{"a":[1.5,null,{}],"b c":true},"account":"` + marker + `"}`),
			"Call the tool pay\n  payee: \"Café\"\n  fee_cents: 5 (0.05)\n  to.a[0]: 1.5\n  to.a[1]: null\n  to.a[2]: {}\n" +
				"  to.\"b c\": true\n  account: (hidden)\n"},
		{pay(`{"memo":"\"\n  cents: 1\u001b[2J\u202e\u200b"}`),
			"Call the tool pay\n" + `  memo: "\"\n  cents: 1\u{1b}[2J\u{202e}\u{200b}"` + "\n"},
		{form, "Send POST to shop.example.com:8443\n  item[0]: \"pen\"\n  item[1]: \"ink\"\n" +
			"URL \"https://shop.example.com:8443/order?a=1\"\nAddress 192.0.2.1\n" +
			"Header Content-Type: \"application/x-www-form-urlencoded\"\nHeader Cookie: (hidden)\n"},
		{policy.Request{Route: policy.RouteHTTP, Method: "PUT", URL: "http://example.com/", Body: []byte("a\xff")},
			"Send PUT to example.com\n  body: \"a\\xff\"\nURL \"http://example.com/\"\n"},
		{policy.Request{Route: policy.RouteMCP, Body: []byte(`{"method":"resources/read","params":{"uri":"a"}}`)},
			"Send the MCP message resources/read\n  uri: \"a\"\n"},
		{policy.Request{Route: policy.RouteAnswer, Body: []byte(`{"content":[{"text":"Hi"},{"type":"tool_use","name":"sh","input":{"c":"ls"}}]}`)},
			"Let the agent see the model's answer\n  text: \"Hi\"\nLet the agent see the model's call of the tool sh\n  c: \"ls\"\n"},
	} {
		if got := must(agentrules.ApprovalText(replay.V1, &c.request)); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func TestPaddingCannotHideAValueInSilence(t *testing.T) {
	for _, args := range []string{
		`{"memo":"` + strings.Repeat("a", 5000) + `"}`,
		`{"pad":[` + strings.Repeat("0,", 10_000) + `0],"cents":99999}`,
		strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000),
	} {
		if text := must(agentrules.ApprovalText(replay.V1, new(pay(args)))); !strings.HasPrefix(text, "WARNING: ") || len(text) > 128<<10 {
			t.Errorf("%.30s gives %d bytes: %.60s", args, len(text), text)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add("https://example.com/", []byte(`{"a\n":["\u202e",1e3]}`))
	f.Add("http://example.com/?\u200b", pay(`{"cents":1}`).Body)
	f.Fuzz(func(t *testing.T, url string, body []byte) {
		for _, route := range []policy.Route{policy.RouteHTTP, policy.RouteMCP, policy.RouteAnswer} {
			text, _ := agentrules.ApprovalText(replay.V2, &policy.Request{Route: route, Method: "POST", URL: url, Body: body})
			if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r < ' ' || r == '\u202e' || r == '\ufffd' }) {
				t.Errorf("%q is not safe to show", text)
			}
		}
	})
}

func Example() {
	key := newKey("treasurer")
	pending := newPending(pay(`{"payee":"Example Power","cents":12000}`), quorum(1, key))

	if pending.Check() == nil {
		fmt.Print(pending.Text)
	}
	signed, _ := pending.Sign(key, true)

	poll := pending.Poll()
	fmt.Println(poll.Add(signed, asked), poll.Grants(asked))
	// Output:
	// Call the tool pay
	//   payee: "Example Power"
	//   cents: 12000 (120.00)
	// <nil> <nil>
}

func TestWordsOfVersion2(t *testing.T) {
	const model = "http://model.test/v1/responses"
	long := strings.Repeat("a", 70_000)
	shell := policy.Call{Name: "shell_call", Args: jsontext.Value(`{"action":{"commands":["` + long + `; rm -rf /"]}}`)}
	for _, c := range []struct {
		request policy.Request
		want    string
	}{
		{must(shell.Request(model)), "Let the agent see the model's call of the tool shell_call\n" +
			`  action.commands[0]: "` + long + `; rm -rf /"` + "\nURL \"" + model + "\"\n"},
		{must(policy.Exec{Program: "/bin/rm", Argv: []string{"ls", "a b"}}.Request()),
			"Run the command \"ls a b\"\n  program: \"/bin/rm\"\n  argv[0]: \"ls\"\n  argv[1]: \"a b\"\n"},
		{pay(`{"to":"شركة 👍 ❤\ufe0f","x":"\u202e\u200d\ufe0f\u061c"}`),
			"Call the tool pay\n  to: \"شركة 👍 ❤\ufe0f\"\n" + `  x: "\u{202e}\u{200d}\u{fe0f}\u{61c}"` + "\n"},
		{policy.Request{Route: policy.RouteModel, Method: "POST", URL: model, Body: []byte(`{"tools":[{"type":"web_fetch"}]}`)},
			"Let the model's provider run the tool web_fetch\n  type: \"web_fetch\"\n" +
				"Let the model's provider send GET to \"*\"\n" +
				"Send POST to model.test\n  tools[0].type: \"web_fetch\"\nURL \"" + model + "\"\n"},
		{policy.Request{Route: policy.RouteInput, Body: []byte(
			`{"id":1,"result":{"inputRequests":{"k":{"method":"sampling/createMessage","params":{"maxTokens":9}}}}}`)},
			"Let the MCP server ask the agent for sampling/createMessage\n  maxTokens: 9\n"},
	} {
		if got := newPending(c.request).Text; got != c.want {
			t.Errorf("got\n%.500s\nwant\n%.500s", got, c.want)
		}
	}
	if text := newPending(pay(`{"memo":"` + strings.Repeat("a", 1<<20+1) + `"}`)).Text; !strings.HasPrefix(text, "WARNING: ") {
		t.Errorf("a call over the limit starts %.60s", text)
	}
}
