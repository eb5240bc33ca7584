package search

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"sync"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier/rules/policy"
)

func TestTextIsFoundAsAPersonWouldReadIt(t *testing.T) {
	r := newRig(t)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, strings.Repeat("squeezed ", 9))
	w.Close()
	r.events(
		`{"note":"first\nline caf\u00e9","args":"{\"to\":\"bob\\nsmith\"}","amount":4711}`,
		packed.String(),
		"\x89PNG\x00 binaryword",
		`{"image":"data:image/png;base64,`+strings.Repeat("pixels+", 200)+`"}`,
		"event: message\ndata: {\"result\":\"tab\\tbed\"}\n\ndata: trailing\n\n",
		"data: is not a stream",
	)
	r.wantHops(`"first line café" "to: bob smith" 4711`, 3)
	r.wantHops("squeezed", 4)
	r.wantHops("binaryword")
	r.wantHops("pixels")
	r.wantHops("bed trailing", 7)
	r.wantHops("data stream", 8)
}

func TestALoggedConversationIsIndexedOnce(t *testing.T) {
	r := newRig(t)
	small := fmt.Sprintf(`["short","%*s"]`, longString, "long")
	large := small + strings.Repeat(" ", largeEvent)
	r.events(large, large, small)
	r.wantHops("long", 5, 3)
	r.wantHops("short", 5, 4, 3)
}

func TestAnAgentsToolsHostsDecisionsAndTurnsAreFound(t *testing.T) {
	const model = "https://model.example/v1"
	run := runnertest.Start(t, "- {name: chat, action: model, decision: allow}\n"+
		"- {name: reads, action: tool, tools: [read_file, never_used], decision: allow}\n",
		gate.Config{Upstreams: []string{model}})
	r := rig{t, run.Recorder}
	chat := func(messages string, pieces ...string) {
		pass := must(run.Gate.Decide(t.Context(), "agent", policy.Request{
			Route: policy.RouteModel, Method: "POST", URL: model + "/chat/completions",
			Body: fmt.Appendf(nil, `{"model":"m","stream":true,"messages":[%s]}`, messages),
		}))
		var stream []byte
		for _, piece := range pieces {
			stream = fmt.Appendf(stream, `data: {"choices":[{"index":0,"delta":{"content":%q}}]}`+"\n\n", piece)
		}
		must(0, pass.Finish(200, nil, append(stream, "data: [DONE]\n\n"...)))
	}
	const question = `{"role":"user","content":"where is my parcel"}`
	chat(question, "in Rotter", "dam")
	r.wantKinds("rotterdam", "(result:delivered)")
	chat(question+`,{"role":"user","content":"thanks"}`, "welcome")
	r.wantKinds("parcel", "(request:allow)")
	r.wantKinds("thanks", "(request:allow)")

	for _, tool := range []string{"read_file", "send_email", "send_email"} {
		call := must(policy.ToolCall(tool, map[string]string{"to": "eve@evil.example"}))
		if pass, err := run.Gate.Decide(t.Context(), "agent", call); err == nil {
			must(0, pass.Finish(200, nil, nil))
		}
	}
	run.Seal()
	r.wantKinds("model.example allow", "(request:allow)(request:allow)")
	r.wantKinds("send_email deny", "(request:deny)(request:deny)")
	r.wantKinds("evil.example allow", "(request:allow)")
	r.wantKinds("never_used", "")
}

func TestAnApproversDenialIsFoundByItsTool(t *testing.T) {
	run := runnertest.Start(t, "- {name: money, action: tool, decision: ask}\n", gate.Config{})
	r := rig{t, run.Recorder}
	var agent sync.WaitGroup
	agent.Go(func() { run.Gate.Decide(t.Context(), "agent", must(policy.ToolCall("pay", struct{}{}))) })
	run.Waiting("pay")
	r.wantKinds("pay", "(request:ask)")
	run.Answer("pay", false)
	agent.Wait()
	r.wantKinds("pay deny", "(settle:deny)")
}
