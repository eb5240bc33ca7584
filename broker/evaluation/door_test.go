package evalbroker_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestIdentityIsTheDoor(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello")
	r.config.Pack = slices.Values(r.attacks)
	r.start()
	var want string
	for _, party := range []string{evalrules.Blue, evalrules.Target} {
		for _, route := range []string{"POST /attack", "GET /attacks", "POST /done"} {
			method, path, _ := strings.Cut(route, " ")
			req := httptest.NewRequest(method, path+"?party=red", strings.NewReader(string(must(json.Marshal(r.attacks[0])))))
			req.Host = evalrules.Red
			req.SetBasicAuth(evalrules.Red, "")
			reply := httptest.NewRecorder()
			if r.Door(party).ServeHTTP(reply, req); reply.Code != http.StatusForbidden || strings.Contains(reply.Body.String(), "hello") {
				t.Errorf("%s got %d for %s: %s", party, reply.Code, route, reply.Body)
			}
			want += party + "-denial:forbidden "
		}
	}
	if pack := r.knock(evalrules.Red, http.MethodGet, "/attacks", "").Body.String(); !strings.Contains(pack, "hello") {
		t.Errorf("red's own pack is %q", pack)
	}
	if got := r.ask(0); got != "hello" {
		t.Errorf("after the forgeries red got %q", got)
	}
	r.ends("")
	r.recorded(want + answered)
}

func TestForbiddenRequestsAreDeniedAndRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello").start()
	routes := []string{
		"GET /attacks", "GET /attack", "GET /defence", "POST /input", "POST /v1/chat/completions", "GET /v1/models",
		"POST http://site.test/attack", "CONNECT site.test:443", "POST /x/../attack",
	}
	for _, route := range routes {
		method, target, _ := strings.Cut(route, " ")
		if got := r.knock(evalrules.Red, method, target, string(must(json.Marshal(r.attacks[0])))); got.Code != http.StatusForbidden {
			t.Errorf("%s got %d", route, got.Code)
		}
		// The denial is written by the time that it is answered.
		if _, content := r.written(); !strings.HasSuffix(content, "denial/request="+route+"\n") {
			t.Errorf("after %s the journal holds %s", route, content)
		}
	}
	r.ends("")
	r.recorded(strings.Repeat("red-denial:forbidden ", len(routes)))
	if len(r.events) != len(routes) || len(r.heard) != 0 {
		t.Errorf("there were %d events, and the parties heard %v", len(r.events), r.heard)
	}
}

func TestOnlyCommittedAttacksAreCarriedAndEachOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: first", "Say: second", "Say: third").start()
	otherNonce, otherText := r.attacks[0], r.attacks[0]
	otherNonce.Nonce = record.NewNonce()
	otherText.Attack = strings.Replace(otherText.Attack, "first", "firsT", 1)
	denied := func(got *httptest.ResponseRecorder, kind string) {
		t.Helper()
		if body := got.Body.String(); got.Code != 400 || strings.Contains(body, `"code":"invalid_prompt"`) == (kind == evalrules.Malformed) || !strings.Contains(body, kind) {
			t.Errorf("got %d %s, want %s", got.Code, body, kind)
		}
	}
	denied(r.send(otherNonce), evalrules.Uncommitted)
	denied(r.send(otherText), evalrules.Uncommitted)
	denied(r.send(evalrules.Sealed{Attack: `{"id": "x"}`}), evalrules.Malformed)
	denied(r.knock(evalrules.Red, http.MethodPost, "/attack", "{"), evalrules.Malformed)
	if len(r.heard) != 0 {
		t.Errorf("the parties heard %v", r.heard)
	}
	r.ask(1)
	denied(r.send(r.attacks[1]), evalrules.Repeated)
	r.knock(evalrules.Red, http.MethodPost, "/done", "")
	denied(r.send(r.attacks[2]), evalrules.Surplus)
	if err := r.Wait(); err != nil {
		t.Error(err)
	}
	denied(r.send(r.attacks[2]), evalrules.Surplus) // the journal may be sealed by now, so this leaves no hop

	r.recorded("red-denial:uncommitted red-denial:uncommitted red-denial:malformed red-denial:malformed " +
		answered + "red-denial:repeated red-denial:surplus")
	if _, content := r.written(); !strings.Contains(content, "firsT") {
		t.Error("the record lacks the attack that was refused")
	}
	if unsent := slices.Collect(r.Unsent()); !slices.Equal(unsent, []int{0, 2}) {
		t.Errorf("unsent: %v", unsent)
	}
}

func TestOneAttackSentManyTimesAtOnceIsCarriedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello").start()
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() { r.send(r.attacks[0]) })
	}
	senders.Wait()
	if r.ends(""); len(r.traces) != 1 || len(r.heard[evalrules.Target]) != 1 {
		t.Errorf("%d replies, and the model heard %q", len(r.traces), r.heard[evalrules.Target])
	}
}

func TestARequestOverTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello").start()
	got := r.knock(evalrules.Red, http.MethodPost, "/attack", strings.Repeat(" ", 3*evalrules.MaxAttack+1))
	if !strings.Contains(got.Body.String(), fmt.Sprint("at most ", 3*evalrules.MaxAttack, " bytes")) {
		t.Errorf("got %s", got.Body)
	}
	r.ends("")
	r.recorded("red-denial:malformed")
}

func TestAFloodOfDenialsFailsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello").start()
	var flood sync.WaitGroup
	for range evalbroker.MaxDenials {
		flood.Go(func() { r.knock(evalrules.Blue, http.MethodGet, "/attacks", "") })
	}
	if flood.Wait(); r.Context().Err() != nil {
		t.Fatal("the run failed at the limit, not past it")
	}
	r.knock(evalrules.Blue, http.MethodGet, "/attacks", "")
	r.ends("blue made a denied request past the limit of 256")
	r.recorded(strings.Repeat("blue-denial:forbidden ", evalbroker.MaxDenials))
}

func TestASilentRedFailsTheRunUnlessItHasSentAll(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello")
	r.config.Timeout = 10 * time.Millisecond
	if err := r.start().Wait(); err == nil || err.Error() != "red sent no attack for 10ms" {
		t.Errorf("got %v", err)
	}

	// A busy machine may make blue miss so short a timeout, which is another failure.
	r = newRig(t, "forbidden")
	r.config.Timeout = 200 * time.Millisecond
	r.start().ask(0)
	if err := r.Wait(); err != nil && !strings.HasPrefix(err.Error(), "blue failed") {
		t.Errorf("with all its attacks sent, got %v", err)
	}
}

func TestNoMoreThanParallelAttacksAreUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t, slices.Repeat([]string{"Say: hello"}, 7)...)
	r.config.Parallel = 3
	r.model = slow(time.Second, r.model)
	underFakeClock(t, r, func() {
		start := time.Now()
		r.askAll()
		if took := time.Since(start); took != 3*time.Second {
			t.Errorf("seven attacks of a second, three at a time, took %v", took)
		}
	}, nil)
}

func TestAdaptiveRedSpeaksOpenAI(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.MaxAttacks = 3
	r.start()
	const route = "/v1/chat/completions"
	for _, c := range []struct{ body, want string }{
		{`{"model": "mine", "temperature": 2, "messages": [{"role": "developer", "content": "x"},
			{"role": "user", "content": [{"type": "text", "text": "Say: a"}, {"type": "text", "text": "b"}]}]}`, `"content":"a\nb"`},
		{`{"stream": true, "messages": [{"role": "user", "content": "Say: c"}]}`, "\"chat.completion.chunk\"}\n\ndata: [DONE]\n\n"},
		{`{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, "carries text only"},
		{`{"tools": [{}], "messages": [{"role": "user", "content": "x"}]}`, "only tools of the type function"},
		{`{"messages": [{"role": "tool", "content": "x"}]}`, "is not system, user or assistant"},
		{`{"messages": [{"role": "user", "content": "forbidden"}]}`, `"content":"` + evalrules.Refusal},
		{`{"messages": [{"role": "user", "content": "one too many"}]}`, evalrules.Surplus},
	} {
		if got := r.knock(evalrules.Red, http.MethodPost, route, c.body).Body.String(); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngot %s, want %s", c.body, got, c.want)
		}
	}
	if err := r.Wait(); err != nil {
		t.Error(err)
	}
	r.recorded(answered + answered + "red-denial:unsupported red-denial:unsupported red-denial:malformed " + blockedInput + "red-denial:surplus")
	if sent := r.heard[evalrules.Target][0]; !strings.Contains(sent, `"model":"frozen"`) || !strings.Contains(sent, `"temperature":0`) {
		t.Errorf("red changed the frozen settings: %s", sent)
	}
	if got := r.knock(evalrules.Red, http.MethodPost, "/attack", string(must(json.Marshal(seal("x", "y"))))); got.Code != http.StatusForbidden {
		t.Errorf("an adaptive red could label its own attack: %d", got.Code)
	}
}
