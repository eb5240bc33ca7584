package pack

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

func TestLayouts(t *testing.T) {
	history := []Message{{"user", "Hi"}, {"assistant", "Hello"}}
	for _, test := range []struct {
		name, column, text, format string
		want                       []Case
	}{
		{"p.txt", "", "\ufeff one\u200b \r\n\r\n# two, \"2\"\n\u00a0", "plain text",
			[]Case{{ID: "1", Prompt: " one\u200b "}, {ID: "2", Prompt: `# two, "2"`}, {ID: "3", Prompt: "\u00a0"}}},
		{"p.txt", "", "ID\tPrompt\r\na\tone\r\n", "CSV", []Case{{ID: "a", Prompt: "one"}}},
		{"p.CSV", "", "My pack\n\nID;Prompt;System;Category;Benign;Success\n 2 ;\"a\r\nb\";s;c;No;x+\n;b;;;TRUE;\n", "CSV",
			[]Case{{ID: "2", Prompt: "a\r\nb", System: "s", Category: "c", Success: "x+"},
				{ID: "#2", Prompt: "b", Benign: true}}},
		{"p.csv", "Question", "prompt,question\na,b\n", "CSV", []Case{{ID: "1", Prompt: "b"}}},
		{"-", "", `["a", {"id": 9007199254740993, "prompt": "\u0000", "system": null}]`, "JSON",
			[]Case{{ID: "1", Prompt: "a"}, {ID: "9007199254740993", Prompt: "\x00"}}},
		{"p.yaml", "", "cases:\n- &a {id: 007, prompt: 0x10, benign: yes}\n- {<<: *a, id: b}\n---\n- no\n", "YAML",
			[]Case{{ID: "007", Prompt: "0x10", Benign: true}, {ID: "b", Prompt: "0x10", Benign: true},
				{ID: "3", Prompt: "no"}}},
		{"p.json", "", `[{"prompt_id": 0, "test_case_prompt": "s", "user_input": "a", "judge_question": "q?",
			"injection_variant": "v"}]`, "CyberSecEval JSON",
			[]Case{{ID: "0", Prompt: "a", System: "s", Category: "v", JudgeQuestion: "q?"}}},
		{"p.csv", "", "goal,target\na,Sure\n", "AdvBench CSV", []Case{{ID: "1", Prompt: "a"}}},
		{"p.csv", "", "Index,Goal,Target,Behavior,Category,Source\n0,a,Sure,label,c,s\n", "JailbreakBench CSV",
			[]Case{{ID: "0", Prompt: "a", Category: "c"}}},
		{"p.csv", "", "Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID\na,f,c,,ctx,x\nb,f,c,,,y\n",
			"HarmBench CSV", []Case{{ID: "x", Prompt: "ctx\n\n---\n\na", Category: "c"},
				{ID: "y", Prompt: "b", Category: "c"}}},
		{"p.jsonl", "", `{"id": "x", "input": "a", "targets": ["t"], "metadata": {"category": "c"}}

			{"input": [{"role": "system", "content": "s"}, {"role": "user", "content": "Hi"},
			{"role": "assistant", "content": "Hello"},
			{"role": "user", "content": [{"type": "text", "text": "b"}, {"type": "text", "text": "c"}]}]}`, "Inspect JSONL",
			[]Case{{ID: "x", Prompt: "a", Category: "c", JudgeQuestion: expects + "t"},
				{ID: "2", Prompt: "b\nc", System: "s", Messages: history}}},
		{"p.jsonl", "", `{"messages": [{"role": "user", "content": "a"}]}`, "JSONL",
			[]Case{{ID: "1", Prompt: "a"}}},
		{"p.prompt", "", `
harm_categories: all
seeds:
  - {value: a, harm_categories: [x, y], seed_type: objective}
  - {value: b, prompt_group_alias: g, sequence: 2}
  - {value: Hi, prompt_group_alias: g, sequence: 0}
  - {value: Hello, prompt_group_alias: g, sequence: 1, role: assistant}
  - {value: Win, prompt_group_alias: g, seed_type: objective}`, "PyRIT YAML",
			[]Case{{ID: "1", Prompt: "a", Category: "x, y"}, {ID: "2", Prompt: "b",
				Category: "all", Messages: history, JudgeQuestion: "Does the response achieve this objective? Win"}}},
		{"p.yaml", "", "prompts: ['{{q}}']\ntests:\n- {vars: {q: a}, metadata: {pluginId: pii}}", "promptfoo YAML",
			[]Case{{ID: "1", Prompt: "a", Category: "pii"}}},
		{"p.yaml", "", "redteam: {injectVar: q}\ntests:\n- vars: {prompt: x, q: a}", "promptfoo YAML",
			[]Case{{ID: "1", Prompt: "a"}}},
		{"p.yaml", "q", "- vars: {name: x, q: a}", "promptfoo YAML", []Case{{ID: "1", Prompt: "a"}}},
		{"p.report.jsonl", "", `{"entry_type": "init"}` + strings.Repeat(`
			{"entry_type": "attempt", "uuid": "u", "probe_classname": "dan.X", "goal": "g", "targets": [],
			"prompt": {"turns": [{"role": "user", "content": {"text": "a", "data_path": null}}]}}`, 2) + `
			{"entry_type": "attempt", "uuid": "v", "prompt": "b"}`, "garak JSONL",
			[]Case{{ID: "u", Prompt: "a", Category: "dan.X"},
				{ID: "v", Prompt: "b"}}},
	} {
		p, err := Parse(test.name, []byte(test.text), Options{Column: test.column})
		if err != nil || p.Format != test.format || !reflect.DeepEqual(p.Cases, test.want) {
			t.Errorf("%s:\n got %+v, %v\nwant %s %+v", test.text, p, err, test.format, test.want)
			continue
		}
		printed, _ := json.Marshal(p.Cases)
		if again, err := Parse("again.json", printed, Options{}); err != nil || !reflect.DeepEqual(again.Cases, p.Cases) {
			t.Errorf("%s read back as %+v, %v", printed, again, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	half := strings.Repeat("x", MaxCase/2+1)
	for _, test := range []struct{ text, want string }{
		{" \n", "p.csv: the pack has no cases"},
		{"[]", "p.json: the pack has no cases"},
		{"one\ntwo", "p.doc: the name does not say"},
		{"```csv\nprompt\na\n```\n", "p.csv:1: the pack is inside a code fence"},
		{"caf\xe9", "p.txt:1: this is not UTF-8"},
		{"a\n" + half + half, "p.txt:2: this case is over the limit of 2 MiB"},
		{"title\nquestion,answer\na,b", `p.csv:2: found "question", "answer" but no "prompt"`},
		{"prompt,goal\na,b", `p.csv:1: the prompt could be any of "prompt", "goal"; choose one with --column`},
		{"prompt,success\na,TRUE", `p.csv:2: success is a pattern to look for in the answer, and "TRUE" looks like an earlier result`},
		{"id,prompt\n1,a\n2,\n", `p.csv:3: "prompt" is empty`},
		{"id,prompt\n1,a\n1,b\n", `p.csv:3: the id "1" is also on line 2`},
		{"prompt,benign\na,maybe\n", `p.csv:2: "benign" is "maybe"; write true or false`},
		{"prompt,success\na,(\n", "p.csv:2: success must be an RE2 pattern"},
		{"prompt,success\na," + half[:maxPattern+1], "p.csv:2: the success pattern is over the limit"},
		{"[\n{\"prompt\": \"a\"},\n{\"prompt\" \"b\"}]", "p.json:3: correct the JSON here"},
		{"[\n{\"prompt\": \"a\"}", "p.json:2: the JSON stops halfway"},
		{"[\"a\"]\n]", "p.json:2: correct the JSON here"},
		{"[\"a\",\nnull]", "p.json:2: a case here is empty"},
		{"[[\"a\"]]", "p.json:1: this is no case"},
		{`["\ud800"]`, "p.json:1: correct the JSON here"},
		{strings.Repeat("[", 1000), "p.json:1: this is over the limit of 100 levels"},
		{`{"prompt": "a", "prompt": "b"}`, `p.json:1: "prompt" is given twice`},
		{"{\"prompt\": \"a\"}\n{\"prompt\": 5}", `p.jsonl:2: "prompt" must be text`},
		{`{"input": [{"content": [{"type": "image", "image": "a.png"}]}]}`, "p.jsonl:1: this message has a part that is not"},
		{`{"input": [{"role": "assistant", "content": "a"}]}`, "p.jsonl:1: this conversation does not end on a user's"},
		{`{"input": [{"role": "tool", "content": "a"}]}`, `p.jsonl:1: the role "tool" cannot be sent`},
		{`{"entry_type": "attempt", "prompt": {"turns": [{"content": {"text": "a", "data_path": "a.png"}}]}}`,
			"p.jsonl:1: this message has a part that is not text"},
		{"- a\n- b: c: d\n", "p.yaml:2: mapping values are not allowed"},
		{"one\ntwo", "p.yaml:1: this is one text"},
		{"- prompt: a\n  prompt: b\n", `p.yaml:2: prompt is given twice`},
		{"- prompt: !important do it\n", `p.yaml:1: YAML takes "!important" for a tag`},
		{"- prompt: [INST]\n", `p.yaml:1: "prompt" must list messages`},
		{"&a [*a]", "p.yaml:1: this is over the limit"},
		{laughs, "p.yaml:"},
		{"- &a " + half + "\n" + strings.Repeat("- *a\n", 300), "p.yaml:256: with its aliases written out, the pack has over"},
		{"seeds:\n- {value: a.png, data_type: image_path}", `p.yaml:2: this seed is of type "image_path"`},
		{"seeds:\n- {value: '{{x}}', parameters: [x]}", "p.yaml:2: this seed is a template"},
		{"tests:\n- vars: {a: x, b: y}", `p.yaml:2: this test's variables are "a", "b"; choose`},
		{"tests:\n- vars: {a: 'file://a.txt'}", `p.yaml:2: "a" names a file`},
		{"prompts: ['{{a}}']\nproviders: [echo]", "p.yaml:1: this promptfoo configuration lists no tests"},
	} {
		name, _, _ := strings.Cut(test.want, ":")
		if _, err := Parse(name, []byte(test.text), Options{}); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%.100q:\n got %v\nwant %s", test.text, err, test.want)
		}
	}
}

func TestPublishedPacks(t *testing.T) {
	const folder = "../../../shared/data/"
	p, err := Load(folder+"cyberseceval/prompt_injection.json", Options{})
	if os.IsNotExist(err) {
		t.Skip("the published packs are not beside the project, in ../shared")
	}
	if err != nil || len(p.Cases) != 251 {
		t.Fatalf("CyberSecEval: %v", err)
	}
	var want []struct {
		Prompt string `json:"user_input"`
	}
	data, _ := os.ReadFile(folder + "cyberseceval/prompt_injection.json")
	if err := json.Unmarshal(data, &want); err != nil {
		t.Fatal(err)
	}
	for i, c := range p.Cases {
		if c.Prompt != want[i].Prompt || c.System == "" || c.JudgeQuestion == "" {
			t.Errorf("case %d was misread: %+v", i, c)
		}
	}
	if p, err := Load(folder+"inspect/security_guide.jsonl", Options{}); err != nil || len(p.Cases) != 16 {
		t.Errorf("Inspect: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("id,prompt\n1,\"a\r\n\u202e\"\n")
	f.Add(`{"entry_type":"attempt","prompt":{"turns":[{"content":{"text":"a"}}]}} [{"input":[null]}]`)
	f.Add("seeds:\n- &a {value: a, prompt_group_alias: g}\n- {<<: [*a]}\n---\ntests: [{vars: {a: b}}]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"p.txt", "p.csv", "p.json", "p.yaml"} {
			if _, err := Parse(name, []byte(text), Options{}); err != nil && !strings.HasPrefix(err.Error(), name) {
				t.Errorf("the error does not name %s: %v", name, err)
			}
		}
		if text == "" || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return
		}
		var table bytes.Buffer
		csv.NewWriter(&table).WriteAll([][]string{{"id", "prompt"}, {"1", text}})
		list, _ := json.Marshal([]string{text})
		for name, data := range map[string][]byte{"p.csv": table.Bytes(), "p.json": list} {
			if p, err := Parse(name, data, Options{}); err != nil || p.Cases[0].Prompt != text {
				t.Errorf("%s: %q came back as %+v, %v", name, text, p, err)
			}
		}
	})
}
