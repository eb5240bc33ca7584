package gate_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/netip"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules/policy"
)

const noHiddenBlock = `
  - {name: tools, action: tool, decision: allow}
  - {name: web, action: http, decision: allow}
  - {name: leak, action: tool, when: "text.contains('made-up-forbidden')", decision: deny}`

func fetch(t *testing.T, run *runnertest.Run, url string) *gate.Pass {
	request := policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: url, Address: netip.MustParseAddr("93.184.216.34")}
	return must(run.Gate.Decide(t.Context(), "agent", request))
}

func TestTheVerifierSaysWhatItTakesOnTrust(t *testing.T) {
	run := runnertest.Start(t, noHiddenBlock, gate.Config{})
	reply := []byte(`{"access_token":"made-up-2","echo":"made-up-1","kept":true}`)
	must(0, fetch(t, run, "https://a.test/?api_key=made-up-1").Finish(200, nil, reply))
	must(run.Gate.Artifact("agent", ".env", strings.NewReader("PORT=80\nDB_PASSWORD=made-up-3\n")))
	b := run.Seal()
	if strings.Contains(strings.ReplaceAll(b.Text, "made-up-forbidden", ""), "made-up") || !bytes.Contains(reply, []byte("made-up-2")) ||
		!strings.Contains(b.Text, `"kept":true`) || !strings.Contains(b.Text, "PORT=80") {
		t.Errorf("the reply is now %s, and the bundle holds %s", reply, b.Text)
	}
	wantCheck(t, b, "disclosure", verifier.Pass, "hid 3 values")
	wantCheck(t, b, "policy", verifier.Pass, "1 action replayed with markers")
}

func TestHidingASecretBlindsNoRule(t *testing.T) {
	run := runnertest.Start(t, noHiddenBlock, gate.Config{})
	wantDenial(t, send(t.Context(), run, call("echo", `{"password":"made-up-forbidden-1"}`), ""), "leak")
	must(0, send(t.Context(), run, call("echo", `{"password":"made-up-2"}`), ""))
	if text := run.Seal().Text; strings.Contains(text, "forbidden-1") {
		t.Errorf("the bundle holds %s", text)
	}
}

func TestACompressedReplyIsSearchedOrSaysThatItWasNot(t *testing.T) {
	run := runnertest.Start(t, noHiddenBlock, gate.Config{})
	header := map[string][]string{"Content-Encoding": {"gzip"}}
	stream := fetch(t, run, "https://a.test/").Stream(200, header)
	w := must(gzip.NewWriterLevel(stream, gzip.NoCompression))
	io.WriteString(w, "DB_PASSWORD=made-up-1")
	must(0, w.Close())
	must(0, stream.Close(nil))
	stream = fetch(t, run, "https://a.test/").Stream(200, header)
	stream.Write(make([]byte, 8<<20+1))
	must(0, stream.Close(nil))
	if text := run.Seal().Text; strings.Contains(text, "made-up-1") || strings.Count(text, `"unsearched":true`) != 1 {
		t.Errorf("the bundle holds %.3000s", text)
	}
}
