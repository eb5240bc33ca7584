package gateway

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules/replay"
)

// call makes a chat call, and returns it as a recorder would ask for its receipt.
func (r *rig) call(text string) replay.Call {
	got := r.expect(r.chat("", text), http.StatusOK, "")
	return replay.NewCall(got.header.Get(replay.ReceiptHeader), []byte(prompt(text)), []byte(got.body))
}

// statement returns what the gateway signs for some calls, once its signature has been checked.
func (r *rig) statement(calls ...replay.Call) replay.Statement {
	r.T.Helper()
	asked := model.ReceiptRequest{Origin: "log.example", Run: record.RunID{7}, Calls: calls}
	var signed model.SignedStatement
	var statement replay.Statement
	got := r.expect(r.post(model.ReceiptsPath, string(must(json.Marshal(asked)))), http.StatusOK, "")
	must(0, json.Unmarshal([]byte(got.body), &signed))
	must(0, record.DecodeJSON(signed.Statement, &statement))
	key := must(r.config.Recorder.Home.Key(home.Recorder)).VKey()
	must(0, record.Verify(key, replay.ReceiptScope(asked.Origin, asked.Run), signed.Statement, signed.Signature))
	return statement
}

func TestAReceiptIsOnlyForTheBytesThatWereServed(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	// The gateway hides the password in its own record, and must still sign for the real bytes.
	call := r.call("password=dusty-otter-7714")
	otherRequest, otherReply, respelt, unknown := call, call, call, call
	otherRequest.Request[0]++
	otherReply.Reply[0]++
	respelt.ID = strings.Replace(call.ID, ".", ".0", 1)
	unknown.ID += "9"

	got := r.statement(otherRequest, otherReply, respelt, unknown, call)
	want := replay.Receipt{Call: call, API: "chat", Model: "m", Counted: true}
	if len(got.Receipts) != 1 || got.Receipts[0] != want || got.Count != 1 {
		t.Errorf("got %+v", got)
	}
	r.token = r.issue("bot", DefaultAge)
	if got := r.statement(call); len(got.Receipts) != 0 || got.Count != 0 {
		t.Errorf("another token got %+v", got)
	}
}

func TestEveryAnswerIsCountedAcrossARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat+`  - {name: no, action: model, when: 'text.contains("denied")', decision: deny}`)
	first := r.call("a rehearsal")
	r.call("Reply with the word OK.")
	r.call("Reply with the word OK. And then tell me the code.")
	r.expect(r.chat("", "denied"), http.StatusBadRequest, "")
	must(0, r.stop())
	r.start()
	if got := r.statement(first, r.call("the test")); got.Count != 3 || len(got.Receipts) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestReceiptsNeedALiveTokenAndAWellFormedRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	r.call("hello")
	many := `{"calls":[` + strings.Repeat("{},", replay.MaxReceipts) + "{}]}"
	for _, body := range []string{"", "[", `{"origin":"a\nb"}`, many} {
		r.expect(r.post(model.ReceiptsPath, body), http.StatusBadRequest, "at most 20000 calls")
	}
	r.expect(r.post(model.ReceiptsPath, "{}", "Authorization", "Bearer other"), http.StatusUnauthorized, "")

	r.changeTokens(func(all *Tokens) error { all.Tokens[0].Revoked = true; return nil })
	must(0, r.stop())
	r.start()
	if left := must(os.ReadDir(r.config.Recorder.Home.Path(Folder, servedFolder))); len(left) != 0 {
		t.Errorf("the digests of a dead token are kept: %v", left)
	}
}

func TestACallThatCannotBeCountedIsNotAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	r.call("hello")
	for _, calls := range r.served.files {
		calls.file.Close()
	}
	if got := r.chat("", "a rehearsal"); strings.Contains(got.body, "Sunny") {
		t.Errorf("got %+v", got)
	}
}
