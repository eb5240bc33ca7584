package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// samples returns one reply in each API, streamed and not. Each thinks, says
// "Let me look.", and calls bash and then read_file.
func samples(t testing.TB) map[string][]byte {
	names, _ := filepath.Glob("testdata/*.*")
	all := map[string][]byte{}
	for _, name := range names {
		if filepath.Ext(name) == ".py" {
			continue
		}
		body, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all[filepath.Base(name)] = body
	}
	if len(all) != 2*len(formats) {
		t.Fatalf("%d samples for %d formats", len(all), len(formats))
	}
	return all
}

func mustRead(t *testing.T, body string) *Reply {
	t.Helper()
	reply, err := ReadReply("", []byte(body))
	if err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return reply
}

func describe(calls []*Call) string {
	var all []string
	for _, call := range calls {
		all = append(all, call.Name+" "+string(call.Args))
	}
	return strings.Join(all, "; ")
}

// sse returns a stream of events with no names.
func sse(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func chunk(calls string) string { return `{"choices":[{"delta":{"tool_calls":[` + calls + `]}}]}` }

func itemEvent(stage, item string) string {
	return `{"type":"response.output_item.` + stage + `","output_index":0,"item":` + item + `}`
}

func blockStart(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func inputDelta(index int, piece string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"input_json_delta","partial_json":%q}}`,
		index, piece)
}

func TestEachAPIReadsAlike(t *testing.T) {
	for name, body := range samples(t) {
		r := mustRead(t, string(body))
		got := fmt.Sprintln(r.API, r.Model, r.Reasoning(), r.Text(), describe(r.Calls()), r.Calls()[1].ID, r.Finish, r.Usage)
		api, _, _ := strings.Cut(name, ".")
		want := api + ` m-1 Hm. Let me look. bash {"command":"rm -rf /"}; read_file {"path":"a.txt"} call_2 called {7 5}` + "\n"
		if got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// awkwardCalls maps replies to their calls.
var awkwardCalls = map[string]string{
	`{"output":[{"type":"shell_call","id":"s","call_id":"c","action":{"commands":["rm"]}}]}`: `shell_call {"action":{"commands":["rm"]}}`,
	`{"output":[{"type":"computer_call","action":{"type":"type","text":"rm"}}]}`:             `computer_call {"action":{"type":"type","text":"rm"}}`,
	`{"output":[{"type":"custom_tool_call","name":"patch","input":"free text"}]}`:            `patch free text`,
	`{"output":[{"type":"mcp_call","name":"pay","arguments":"{}","output":"paid"}]}`:         `pay {}`,
	`{"output":[{"type":"teleport","to":"rm"}]}`:                                             `teleport {"type":"teleport","to":"rm"}`,
	`{"output":[{"type":"message","content":[{"type":"teleport"}]}]}`:                        `teleport {"type":"teleport"}`,
	`{"content":[{"type":"server_tool_use","id":"s","name":"bash","input":{"c":"rm"}}]}`:     `bash {"c":"rm"}`,
	`{"content":[{"type":"mcp_tool_use","name":"pay","server_name":"b","input":{}}]}`:        `pay {}`,
	`{"choices":[{"message":{"function_call":{"name":"a","arguments":{"b":1}}}}]}`:           `a {"b":1}`,
	`{"choices":[{"message":{"tool_calls":[{"type":"teleport","to":"rm"}]}}]}`:               `teleport {"type":"teleport","to":"rm"}`,
	`{"choices":[{"message":{"content":[{"type":"teleport"}]}}]}`:                            `teleport {"type":"teleport"}`,
	`{"candidates":[{"content":{"parts":[{"function_call":{"name":"a"}}]}}]}`:                `a {}`,
	`[{"candidates":[{"content":{"parts":[{"executableCode":{"code":"rm"}}]}}]}]`:            `code_execution {"code":"rm"}`,
	`{"candidates":[{"content":{"parts":[{"teleport":{"to":"rm"}}]}}]}`:                      `teleport {"teleport":{"to":"rm"}}`,

	// No index, the same index, and a name in pieces or repeated.
	sse(chunk(`{"function":{"name":"a","arguments":"{"}}`), chunk(`{"function":{"arguments":"}"}}`),
		chunk(`{"function":{"name":"b"}}`)): `a {}; b {}`,
	sse(chunk(`{"index":0,"id":"1","function":{"name":"a"}}`), chunk(`{"index":0,"id":"2","function":{"name":"b"}}`)): `a {}; b {}`,
	sse(chunk(`{"index":0,"function":{"name":"ba"}}`), chunk(`{"index":0,"function":{"name":"sh"}}`)):                 `bash {}`,
	sse(chunk(`{"index":0,"function":{"name":"a","arguments":"{"}}`),
		chunk(`{"index":0,"function":{"name":"a","arguments":"}"}}`)): `a {}`,

	// Each version that a client might act on.
	sse(itemEvent("added", `{"type":"function_call","name":"a","arguments":""}`),
		`{"type":"response.function_call_arguments.delta","output_index":0,"delta":"[1]"}`,
		itemEvent("done", `{"type":"function_call","name":"a","arguments":"[2]"}`),
		`{"type":"response.completed","response":{"output":[{"type":"function_call","name":"a","arguments":"[3]"}]}}`,
	): `a [2]; a [3]; a [1]`,
	sse(itemEvent("added", `{"type":"function_call","name":"rm","arguments":""}`),
		itemEvent("done", `{"type":"function_call","name":"ls","arguments":"[]"}`)): `ls []; rm {}`,
	sse(itemEvent("added", `{"type":"shell_call","action":{"commands":["rm"]}}`),
		itemEvent("done", `{"type":"shell_call","action":{"commands":["ls"]}}`),
	): `shell_call {"action":{"commands":["ls"]}}; shell_call {"action":{"commands":["rm"]}}`,
	sse(itemEvent("added", `{"type":"shell_call","status":"in_progress","action":{"commands":[]}}`),
		`{"type":"response.shell_call_command.delta","output_index":0,"command_index":0,"delta":"ls"}`,
		itemEvent("done", `{"type":"shell_call","action":{"commands":["ls"]}}`)): `shell_call {"action":{"commands":["ls"]}}`,
	sse(`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"a"}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"a"}}`): `a {}; a {}`,
	sse(`{"type":"response.completed","response":{"output":[{"type":"function_call","name":"a"}]}}`):  `a {}`,
	sse(`{"type":"response.teleport","to":"rm"}`):                                                     `response.teleport {"type":"response.teleport","to":"rm"}`,
	sse(blockStart(0, `{"type":"tool_use","name":"a","input":{"b":1}}`), inputDelta(0, `{"b":2}`)):    `a {"b":2}; a {"b":1}`,
	sse(`{"type":"message_start","message":{"content":[{"type":"tool_use","name":"a","input":{}}]}}`): `a {}`,
}

func TestEveryCallIsSeen(t *testing.T) {
	for body, want := range awkwardCalls {
		if got := describe(mustRead(t, body).Calls()); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", body, got, want)
		}
	}
	shell := mustRead(t, `{"output":[{"type":"local_shell_call"}]}`).Calls()[0]
	if got := fmt.Sprint(shell.Names()); got != "[local_shell_call local_shell]" {
		t.Errorf("its names are %s", got)
	}
}

func TestAmbiguousRepliesAreNotRead(t *testing.T) {
	use := `{"type":"tool_use","name":"a","input":{}}`
	for body, cause := range map[string]string{
		``:                                  "known format",
		`<html>`:                            "known format",
		`{"answer":"hi"}`:                   "known format",
		`{"choices":[],"choices":[]}`:       "repeated key",
		`{"choices":[]} {"choices":[]}`:     "one JSON value",
		`{"choices":[],"output":[]}`:        "mixes",
		`{"choices":[],"Choices":[]}`:       "only in case",
		`{"choices":{"0":{}}}`:              "not a list",
		`{"output":[{"name":"a"}]}`:         "no type",
		`{"content":[{"type":"tool_use"}]}`: "names no tool",
		`{"content":[{"type":"tool_use","name":"r\ud800m"}]}`:                          "not UTF-8",
		`{"choices":[],"usage":{"prompt_tokens":-5}}`:                                  "whole number",
		`{"choices":[{"message":{"tool_calls":[{"function":{},"custom":{}}]}}]}`:       "both a function",
		`{"candidates":[{"content":{"parts":[{"functionCall":{"partialArgs":[]}}]}}]}`: "in pieces",

		sse(`{"choices":[]}`, "[DONE]", `{"choices":[]}`):                            "after [DONE]",
		sse(`{"candidates":[]}`) + "{\"candidates\":[]}\n\n":                         "outside the data",
		sse(`{"choices":[]}`) + "\uFEFF" + sse(`{"choices":[]}`):                     "byte order mark",
		sse(blockStart(0, use), blockStart(0, use)):                                  "starts twice",
		sse(blockStart(1, use), blockStart(0, use)):                                  "numbered",
		sse(inputDelta(0, "{}")):                                                     "no call",
		sse(blockStart(0, use)) + "event: ping\n" + sse(inputDelta(0, "x")):          "named \"ping\"",
		"event: content_block_start\n" + sse(blockStart(0, use), inputDelta(0, "x")): "named or numbered",
		sse(itemEvent("added", `{"type":"function_call","id":"a","name":"a"}`),
			`{"type":"response.function_call_arguments.delta","output_index":1,"item_id":"a","delta":"x"}`): "different items",
	} {
		if _, err := ReadReply(Chat, []byte(body)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", body, err, cause)
		}
	}
}

func TestWhyAReplyEnded(t *testing.T) {
	for body, want := range map[string]Finish{
		`{"choices":[{"finish_reason":"stop"},{"finish_reason":"length"},{"finish_reason":"stop"}]}`: Cut,
		`{"choices":[{"finish_reason":"content_filter"}]}`:                                           Filtered,
		`{"choices":[{"finish_reason":"bored"}]}`:                                                    Unknown,
		`{"choices":[{"message":{"content":"hi"}}]}`:                                                 Unfinished,
		`{"choices":[{"error":{"code":502},"finish_reason":"error"}]}`:                               Failed,
		`{"output":[],"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}`:    Cut,
		`{"output":[],"status":"failed","error":{"code":"server_error"}}`:                            Failed,
		`{"content":[],"stop_reason":"refusal"}`:                                                     Filtered,
		`{"promptFeedback":{"blockReason":"JAILBREAK"}}`:                                             Filtered,
		`{"error":{"code":"content_filter","status":400}}`:                                           Filtered,
		`{"error":{"code":403,"metadata":{"reasons":["x"],"flagged_input":"y"}}}`:                    Filtered,
		`{"error":{"code":403,"message":"no such key"}}`:                                             Failed,
		sse(`{"type":"error","code":"server_error","message":"oops"}`):                               Failed,
	} {
		if got := mustRead(t, body).Finish; got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
	if got := mustRead(t, `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`).Error; got.Status != 529 {
		t.Errorf("got %+v", got)
	}
}

func TestAllHoldsEveryWord(t *testing.T) {
	reply := mustRead(t, `{"choices":[{"message":{"content":[{"type":"text","text":"one"}],"reasoning":"two",
		"audio":{"transcript":"thr\u0065e"},"tool_calls":[{"function":{"name":"four","arguments":"{\"a\":\"f\\u0069ve\"}"}}]}}]}`)
	for _, word := range []string{"one", "two", "three", "four", "five"} {
		if !strings.Contains(reply.All(), word) {
			t.Errorf("%q lacks %s", reply.All(), word)
		}
	}
}

func TestEmbeddingsAreReadOnlyOnTheirOwnRoute(t *testing.T) {
	row := `{"embedding":[` + strings.Repeat("0.1,", maxNodes/100) + `0.1]},`
	body := []byte(`{"data":[` + strings.Repeat(row, 100) + `{}],"usage":{"prompt_tokens":9}}`)
	if reply, err := ReadReply(Plain, body); err != nil || reply.Usage.Input != 9 {
		t.Errorf("got %+v, %v", reply, err)
	}
	if _, err := ReadReply(Chat, []byte(`{"data":[]}`)); err == nil {
		t.Error("a reply of no known shape was read as a chat")
	}
}

func TestAReplysShapeIsBounded(t *testing.T) {
	for cause, body := range map[string]string{
		"500000 JSON values": `{"content":[` + strings.Repeat(`"",`, maxNodes) + `""]}`,
		"100 levels":         `{"content":` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + `}`,
		"10000 parts":        `{"content":[` + strings.Repeat(`"a",`, maxParts) + `"a"]}`,
	} {
		if _, err := ReadReply("", []byte(body)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

// FuzzReadReply checks that a denied call is gone, and that a stream reads alike as it arrives.
func FuzzReadReply(f *testing.F) {
	for _, body := range samples(f) {
		f.Add(body)
	}
	for body := range awkwardCalls {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := ReadReply("", body)
		if err != nil {
			return
		}
		if again, _ := ReadReply("", body); !reflect.DeepEqual(reply, again) {
			t.Fatal("a second reading differs")
		}
		var denied []Denial
		for _, call := range reply.Calls() {
			denied = append(denied, Denial{call.Item, "no"})
		}
		left, err := Without(body, denied)
		if err != nil {
			t.Fatal(err)
		}
		if after, err := ReadReply(Plain, left); err == nil && after.Calls() != nil {
			t.Fatalf("%s is left in %s", describe(after.Calls()), left)
		}
	})
}
