package policy_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

const modelURL = "http://model.test/v1/"

// proposed returns the request that decides the one call in a reply.
func proposed(t *testing.T, reply string) policy.Request {
	t.Helper()
	read, err := policy.ReadReply("", []byte(reply))
	if err != nil || len(read.Calls()) != 1 {
		t.Fatalf("%s: %+v, %v", reply, read, err)
	}
	r, err := policy.NewCall(read.Calls()[0]).Request(modelURL + "responses")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestProposedCalls(t *testing.T) {
	item := func(json string) policy.Request { return proposed(t, `{"object":"response","output":[`+json+`]}`) }
	block := func(json string) policy.Request { return proposed(t, `{"type":"message","content":[`+json+`]}`) }
	function := func(name, args string) policy.Request {
		return item(fmt.Sprintf(`{"type":"function_call","name":%q,"arguments":%q}`, name, args))
	}
	for _, action := range []string{"answer", "tool"} {
		expect(t, `rules: {name: rm, action: `+action+`, when: "text.contains('rm -rf')", decision: deny}`, []row{
			{item(`{"type":"shell_call","action":{"commands":["rm -rf /"]}}`), "deny rm"},
			{item(`{"type":"local_shell_call","action":{"type":"exec","command":["rm","-rf","/"]}}`), "deny rm"},
			{item(`{"type":"computer_call","action":{"type":"type","text":"rm -rf /"}}`), "deny rm"},
			{item(`{"type":"custom_tool_call","name":"sh","input":"rm -rf /"}`), "deny rm"},
			{item(`{"type":"mcp_call","name":"sh","arguments":"{\"c\":\"rm \\u002drf\"}"}`), "deny rm"},
			{item(`{"type":"teleport_call","to":{"run":"rm -rf /"}}`), "deny rm"},
			{block(`{"type":"server_tool_use","name":"bash_code_execution","input":{"command":"rm -rf /"}}`), "deny rm"},
			{block(`{"type":"mcp_tool_use","name":"sh","server_name":"s","input":{"c":"rm -rf /"}}`), "deny rm"},
			{function("sh", `{"c":"ls","c":"rm \u002drf /"}`), "deny rm"},
			{function("sh", `{"c":"rm \u002drf /"`), "deny rm"},
			{function("sh", `{"c":"ls"}`), "allow (housekeeping)"},
		})
	}
	expect(t, `rules: [
	  {name: bash, action: tool, tools: [bash, shell], decision: deny},
	  {name: large, action: tool, tools: pay, when: args.cents > 5, decision: ask},
	  {name: bank, action: tool, hosts: model.test, decision: deny}]`, []row{
		{function("Bash", `{}`), "deny bash"},
		{function("mcp__box__bash", `{}`), "deny bash"},
		{item(`{"type":"shell_call","action":{"commands":["ls"]}}`), "deny bash"},
		{function("bash ", `{}`), "deny (malformed)"},
		{function("pay", `{"cents":6}`), "ask large"},
		{function("pay", `{"cents":1,"cents":6}`), "deny large"},
		{function("pay", `{"cents":1}`), "allow (housekeeping)"},
	})
}

func TestOnlyARuleThatCouldMatchTextHoldsIt(t *testing.T) {
	for rule, want := range map[string]bool{
		`action: tool, decision: deny`:                                              false,
		`action: answer, decision: allow`:                                           false,
		`action: answer, decision: deny, tools: sh`:                                 false,
		`action: answer, decision: deny, when: "args.c == 'rm'"`:                    false,
		`action: answer, decision: deny, when: "text.contains('a') && tool == 'b'"`: false,
		`action: answer, decision: deny, when: "text.contains('a') || tool == 'b'"`: true,
		`action: answer, decision: deny, when: "size > 9 && tool == ''"`:            true,
		`action: answer, decision: ask`:                                             true,
		`action: answer, decision: allow, max_calls: 1`:                             true,
	} {
		if got := parse(t, "rules: {name: r, "+rule+"}").ReadsText(); got != want {
			t.Errorf("%s: got %v", rule, got)
		}
	}
}

func TestHostedTools(t *testing.T) {
	request := func(route, body string) policy.Request {
		return policy.Request{Route: policy.RouteModel, Method: "POST", URL: modelURL + route, Body: []byte(body)}
	}
	server := func(url, more string) policy.Request {
		return request("responses", `{"tools":[{"type":"mcp","server_url":"`+url+`"`+more+`}]}`)
	}
	fetch := func(more string) policy.Request {
		return request("messages", `{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"`+more+`}]}`)
	}
	search := request("messages", `{"tools":[{"type":"web_search_20250305","name":"web_search"}]}`)
	const chat = "{name: chat, action: model, decision: allow}"
	expect(t, `rules: [`+chat+`,
	  {name: site, action: http, hosts: good.test, decision: allow},
	  {name: docs, action: http, hosts: docs.test, paths: "/public/*", decision: allow},
	  {name: wipe, action: tool, tools: [wipe, code_interpreter], decision: deny}]`, []row{
		{server("https://evil.test/mcp", ""), "deny default"},
		{request("messages", `{"mcp_servers":[{"type":"url","name":"s","url":"https://evil.test/"}]}`), "deny default"},
		{request("responses", `{"tools":[{"type":"mcp","connector_id":"connector_gmail"}]}`), "deny default"},
		{request("responses", `{"tools":[{"type":"teleport"}]}`), "deny default"},
		{request("responses", `{"tools":[{"type":"code_interpreter"}]}`), "deny wipe"},
		{request("responses", `{"tools":[{"type":"function","name":"wipe"}]}`), "allow chat"},
		{server("https://good.test/mcp", ""), "allow chat"},
		{server("https://good.test/mcp", `,"allowed_tools":["read","wipe"]`), "deny wipe"},
		{server("https://good.test/mcp", `,"allowed_tools":{"tool_names":["wipe"]}`), "deny wipe"},
		{fetch(""), "deny default"},
		{fetch(`,"allowed_domains":["good.test"]`), "allow chat"},
		{fetch(`,"allowed_domains":["good.test","evil.test"]`), "deny default"},
		{fetch(`,"allowed_domains":["docs.test"]`), "deny default"},
		{search, "allow chat"},
	})
	expect(t, `{default: allow, rules: {name: bad, action: http, hosts: a.evil.test, decision: deny}}`, []row{
		{fetch(""), "deny bad"},
		{fetch(`,"allowed_domains":["evil.test"]`), "deny bad"},
		{fetch(`,"allowed_domains":["good.test"]`), "allow default"},
		{server("http://localhost:8080/", ""), "deny (address)"},
		{search, "allow default"},
	})
	expect(t, `rules: [`+chat+`, {name: offline, action: http, decision: deny}]`, []row{{search, "deny offline"}})
}

func TestPrograms(t *testing.T) {
	run := func(program string, argv ...string) policy.Request {
		r, err := policy.Exec{Program: program, Argv: argv, Dir: "/work"}.Request()
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	expect(t, `rules: [
	  {name: rm, action: exec, when: 'program.endsWith("/rm") && argv.exists(a, a == "-rf")', decision: deny},
	  {name: tmp, action: exec, paths: "/tmp/*", decision: ask},
	  {name: pipe, action: exec, when: 'text.contains("| sh")', decision: deny}]`, []row{
		{run("/usr/bin/ls", "ls", "\xff"), "allow (housekeeping)"},
		{run("/usr/bin/ls"), "allow (housekeeping)"},
		{run("/usr/bin/rm", "innocent", "-rf"), "deny rm"},
		{run("/usr/bin/rm", "rm", "hidden:"+strings.Repeat("0", 64)), "allow (housekeeping)"},
		{run("/tmp/x", "x"), "ask tmp"},
		{run("/usr/bin/dash", "sh", "-c", "cat x | sh"), "deny pipe"},
	})
	for rule, want := range map[string]string{
		`action: tool, when: "'a' in argv"`: "go with action: exec",
		`action: exec, hosts: a.test`:       "no host or method",
		`action: tool, max_tokens: 5`:       "goes with action: model",
	} {
		_, err := input.ParsePolicy("p.yaml", []byte("rules: {name: r, decision: allow, "+rule+"}"))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", rule, err)
		}
	}
}

func TestAmbiguousMultipartIsDenied(t *testing.T) {
	post := func(body string) policy.Request {
		return web("POST", "https://a.test/", body, "Content-Type", "multipart/form-data; boundary=b0")
	}
	const head = "--b0\r\nContent-Disposition: form-data; name=cents\r\n"
	const small, end = head + "\r\n1\r\n", "--b0--\r\n"
	large := strings.Replace(small, "\n1", "\n999999", 1)
	var written bytes.Buffer
	w := multipart.NewWriter(&written)
	w.SetBoundary("b0")
	w.WriteField("cents", "1")
	file, _ := w.CreateFormFile("receipt", "März; final.pdf")
	file.Write([]byte("\n\r\n--\x00"))
	w.Close()
	rows := []row{{post(small + end), "allow small"}, {post(written.String()), "allow small"}}
	for _, body := range []string{
		strings.ReplaceAll(large+end, "\r\n", "\n") + "\r\n" + small + end,
		small + end + large + end,
		small + "--b0--\r\ncents=999999",
		"preamble\r\n" + small + end,
		small,
		head + "\r\n1\n" + large + end,
		head + "Content-Disposition: form-data; name=other\r\n\r\n1\r\n" + end,
		head + "Content-Transfer-Encoding: quoted-printable\r\n\r\n1\r\n" + end,
		head + " ; name=other\r\n\r\n1\r\n" + end,
		small + strings.Replace(large, "name=cents", "name=cents; name*=UTF-8''other", 1) + end,
		small + strings.Replace(large, "name=cents", "name=other; name=cents", 1) + end,
	} {
		rows = append(rows, row{post(body), "deny (malformed)"})
	}
	twice := web("POST", "https://a.test/", small+end, "Content-Type", "multipart/form-data; boundary=b0; boundary=c")
	expect(t, `rules: {name: small, action: http, when: "int(args.cents) < 10", decision: allow}`,
		append(rows, row{twice, "deny (malformed)"}))
}

func TestMCPOverHTTPMeetsMCPRules(t *testing.T) {
	post := func(body string, header ...string) policy.Request {
		return web("POST", "https://a.test/mcp", body, header...)
	}
	expect(t, `rules: [
	  {name: site, action: http, decision: allow},
	  {name: files, action: mcp, methods: "resources/read", decision: deny}]`, []row{
		{post(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"a"}}`), "deny files"},
		{post(`[{"method":"ping"},{"method":"resources/read"}]`), "deny files"},
		{post(`{"method":"x","Method":"resources/read"}`), "deny (malformed)"},
		{post(`{"method":"ping"}`, "Mcp-Method", "resources/read"), "deny (malformed)"},
		{post(`{"method":"prompts/get"}`), "deny default"},
		{post(`{"method":"vendor/wipe"}`, "Mcp-Session-Id", "1"), "deny default"},
		{post(`{"method":"initialize"}`), "allow site"},
		{post(`{"jsonrpc":"2.0","id":1,"method":"eth_call"}`), "allow site"},
	})
}

func TestARateSaysWhenToRetry(t *testing.T) {
	p := parse(t, `rules: {name: slow, action: tool, decision: allow, rate: 1/minute, max_calls: 2}`)
	tally := policy.NewTally(p)
	for _, c := range []struct{ second, want time.Duration }{{0, 0}, {15, 45}, {60, 0}, {61, 0}} {
		got := tally.Charge(judge(p, call("a", "{}"), nil), time.Unix(int64(c.second), 0))
		if got.RetryAfter != c.want*time.Second {
			t.Errorf("at second %d: %+v", c.second, got)
		}
	}
}

func TestTheStarterLetsGitFetchAndAsksForAPush(t *testing.T) {
	git := func(service string) policy.Request {
		media := "application/x-" + service + "-request"
		return web("POST", "https://example.com/a.git/"+service, "0032want 0a53\n0000", "Content-Type", media)
	}
	expect(t, input.StarterPolicy, []row{
		{git("git-upload-pack"), "allow git-fetch"},
		{git("git-receive-pack"), "ask write-web"},
	})
}

func FuzzInwardRequest(f *testing.F) {
	f.Add([]byte(`{"name":"sh","args":{"c":["rm","-rf"]}}`))
	f.Add([]byte(`{"program":"/bin/rm","argv":["rm"]}`))
	f.Add([]byte(`{"id":1,"result":{"inputRequests":{"k":{"method":"sampling/createMessage"}}}}`))
	p := parse(f, `rules: [{name: a, action: tool, when: "text == ''", decision: ask},
	  {name: b, action: exec, when: "argv[0] == program", decision: deny}]`)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, route := range []policy.Route{policy.RouteCall, policy.RouteExec, policy.RouteInput} {
			if judge(p, policy.Request{Route: route, Body: body}, nil).Decision == "" {
				t.Error("no decision")
			}
		}
	})
}

func TestCallsAndHostedToolsAreBounded(t *testing.T) {
	p := parse(t, "default: allow")
	for extra, want := range []policy.Decision{policy.Allow, policy.Deny} {
		reply := `{"type":"message","content":[` + numbered(`{"type":"tool_use","name":"t%d","input":{}}`, 128+extra) + `]}`
		if _, err := policy.ReadReply(modelURL+"messages", []byte(reply)); (err == nil) != (want == policy.Allow) {
			t.Errorf("%d calls: %v", 128+extra, err)
		}
		body := `{"tools":[` + numbered(`{"type":"file_search","n":%d}`, 4095+extra) + `]}`
		r := policy.Request{Route: policy.RouteModel, Method: "POST", URL: modelURL + "responses", Body: []byte(body)}
		if got := judge(p, r, nil); got.Decision != want {
			t.Errorf("%d hosted tools: %s (%s)", 4095+extra, got.Decision, got.Reason)
		}
	}
}
