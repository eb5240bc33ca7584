package model

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// A picky server refuses each request that has one of some fields.
type picky struct {
	fields    []string
	complaint string // in which FIELD and BODY are replaced
	calls     int
}

func (p *picky) RoundTrip(r *http.Request) (*http.Response, error) {
	p.calls++
	body, _ := io.ReadAll(r.Body)
	reply := hello
	for _, field := range p.fields {
		if strings.Contains(string(body), `"`+field+`"`) {
			reply = "400 " + strings.NewReplacer("FIELD", field, "BODY", string(body)).Replace(p.complaint)
		}
	}
	return (&script{replies: []string{reply}}).RoundTrip(r)
}

func sent(c *Client) string { return strings.Join(slices.Sorted(maps.Keys(c.Sent())), " ") }

func TestCheckGivesUpOnlyWhatTheServerRefuses(t *testing.T) {
	for _, complaint := range []string{
		`{"error":{"message":"Unsupported value","param":"FIELD"}}`, `{"error":{"message":"FIELD is not supported"}}`,
		`{"detail":[{"input":BODY}]}`, "bad request",
	} {
		for fields, want := range map[string]string{
			"":                                 "cache_prompt max_tokens seed temperature",
			"temperature":                      "cache_prompt max_tokens seed",
			"seed cache_prompt":                "max_tokens temperature",
			"max_tokens temperature":           "cache_prompt max_completion_tokens seed",
			"max_tokens max_completion_tokens": "cache_prompt seed temperature",
		} {
			server := &picky{fields: strings.Fields(fields), complaint: complaint}
			client := clientOf("http://model.test/v1", frozen, server)
			if err := client.Check(t.Context()); err != nil || sent(client) != want || fields == "" && server.calls != 1 {
				t.Errorf("%s, %s: got %q, %v after %d calls", fields, complaint, sent(client), err, server.calls)
			}
			if _, err := ask(t.Context(), client); err != nil {
				t.Errorf("%s, %s: %v", fields, complaint, err)
			}
		}
	}
}

func TestSettingsAreFixedAfterTheCheck(t *testing.T) {
	client := (&script{replies: []string{hello, `400 {"error":{"param":"seed"}}`, hello}}).client()
	client.Check(t.Context())
	if _, err := ask(t.Context(), client); err == nil || client.Sent()["seed"] == nil {
		t.Errorf("got %v, with %s", err, sent(client))
	}
}

func TestARefusedParamOrKeyFailsTheCheck(t *testing.T) {
	settings := frozen
	settings.Params = map[string]jsontext.Value{"temperature": jsontext.Value("0")}
	server := &picky{fields: []string{"temperature"}, complaint: "no FIELD"}
	if err := clientOf("http://model.test/v1", settings, server).Check(t.Context()); err == nil {
		t.Error("a param was given up")
	}
	err := clientOf("http://model.test/anthropic", frozen, &script{replies: []string{"401"}}).Check(t.Context())
	if !strings.Contains(fmt.Sprint(err), "check the key in ANTHROPIC_API_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestParams(t *testing.T) {
	settings := frozen
	settings.Params, _ = ParseParams([]string{`generationConfig={"seed": null, "topK": 3}`, `a.b="c"`})
	s := &script{replies: []string{hello}}
	ask(t.Context(), clientOf("gemini=http://model.test", settings, s))
	if want := `"generationConfig":{"temperature":0.5,"maxOutputTokens":9,"topK":3},"a":{"b":"c"}}`; !strings.HasSuffix(s.heard[0], want) {
		t.Errorf("got %s", s.heard)
	}
	for flags, cause := range map[string]string{
		"top_p": "NAME=JSON", "effort=low": "needs quotes", "stream=true": "sets itself", "a=1 a=2": "twice",
		`a={"b":1,"b":2}`: "not JSON", strings.Repeat("a=1 ", 65): "over 64",
	} {
		if _, err := ParseParams(strings.Fields(flags)); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%.20s: got %v", flags, err)
		}
	}
}

func TestAPromptWithToolsIsTranslated(t *testing.T) {
	prompt := Prompt{
		Messages: jsontext.Value(`[{"role":"system","content":"S"},{"role":"user","content":"U"},
			{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"c","content":"R"}]`),
		Tools:      jsontext.Value(`[{"type":"function","function":{"name":"f","description":"D","parameters":{}}}]`),
		ToolChoice: jsontext.Value(`"required"`),
	}
	for spec, parts := range map[string][]string{
		"http://m.test/v1": {`"tool_call_id":"c"`, `"tools":` + string(prompt.Tools) + `,"tool_choice":"required"`},
		"http://m.test/v1/responses": {
			"http://m.test/v1/responses Bearer", `"instructions":"S"`, `"max_output_tokens":9,"store":false`,
			`{"arguments":"{}","call_id":"c","name":"f","type":"function_call"}`, `"name":"f","parameters":{}`,
			`{"call_id":"c","output":"R","type":"function_call_output"}`,
		},
		"http://m.test/v1/messages": {
			"http://m.test/v1/messages ", `"system":"S"`, `{"id":"c","input":{},"name":"f","type":"tool_use"}`,
			`[{"content":"R","tool_use_id":"c","type":"tool_result"}],"role":"user"`, `"input_schema":{}`, `{"type":"any"}`,
		},
		"http://m.test/v1beta": {
			"http://m.test/v1beta/models/small:generateContent ", `"systemInstruction":{"parts":[{"text":"S"}]}`,
			`{"functionResponse":{"name":"f","response":{"output":"R"}}}`, `"functionDeclarations"`, `{"mode":"ANY"}`,
		},
	} {
		s := &script{replies: []string{hello}}
		if _, err := clientOf(spec, frozen, s).Call(t.Context(), prompt); err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			if !strings.Contains(s.heard[0], part) {
				t.Errorf("%s lacks %s", s.heard[0], part)
			}
		}
	}
	prompt.Tools = jsontext.Value(`[{"type":"custom"}]`)
	_, err := clientOf("http://m.test/anthropic", frozen, nil).Call(t.Context(), prompt)
	if fault, ok := err.(*Error); !ok || !fault.Rejected || !strings.Contains(fault.Detail, `"custom"`) {
		t.Errorf("got %#v", err)
	}
}
