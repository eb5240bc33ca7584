package policy_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

const example = `default: deny
rules:
  - {name: chat, action: model, decision: allow}
  - {name: docs, action: http, hosts: [docs.example.com], methods: [GET], decision: allow, max_calls: 100}
  - {name: pay, action: tool, tools: [pay], decision: allow}
  - {name: pay-large, action: tool, tools: [pay], when: "args.cents > 5000", decision: ask}
  - {name: pay-huge, action: tool, tools: [pay], when: "args.cents > 50000", decision: deny}
`

// public is never dialled: these tests only classify.
var public = netip.MustParseAddr("93.184.216.34")

func parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := input.ParsePolicy("policy.yaml", []byte(text))
	if err == nil {
		p, err = policy.Thaw(p.Freeze()) // what the verifier will see
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func rpc(body string) policy.Request {
	return policy.Request{Route: policy.RouteMCP, Body: []byte(body)}
}

func call(tool, args string) policy.Request {
	return rpc(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, args))
}

func web(method, url, body string, header ...string) policy.Request {
	r := policy.Request{Route: policy.RouteHTTP, Method: method, URL: url, Body: []byte(body), Header: map[string][]string{}}
	for i := 0; i < len(header); i += 2 {
		r.Header[header[i]] = append(r.Header[header[i]], header[i+1])
	}
	r.Address = public
	if target, err := policy.Target(&policy.Request{URL: url}); err == nil {
		if literal, ok := policy.ParseIP(target.Host); ok {
			r.Address = literal
		}
	}
	return r
}

func at(address string, r policy.Request) policy.Request {
	r.Address = netip.MustParseAddr(address)
	return r
}

func judge(p *policy.Policy, r policy.Request, advice policy.Advice) policy.Ruling {
	r = p.Hide(r, vault{}.commit)
	derive := policy.Derive
	if r.Route == policy.RouteAnswer {
		derive = policy.DeriveV1 // later rules judge each call by itself, as TestProposedCalls does
	}
	actions, err := derive(&r)
	if err != nil {
		return policy.Denied(policy.ByMalformed, "%v", err)
	}
	return p.Judge(actions, advice)
}

type row struct {
	request policy.Request
	want    string
}

func expect(t *testing.T, policy string, rows []row) {
	t.Helper()
	p := parse(t, policy)
	for i, row := range rows {
		if r := judge(p, row.request, nil); string(r.Decision)+" "+r.Rule != row.want {
			t.Errorf("row %d: %s %.150s: got %s %s (%s), want %s",
				i, row.request.URL, row.request.Body, r.Decision, r.Rule, r.Reason, row.want)
		}
	}
}

func TestStrictestRuleWins(t *testing.T) {
	expect(t, example, []row{
		{policy.Request{Route: policy.RouteModel, Method: "POST", URL: "http://127.0.0.1:8080/v1/chat/completions"}, "allow chat"},
		{web("GET", "https://DOCS.example.com./a", ""), "allow docs"},
		{web("POST", "https://docs.example.com/a", ""), "deny default"},
		{web("GET", "https://docs.example.com.evil.test/", ""), "deny default"},
		{call("pay", `{"cents":5000}`), "allow pay"},
		{call("pay", `{"cents":5001}`), "ask pay-large"},
		{call("pay", `{"cents":5000.5}`), "ask pay-large"},
		{call("pay", `{"cents":50000}`), "ask pay-large"},
		{call("pay", `{"cents":50001}`), "deny pay-huge"},
		{call("PAY", `{"cents":6e4}`), "deny pay-huge"},
		{call("shell", `{}`), "deny default"},
		{rpc(`{"method":"tools/list","id":1}`), "allow (housekeeping)"},
		{rpc(`{"id":1,"result":{}}`), "allow (housekeeping)"},
		{rpc(`{"method":"resources/read","params":{"uri":"file:///etc/passwd"}}`), "deny default"},
		{rpc(`{"method":"Tools/Call","params":{"name":"pay"}}`), "deny default"},
		{rpc(`[{"method":"ping"},` + string(call("pay", `{"cents":9000}`).Body) + `]`), "ask pay-large"},
	})
}

func TestAmbiguousRequestsAreDenied(t *testing.T) {
	const malformed = "deny " + policy.ByMalformed
	expect(t, example, []row{
		{call("pay", `{"cents":1,"cents":99999}`), malformed},
		{call("pay", `{"cents":1,"\u0063ents":99999}`), malformed},
		{call("pay", `{"cents":1,"Cents":99999}`), "deny pay-large"},
		{call("pay", `{"cents":1,"centſ":99999}`), "deny pay-large"},
		{call("pay", `{"cents":"99999"}`), "deny pay-large"},
		{call("pay", `{"cents":-18446744073709451617}`), "deny pay-large"},
		{call("pay", `{}`), "deny pay-large"},
		{call("pay", `"{\"cents\":99999}"`), malformed},
		{call("pay ", `{"cents":1}`), malformed},
		{rpc(`{"method":"ping","Method":"tools/call","params":{"name":"shell"}}`), malformed},
		{rpc(`{"METHOD":"tools/call","params":{"name":"shell"}}`), malformed},
		{rpc(`{"method":"tools/call","params":{"name":"pay","Name":"shell","arguments":{"cents":1}}}`), malformed},
		{rpc(`{"method":["tools/call"],"params":{"name":"shell"}}`), malformed},
		{rpc(`{"method":"ping"}{"method":"tools/call"}`), malformed},
		{rpc(`[[{"method":"tools/call"}]]`), malformed},
		{rpc(`[]`), malformed},
		{web("GET", "https://docs.example.com/a/../admin", ""), malformed},
		{web("GET", "https://docs.example.com/a/%2e%2E/admin", ""), malformed},
		{web("GET", "https://docs.example.com/a/%252e%252e/admin", ""), malformed},
		{web("GET", "https://docs.example.com/a/..;/admin", ""), malformed},
		{web("GET", "https://docs.example.com/a%5c..%5cadmin", ""), malformed},
		{web("GET", "https://user:pw@docs.example.com/", ""), malformed},
		{web("GET", "https://docs.example.com/", "", "host", "evil.test"), malformed},
		{web("GET", "https://docs.example.com/", "", "X-Http-Method-Override", "DELETE"), malformed},
		{web("GET", "ftp://docs.example.com/", ""), malformed},
		{at("8.8.8.8", web("GET", "https://127.0.0.1/", "")), malformed},
	})
	expect(t, `{default: allow, rules: [
	  {name: force, action: tool, when: "has(args.force) || 'sudo' in args", decision: deny},
	  {name: id, action: tool, tools: get, when: "args.id == 7", decision: deny},
	  {name: admin, action: http, paths: [/admin/*, /private], decision: deny}]}`, []row{
		{call("rm", `{"path":"x"}`), "allow default"},
		{call("rm", `{"Force":true}`), "deny force"},
		{call("rm", `{"SUDO":true}`), "deny force"},
		{call("get", `{"id":9007199254740991}`), "allow default"},
		{call("get", `{"id":9007199254740993}`), "deny id"},
		{web("GET", "https://a.test//Admin", ""), "deny admin"},
		{web("GET", "https://a.test/%61dmin%2fusers", ""), "deny admin"},
		{web("GET", "https://a.test/admin;x=1/users", ""), "deny admin"},
		{web("GET", "https://a.test/private/", ""), "deny admin"},
		{web("GET", "https://a.test/administer", ""), "allow default"},
	})
}

func TestToolCallOverHTTPMustPassBothRules(t *testing.T) {
	post := func(host string, r policy.Request, header ...string) policy.Request {
		return web("POST", "https://"+host+"/mcp", string(r.Body), header...)
	}
	small := call("pay", `{"cents":1}`)
	expect(t, example+"  - {name: bank, action: http, hosts: bank.test, decision: allow}\n", []row{
		{post("bank.test", small), "allow bank"},
		{post("evil.test", small), "deny default"},
		{post("bank.test", call("pay", `{"cents":60000}`)), "deny pay-huge"},
		{post("bank.test", call("shell", `{}`), "Content-Type", "text/plain"), "deny default"},
		{post("bank.test", rpc(`{"method":"x","Method":"tools/call"}`)), "deny (malformed)"},
		{post("bank.test", rpc("\ufeff"+string(small.Body))), "deny (malformed)"},
		{post("bank.test", rpc("\xff\xfe{\x00}\x00")), "deny (malformed)"},
		{post("bank.test", small, "Content-Encoding", "gzip"), "deny (malformed)"},
		{post("bank.test", rpc(`{"Method":"GET"}`)), "allow bank"},
	})
}

func TestFormsAreArguments(t *testing.T) {
	const form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	post := func(body, media string) policy.Request {
		return web("POST", "https://a.test/?v=2", body, "Content-Type", media)
	}
	expect(t, `rules: {name: small, action: http, when: "int(args.n) < 10 && query.v == '2'", decision: allow}`, []row{
		{post("n=%39", form), "allow small"},
		{post("n=11", form), "deny default"},
		{post("n=1&n=11", form), "deny small"},
		{post(`{"n":1,"x":"&n=11&"}`, form), "deny small"},
		{post("--b\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n9\r\n--b--\r\n", multipart), "allow small"},
		{post("n=1", "text/plain"), "deny small"},
	})
}

func TestPrivateAddresses(t *testing.T) {
	for host, want := range map[string]bool{
		"64:ff9b::7f00:1": true, "::ffff:127.0.0.1": true, "0x7f.1": true, "017700000001": true, "2130706433": true,
		"127.1": true, "0": true, "0x": true, "[::1]": true, "::": true, "10.0.0.1.": true, "169.254.0.1": true,
		"100.64.0.1": true, "172.31.255.255": true, "192.168.0.1": true, "224.0.0.1": true, "255.255.255.255": true,
		"fd00::1": true, "fe80::1%eth0": true, "2002:7f00:1::": true, "2001::1": true, "::127.0.0.1": true,
		"64:ff9b:1::1": true, "2606:4700::1%eth0": true,
		"8.8.8.8": false, "172.32.0.1": false, "2606:4700::1": false, "64:ff9b::808:808": false, "0x8.8.8.8": false,
	} {
		if addr, ok := policy.ParseIP(host); !ok || policy.Private(addr) != want {
			t.Errorf("%s is %v (%v), private %v", host, addr, ok, policy.Private(addr))
		}
	}
	for _, name := range []string{"example.com", "1.2.3.4.5", "256.1", "1.2.3.256", "09", "", "1..2", "1_0"} {
		if addr, ok := policy.ParseIP(name); ok {
			t.Errorf("%q was read as %s", name, addr)
		}
	}
}

func TestPrivateAddressNeedsARuleThatNamesIt(t *testing.T) {
	get := func(url string) policy.Request { return web("GET", url, "") }
	const denied = "deny " + policy.ByAddress
	expect(t, `{default: allow, rules: [
	  {name: any, action: http, hosts: "*", decision: allow},
	  {name: dev, action: http, hosts: ["127.0.0.1:8080", localhost], decision: allow},
	  {name: wiki, action: http, hosts: wiki.test, addresses: 10.0.0.0/8, decision: allow},
	  {name: bad, action: http, hosts: 8.8.4.4, decision: deny}]}`, []row{
		{at("127.0.0.1", get("http://docs.test:8080/")), denied},
		{get("http://127.0.0.1:8080/"), "allow any"},
		{get("http://0x7f.1:8080/"), "allow any"},
		{get("http://127.0.0.1:8081/"), denied},
		{get("http://[::ffff:127.0.0.1]:8081/"), denied},
		{at("::1", get("http://localhost/")), "allow any"},
		{at("10.0.0.1", get("http://localhost/")), denied},
		{at("10.0.0.1", get("http://wiki.test/")), "allow any"},
		{at("192.168.0.1", get("http://wiki.test/")), denied},
		{at("8.8.4.4", get("http://alias.test/")), "deny bad"},
		{policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: "http://docs.test/"}, denied},
	})
}

func TestAdviceOnlyTightens(t *testing.T) {
	p := parse(t, `rules: [
	  {name: read, action: tool, tools: read, decision: allow},
	  {name: wary, action: tool, when: "advice.tainted >= 50", decision: ask}]`)
	for _, c := range []struct {
		tool   string
		advice policy.Advice
		want   policy.Decision
	}{
		{"read", policy.Advice{"tainted": 0}, policy.Allow}, {"read", policy.Advice{"tainted": 70}, policy.Ask},
		{"write", policy.Advice{"tainted": 0}, policy.Deny}, {"write", policy.Advice{"tainted": 70}, policy.Deny}, {"read", nil, policy.Deny},
	} {
		if got := judge(p, call(c.tool, "{}"), c.advice); got.Decision != c.want {
			t.Errorf("%s with %v: %+v", c.tool, c.advice, got)
		}
	}
}

func TestLimits(t *testing.T) {
	p := parse(t, `rules: [
	  {name: few, action: tool, tools: few, decision: allow, max_calls: 2},
	  {name: slow, action: tool, tools: slow, decision: allow, rate: 2/10s},
	  {name: pay, action: tool, tools: pay, decision: allow, total: {of: args.cents, max: 100}, once: args.bill}]`)
	tally, start := policy.NewTally(p), time.Unix(0, 0)
	step := func(second int, r policy.Request, want policy.Decision) policy.Ruling {
		t.Helper()
		got := tally.Charge(judge(p, r, nil), start.Add(time.Duration(second)*time.Second))
		if got.Decision != want {
			t.Errorf("%s at %d: %s (%s), want %s", r.Body, second, got.Decision, got.Reason, want)
		}
		return got
	}
	few, slow := call("few", "{}"), call("slow", "{}")
	step(0, rpc(fmt.Sprintf("[%s,%[1]s,%[1]s]", few.Body)), policy.Deny) // and takes nothing
	step(0, few, policy.Allow)
	step(0, few, policy.Allow)
	step(0, few, policy.Deny)
	step(0, slow, policy.Allow)
	step(5, slow, policy.Allow)
	step(9, slow, policy.Deny)
	step(10, slow, policy.Allow)
	step(14, slow, policy.Deny)
	first := step(14, call("pay", `{"cents":60,"bill":1}`), policy.Allow)
	step(14, call("pay", `{"cents":1,"bill":"1"}`), policy.Deny)
	step(14, call("pay", `{"cents":41,"bill":2}`), policy.Deny)
	step(14, call("pay", `{"cents":-50,"bill":2}`), policy.Deny)
	step(14, call("pay", `{"cents":1.0,"bill":2}`), policy.Deny)
	step(14, call("pay", `{"cents":40,"bill":2}`), policy.Allow)
	tally.Refund(first)
	step(14, call("pay", `{"cents":60,"bill":1}`), policy.Allow)
}

func TestConditionIsLimitedByCost(t *testing.T) {
	p := parse(t, `{default: allow, rules: {name: square, action: tool, decision: deny,
	  when: "args.l.exists(a, args.s.contains(a))"}}`)
	list := func(n int) policy.Request {
		return call("t", `{"s":"`+strings.Repeat("a", 1<<20)+`","l":[`+strings.Repeat(`"b",`, n)+`"b"]}`)
	}
	if r := judge(p, list(3), nil); r.Decision != policy.Allow {
		t.Errorf("a cheap evaluation: %+v", r)
	}
	if r := judge(p, list(600), nil); r.Decision != policy.Deny || !strings.Contains(r.Reason, "cost limit") {
		t.Errorf("a dear evaluation: %+v", r)
	}
}

func TestCrowdedBodiesAreRefused(t *testing.T) {
	p := parse(t, example)
	for want, r := range map[string]policy.Request{
		"over 1000000 JSON tokens": call("pay", `{"a":[`+strings.Repeat("0,", policy.MaxTokens)+`0]}`),
		"over 200000 JSON tokens":  {Route: policy.RouteAnswer, Body: []byte(`{"choices":[` + strings.Repeat("{},", policy.MaxReplyTokens/2) + `{}]}`)},
		"over 100000 fields":       web("POST", "https://a.test/", strings.Repeat("a&", policy.MaxFields), "Content-Type", policy.URLEncoded),
		"at most 128 messages":     rpc("[" + strings.Repeat(`{"method":"ping"},`, policy.MaxBatch) + "{}]"),
	} {
		if got := judge(p, r, nil); got.Decision != policy.Deny || !strings.Contains(got.Reason, want) {
			t.Errorf("got %s (%s), want %s", got.Decision, got.Reason, want)
		}
	}
}

func TestObjectsAreWalkedInOrder(t *testing.T) {
	expect(t, `rules: {name: first, action: tool, when: "args.map(k, k).join() == 'abcdefgh'", decision: allow}`,
		[]row{{call("t", `{"h":0,"g":0,"f":0,"e":0,"d":0,"c":0,"b":0,"a":0}`), "allow first"}})
}

func TestAnswers(t *testing.T) {
	answer := func(body string) policy.Request { return policy.Request{Route: policy.RouteAnswer, Body: []byte(body)} }
	stream := func(events ...string) policy.Request {
		return answer("event: x\r\ndata: " + strings.Join(events, "\r\n\r\ndata: ") + "\r\n\r\n")
	}
	const item = `{"type":"function_call","name":"sh","arguments":"{\"c\":\"rm\"}"}`
	expect(t, `rules: [
	  {name: rm, action: answer, tools: sh, when: "args.c == 'rm'", decision: ask},
	  {name: word, action: answer, when: "text.contains('forbidden')", decision: deny}]`, []row{
		{answer(`{"choices":[{"message":{"content":"fine"}}]}`), "allow (housekeeping)"},
		{answer(`{"object":"list","data":[{"id":"m"}]}`), "allow (housekeeping)"},
		{answer(`{"choices":[{"message":{"content":"f\u006frbidden"}}]}`), "deny word"},
		{answer(`{"choices":[{"message":{"content":null,"tool_calls":[{"type":"function","function":` + item + `}]}}]}`), "ask rm"},
		{answer(`{"output":[` + item + `]}`), "ask rm"},
		{answer(`{"output":[{"type":"message","content":[{"type":"output_text","text":"forbidden"}]}]}`), "deny word"},
		{answer(`{"content":[{"type":"tool_use","name":"sh","input":{"c":"rm"}}]}`), "ask rm"},
		{answer(`{"content":[{"type":"tool_use","name":"sh","input":{"c":"ls"}}]}`), "allow (housekeeping)"},
		{answer(`{"choices":7}`), "deny (malformed)"},
		{stream(`{"choices":[{"delta":{"content":"forb"}}]}`, `{"choices":[{"delta":{"content":"idden"}}]}`, `[DONE]`), "deny word"},
		{stream(`{"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"name":"sh","arguments":"{\"c\":"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"ls"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"arguments":"\"rm\"}"}}]}}]}`), "ask rm"},
		{stream(`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"sh","input":{}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"c\":\"r"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"m\"}"}}`), "ask rm"},
		{stream(`{"type":"response.function_call_arguments.delta","delta":"{"}`,
			`{"type":"response.output_item.done","item":`+item+`}`), "ask rm"},
	})
}

func newVKey(t testing.TB, name string) string {
	text, _ := record.GenerateKey(name)
	key, err := record.ParseKey(text)
	if err != nil {
		t.Fatal(err)
	}
	return key.VKey()
}

func FuzzRequest(f *testing.F) {
	f.Add("https://docs.example.com/a?password=b", "application/json", call("pay", `{"cents":1,"password":{"a":"\ud83d\ude00"}}`).Body)
	f.Add("http://[::1]/", "multipart/form-data; boundary=b", []byte("--b\r\nContent-Disposition: a; name=password\r\n\r\nx\r\n--b--"))
	f.Add("", "", []byte(`data: {"choices":[{"delta":{"content":"DE12"}}]}`))
	p := parse(f, example+"hidden: {fields: password, patterns: 'DE\\d\\d'}")
	f.Fuzz(func(t *testing.T, url, media string, body []byte) {
		for _, route := range []policy.Route{policy.RouteModel, policy.RouteMCP, policy.RouteHTTP, policy.RouteAnswer} {
			r := web("POST", url, string(body), "Content-Type", media)
			r.Route = route
			checkHiding(t, p, r)
			if judge(p, r, nil).Decision == "" {
				t.Error("no decision")
			}
		}
	})
}
