package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/runner/runnertest"
)

const rules = `- {name: echo, action: tool, tools: [echo], decision: allow}
- {name: pay, action: tool, tools: [pay], decision: ask}
- {name: forms, action: mcp, methods: [elicitation/create], decision: allow}
`

// An end is the test's hold on the client or on the server.
type end struct {
	t   *testing.T
	in  *bufio.Reader
	out io.WriteCloser
}

func (e end) say(line string) { fmt.Fprintln(e.out, line) }

// hears checks that the next line holds each of the parts.
func (e end) hears(parts ...string) {
	e.t.Helper()
	line, err := e.in.ReadString('\n')
	for _, part := range parts {
		if !strings.Contains(line, part) {
			e.t.Fatalf("heard %.300q (%v), which lacks %.300q", line, err, part)
		}
	}
}

type pipeServer struct{ in, out *os.File }

func (p pipeServer) Read(b []byte) (int, error)  { return p.out.Read(b) }
func (p pipeServer) Write(b []byte) (int, error) { return p.in.Write(b) }
func (p pipeServer) CloseWrite() error           { return p.in.Close() }
func (p pipeServer) Stop()                       { p.in.Close(); p.out.Close() }

type rig struct {
	*runnertest.Run
	client, server end
	stray          strings.Builder
	done           chan struct{}
	err            error
}

// newRig starts a relay to a server that the test plays, or to the one at url.
func newRig(t *testing.T, remote *Remote) *rig {
	t.Parallel()
	newEnd := func() (e end, from, to *os.File) {
		in, to, _ := os.Pipe()
		from, out, _ := os.Pipe()
		t.Cleanup(func() { in.Close(); to.Close(); from.Close(); out.Close() })
		return end{t, bufio.NewReader(in), out}, from, to
	}
	r := &rig{done: make(chan struct{})}
	config, server := Config{Stray: &r.stray, progressInterval: 50 * time.Millisecond}, pipeServer{}
	r.client, config.In, config.Out = newEnd()
	r.server, server.out, server.in = newEnd()
	config.Server = server
	var upstreams []string
	if remote != nil {
		config.Server, config.URL, upstreams = remote, remote.url, []string{remote.url}
	}
	r.Run = runnertest.Start(t, rules, gate.Config{Upstreams: upstreams})
	config.Gate = r.Gate
	ctx, cancel := context.WithCancel(context.Background())
	go func() { defer close(r.done); r.err = Relay(ctx, config) }()
	r.BeforeSeal(func() { cancel(); <-r.done })
	return r
}

func callOf(id any, tool, note string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":{"note":%q}}}`,
		id, tool, note)
}

func resultOf(id any, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":{"text":%q}}`, id, text)
}

func TestAChattyServerAndALongLine(t *testing.T) {
	r := newRig(t, nil)
	r.server.say("starting")
	r.server.say(`{"level":"info","id":7}`)
	r.client.say("\uFEFF" + callOf(1, "echo", "hi") + "\r")
	r.server.hears(callOf(1, "echo", "hi") + "\n")
	long := resultOf(1, strings.Repeat("x", 100_000))
	go r.server.say(long)
	r.client.hears(long + "\n")
	if !strings.Contains(r.Seal().Text, long) || r.stray.String() != "starting\n{\"level\":\"info\",\"id\":7}\n" {
		t.Errorf("the result is not recorded whole, or the stray lines are %q", r.stray.String())
	}
}

func TestWhatIsDeniedOrMalformedNeverArrives(t *testing.T) {
	r := newRig(t, nil)
	for line, answer := range map[string]string{
		callOf(1, "erase", ""): `"id":1,"error":{"code":403`,
		`{"jsonrpc":"2.0","id":2,"method":"resources/read","params":{"uri":"file:///a"}}`:        `"id":2,"error":{"code":403`,
		`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"erase","name":"echo"}}`: `"id":3,"error":{"code":403`,
		`{"jsonrpc":"2.0","id":4,"method":"ping","Method":"tools/call"}`:                         `"id":4,"error":{"code":403`,
		"not json": `"id":null,"error":{"code":-32700`, "[]": "-32700", callOf(5, "echo", "") + callOf(6, "erase", ""): "-32700",
	} {
		r.client.say(line)
		r.client.hears(answer)
	}
	r.client.say(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"erase"}}`) // with no id
	r.client.say(`{"jsonrpc":"2.0","id":9,"method":"ping","params":` + "\r" + callOf(8, "erase", "") + "\r}")
	r.server.hears(`"method":"ping","params":{"jsonrpc"`)
}

func TestEachWaitingCallGetsItsOwnAnswer(t *testing.T) {
	r := newRig(t, nil)
	for id, note := range []string{"first", "second", "third"} {
		r.client.say(callOf(id, "pay", note))
	}
	r.client.say(callOf(3, "echo", "does not wait"))
	r.server.hears("does not wait")
	r.server.say(resultOf(0, "forged for a call that still waits"))
	r.client.say(callOf("1.0", "echo", "an id in use"))
	r.client.hears("-32600")

	r.Answer("third", true)
	r.server.hears(callOf(2, "pay", "third"))
	r.Answer("first", false)
	r.client.hears(`"id":0,"error"`)
	r.Answer("second", true)
	r.server.hears(callOf(1, "pay", "second"))
	for _, id := range []int{1, 3, 2} {
		r.server.say(resultOf(id, "done"))
		r.client.hears(resultOf(id, "done"))
	}
}

func TestCallsKeepTheirOrder(t *testing.T) {
	r := newRig(t, nil)
	for id := range 20 {
		r.client.say(callOf(id, "echo", ""))
	}
	for id := range 20 {
		r.server.hears(callOf(id, "echo", ""))
	}
}

func TestTheMembersOfABatchAreDecidedSingly(t *testing.T) {
	r := newRig(t, nil)
	const note = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	r.client.say("[" + callOf(1, "erase", "") + "," + note + "," + callOf(2, "echo", "") + "]")
	r.server.hears(note + "\n")
	r.server.hears(callOf(2, "echo", "") + "\n")
	r.server.say(resultOf(2, "done"))
	r.client.hears("[{", `"id":1,"error"`, resultOf(2, "done"), "}]\n")
}

func TestTheServersOwnRequestsAreDecided(t *testing.T) {
	r := newRig(t, nil)
	r.client.say(callOf(1, "echo", ""))
	r.server.hears("tools/call")
	r.server.say(`{"jsonrpc":"2.0","id":1,"method":"sampling/createMessage","params":{}}`)
	r.server.hears(`"id":1,"error":{"code":403`)
	r.server.say(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1}}`)
	r.client.hears("notifications/progress")
	// Its id is also that of the client's call.
	r.server.say(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{}}`)
	r.client.hears("elicitation/create")
	r.client.say(resultOf(1, "the form"))
	r.server.hears("the form")
	r.server.say(resultOf(1, "the result"))
	r.client.hears("the result")
	if text := r.Seal().Text; !strings.Contains(text, "notifications/progress") || !strings.Contains(text, "the form") {
		t.Error("not all is recorded")
	}
}

func TestCancellingWithdrawsAWaitingCall(t *testing.T) {
	r := newRig(t, nil)
	r.client.say(callOf(`"a"`, "pay", "too late"))
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"\u0061"}}`)
	r.client.hears(`"id":"a","error"`)
	r.server.hears("notifications/cancelled")
}

func TestAClientThatClosesStillGetsItsAnswers(t *testing.T) {
	r := newRig(t, nil)
	r.client.say(callOf(1, "pay", "nobody answers"))
	r.client.say(callOf(2, "echo", ""))
	r.client.out.Close()
	r.client.hears(`"id":1,"error"`)
	r.server.hears(callOf(2, "echo", ""))
	r.server.say(resultOf(2, "done"))
	r.client.hears("done")
	if rest, _ := io.ReadAll(r.server.in); len(rest) > 0 {
		t.Errorf("the server also got %s", rest)
	}
}

func TestAServerThatEndsLeavesNoCallUnanswered(t *testing.T) {
	r := newRig(t, nil)
	r.client.say(callOf(1, "echo", ""))
	r.server.hears("echo")
	r.server.out.Close()
	r.client.hears(`"id":1,"error"`, "ended before a response")
}

func TestALineOverTheLimit(t *testing.T) {
	r := newRig(t, nil)
	long := strings.Repeat("x", MaxMessage+1)
	r.client.say(long)
	r.client.hears("limit of 15 MiB")
	r.client.say(callOf(1, "echo", "goes on"))
	r.server.hears("goes on")
	r.server.say(long)
	if <-r.done; r.err == nil || !strings.Contains(r.err.Error(), "limit of 15 MiB") {
		t.Errorf("got %v", r.err)
	}
}

func TestProgressKeepsAWaitingCallAlive(t *testing.T) {
	r := newRig(t, nil)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","_meta":{"progressToken":"t"}}}`
	r.client.say(call)
	r.client.hears(`"progressToken":"t","progress":0.000001,`, "waiting for approval")
	r.client.hears(`"progress":0.000002,`)
	r.Answer("pay", true)
	r.server.hears(call)
	r.server.say(resultOf(1, "done"))
	for line := ""; !strings.Contains(line, "done"); {
		line, _ = r.client.in.ReadString('\n')
	}
	r.client.say(callOf(2, "erase", ""))
	r.client.hears(`"id":2,"error"`) // and no more progress
}

func TestAClientThatDoesNotReadCannotBlockTheEnd(t *testing.T) {
	r := newRig(t, nil)
	r.client.say(callOf(1, "echo", ""))
	r.server.hears("echo")
	r.server.say(resultOf(1, strings.Repeat("more than a pipe holds ", 10_000)))
	r.client.out.Close()
	<-r.done
	if kinds := r.Seal().Kinds; r.err != nil || kinds["result"] != 1 {
		t.Errorf("%v, with the hops %v", r.err, kinds)
	}
}

func TestASubscriptionIsNotWaitedFor(t *testing.T) {
	s := newSide("agent", io.Discard, nil)
	s.add(&call{request: rpc.Message{ID: []byte("1"), Method: methodListen}})
	select {
	case <-s.settled():
	default:
		t.Error("the relay would wait for a response that never comes")
	}
}

func TestWhatAResultAsksOfTheClientIsDecided(t *testing.T) {
	r := newRig(t, nil)
	for method, want := range map[string]string{"sampling/createMessage": `"error":{"code":403`, "elicitation/create": "inputRequests"} {
		r.client.say(callOf(1, "echo", method))
		r.server.hears("tools/call")
		r.server.say(`{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required",` +
			`"inputRequests":{"a":{"method":"` + method + `","params":{}}}}}`)
		r.client.hears(`"id":1`, want)
	}
}
