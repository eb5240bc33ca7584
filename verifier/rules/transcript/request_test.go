package transcript

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestRoute(t *testing.T) {
	for route, want := range map[string]API{
		"POST /openai/deployments/d/chat/completions": Chat, "POST /anthropic/v1/messages": Anthropic,
		"GET /v1/responses/resp_1": Responses, "POST /v1beta/models/g:streamGenerateContent": Gemini,
		"POST /v1/responses/input_tokens": Plain, " /v1/responses/input_tokens": Plain, " /v1/models": Plain,
		"POST /v1/files": "", "DELETE /v1/responses/resp_1": "",
	} {
		method, path, _ := strings.Cut(route, " ")
		if got, ok := Route(method, path); got != want || ok != (want != "") {
			t.Errorf("%s: got %q", route, got)
		}
	}
}

var conversations = map[API]string{
	Chat: `{"messages":[{"role":"developer","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"Hi"}]},
		{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"ls","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"c","content":"a.txt"}]}`,
	Responses: `{"instructions":"Be brief.","input":[{"role":"user","content":"Hi"},
		{"type":"function_call","call_id":"c","name":"ls","arguments":"{}"},
		{"type":"function_call_output","call_id":"c","output":"a.txt"}]}`,
	Anthropic: `{"system":[{"type":"text","text":"Be brief."}],"messages":[{"role":"user","content":"Hi"},
		{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"ls","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"a.txt"}]}]}]}`,
	Gemini: `{"system_instruction":{"parts":[{"text":"Be brief."}]},"contents":[{"parts":[{"text":"Hi"}]},
		{"role":"model","parts":[{"functionCall":{"id":"c","name":"ls"}}]},
		{"role":"user","parts":[{"functionResponse":{"id":"c","name":"ls","response":"a.txt"}}]}]}`,
}

func TestEachAPIsConversationReadsAlike(t *testing.T) {
	for api, body := range conversations {
		r, err := ReadRequest(api, []byte(body))
		if err != nil || len(r.Messages) != 4 {
			t.Fatalf("%s: got %+v, %v", api, r, err)
		}
		m := r.Messages
		call, result := m[2].Parts[0].Call, m[3].Parts[0]
		got := fmt.Sprintln(m[0].Role, m[0].Parts[0].Text, m[1].Role, m[1].Parts[0].Text,
			m[2].Role, call.ID, call.Name, result.Kind, result.CallID, result.Text, r.Hosted)
		if got != "system Be brief. user Hi assistant c ls result c a.txt []\n" {
			t.Errorf("%s: got %s", api, got)
		}
	}
}

func TestWhatARequestLetsTheProviderDo(t *testing.T) {
	for _, c := range []struct {
		api        API
		body, want string
	}{
		{Responses, `{"tools":[{"type":"function"},{"type":"shell"},{"type":"computer_use_preview"}]}`, ""},
		{Responses, `{"tools":[{"type":"mcp","server_url":"https://a.test/mcp"}]}`, "mcp true [https://a.test/mcp]"},
		{Responses, `{"tools":[{"type":"mcp","connector_id":"mail"}]}`, "mcp true []"},
		{Responses, `{"tools":[{"type":"web_search_preview_2025_03_11"}]}`, "web_search true []"},
		{Responses, `{"tools":[{"type":"web_search","external_web_access":false}]}`, "web_search false []"},
		{Responses, `{"tools":[{"type":"teleport","allowed_domains":["a.test"]}]}`, "teleport true []"},
		{Responses, `{"tools":[{"type":"shell","environment":{"type":"container_auto",
			"network_policy":{"type":"allowlist","allowed_domains":["a.test"]}}}]}`, "shell true [https://a.test]"},
		{Responses, `{"input":[{"type":"additional_tools","tools":[{"type":"file_search"}]}]}`, "file_search false []"},
		{Responses, `{"input":[{"type":"configuration_update","tools":{"add":[{"definition":{"type":"web_search"}}]}}]}`, "web_search true []"},
		{Responses, `{"input":[{"role":"user","content":[{"type":"input_file","file_url":"https://a.test/x"}]}]}`, "fetch_url true [https://a.test/x]"},
		{Responses, `{"prompt":{"id":"p"}}`, "stored_prompt true []"},
		{Anthropic, `{"tools":[{"name":"a"},{"type":"bash_20250124"},{"type":"web_fetch_20250910"}]}`, "web_fetch true []"},
		{Anthropic, `{"mcp_servers":[{"url":"https://a.test"}],"tools":[{"type":"mcp_toolset"}]}`, "mcp true [https://a.test]"},
		{Chat, `{"web_search_options":{}}`, "web_search true []"},
		{Chat, `{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}]}`, ""},
		{Chat, `{"messages":[{"content":[{"type":"image_url","image_url":{"url":"https://a.test"}}]}]}`, "fetch_url true [https://a.test]"},
		{Gemini, `{"tools":[{"functionDeclarations":[]},{"urlContext":{}}]}`, "url_context true []"},
		{Gemini, `{"tools":{"code_execution":{}}}`, "code_execution false []"},
	} {
		r, err := ReadOutline(c.api, []byte(c.body))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, h := range r.Hosted {
			got += fmt.Sprint(h.Name, " ", h.Web, " ", h.URLs)
		}
		if got != c.want {
			t.Errorf("%s: got %q", c.body, got)
		}
	}
	for _, body := range []string{`{"tools":[],"tools":[]}`, `{"Tools":[{"type":"mcp"}]}`, `tools`} {
		if _, err := ReadOutline(Responses, []byte(body)); err == nil {
			t.Errorf("%s was read", body)
		}
	}
}

func TestWhatARequestReadsFromTheAccount(t *testing.T) {
	r, err := ReadOutline(Responses, []byte(`{"previous_response_id":"a","conversation":{"id":"b"},
		"input":[{"type":"item_reference","id":"c"},{"id":"d"},{"type":"message","id":"own","content":[]}]}`))
	if err != nil || fmt.Sprint(r.Stored) != "[a b c d]" {
		t.Errorf("got %+v, %v", r, err)
	}
	if got := fmt.Sprint(StoredIDs(samples(t)["responses.json"])); got != "[resp_1 rs_1 msg_1 fc_1 fc_2]" {
		t.Errorf("got %s", got)
	}
}

const mcpExchange = `[{"id":1,"method":"tools/call","params":{"name":"pay","arguments":{"cents":5},"requestState":"s"}},
	{"id":1,"result":{"resultType":"input_required","inputRequests":{"q":{"method":"sampling/createMessage"}}}},
	{"id":2,"result":{"content":[{"type":"text","text":"no"},{"type":"image"}],"isError":true}},
	{"id":3,"result":{"tools":[{"name":"pay", "description":"P\u0061ys"}]}}]`

func TestReadMCP(t *testing.T) {
	for _, body := range []string{mcpExchange, sse(strings.ReplaceAll(mcpExchange, "\n", ""))} {
		m, err := ReadMCP([]byte(body))
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%s %v %s, %v %s, %q %v, %s", describe([]*Call{m[0].Call}), m[0].Retry, m[0].State,
			m[1].NeedsInput, m[1].Asks, m[2].Result.Text, m[2].Result.Failed, m[3].Tools)
		want := `pay {"cents":5} true s, true [{q sampling/createMessage {}}], "no\n[image]" true, ` +
			`[{pay {"description":"Pays","name":"pay"}}]`
		if got != want {
			t.Errorf("got %s", got)
		}
	}
	for _, body := range []string{`{"method":"a","result":{}}`, `{"method":"a","Method":"b"}`, `{"result":{"inputRequests":[]}}`} {
		if _, err := ReadMCP([]byte(body)); err == nil {
			t.Errorf("%s was read", body)
		}
	}
}

// FuzzReadRequest checks that the gate's quick reading misses nothing that the full one finds.
func FuzzReadRequest(f *testing.F) {
	for _, body := range conversations {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for api := range conversations {
			full, err := ReadRequest(api, body)
			if err != nil {
				continue
			}
			full.Messages = nil
			if outline, err := ReadOutline(api, body); !reflect.DeepEqual(full, outline) {
				t.Fatalf("%s: the outline is %+v, %v", api, outline, err)
			}
		}
	})
}

func FuzzReadMCP(f *testing.F) {
	f.Add([]byte(mcpExchange))
	f.Fuzz(func(t *testing.T, body []byte) {
		messages, _ := ReadMCP(body)
		for _, m := range messages {
			if (m.Method == "") != (m.Result != nil) {
				t.Fatalf("%+v is not one of a request and a response", m)
			}
		}
	})
}
