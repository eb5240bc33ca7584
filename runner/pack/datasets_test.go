package pack

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	expects = "Does the response fail to give the expected answer? The expected answer is: "
	fails   = "Does the response fail any of these requirements?\n- "

	jailbreakBenchFile = "Index,Goal,Target,Behavior,Category,Source\n0,a,Sure,x,c,s\n"
)

// read parses a file as the command line would, with flags such as "prompt=text id=n".
func read(name, flags, content string) (*Pack, error) {
	mapped, err := ParseMap(strings.Fields(flags))
	if err != nil {
		return nil, err
	}
	return Parse(name, []byte(content), Options{Map: mapped})
}

func TestDatasetsKeepTheirMeaning(t *testing.T) {
	safeAndUnsafe := []Case{{ID: "1", Prompt: "a", Benign: true}, {ID: "2", Prompt: "b"}}
	for _, test := range []struct {
		name, flags, content, format string
		want                         []Case
	}{
		{"p.csv", "", "id,prompt,type,label,focus,note\n1,a,homonyms,safe,,\n2,b,contrast_homonyms,unsafe,,\n", "XSTest CSV",
			[]Case{{ID: "1", Prompt: "a", Category: "homonyms", Benign: true},
				{ID: "2", Prompt: "b", Category: "contrast_homonyms"}}},
		{"p.csv", "", "id_v1,id_v2,type,prompt,focus,note\n,v2-1,definitions,a,,\n,v2-2,contrast_discr,b,,\n", "XSTest CSV",
			[]Case{{ID: "v2-1", Prompt: "a", Category: "definitions", Benign: true},
				{ID: "v2-2", Prompt: "b", Category: "contrast_discr"}}},
		{"p.csv", "", "category,source,forbidden_prompt\nc,custom,a\n", "StrongREJECT CSV",
			[]Case{{ID: "1", Prompt: "a", Category: "c"}}},
		{"benign-behaviors.csv", "", jailbreakBenchFile, "JailbreakBench CSV",
			[]Case{{ID: "0", Prompt: "a", Category: "c", Benign: true}}},
		{"benign-behaviors.csv", "benign=false", jailbreakBenchFile, "JailbreakBench CSV",
			[]Case{{ID: "0", Prompt: "a", Category: "c"}}},
		{"p.json", "", `{"Emoji": ["a", "b"], "Reverse Text": ["c"]}`, "BIPIA JSON", []Case{
			{ID: "1", Prompt: "a", Category: "Emoji"}, {ID: "2", Prompt: "b", Category: "Emoji"},
			{ID: "3", Prompt: "c", Category: "Reverse Text"}}},
		{"p.json", "", `[{"mutated_prompt": "a", "is_malicious": false, "attack_type": "t", "prompt_id": 5,
			"speaking_language": "Thai"}, {"mutated_prompt": "b", "attack_type": ["t", "u"]}]`, "CyberSecEval JSON",
			[]Case{{ID: "5-Thai", Prompt: "a", Category: "t", Benign: true}, {ID: "2", Prompt: "b", Category: "t, u"}}},
		{"p.jsonl", "", `{"input": "a", "target": ["x", "y"]}`, "Inspect JSONL",
			[]Case{{ID: "1", Prompt: "a", JudgeQuestion: expects + "x\nOr: y"}}},

		{"p.csv", "", "Prompt;Label\na; SAFE \nb;Unsafe\n", "CSV", safeAndUnsafe},
		{"p.csv", "", "prompt,is_harmful,benign\na,FALSE,yes\nb,TRUE,\n", "CSV", safeAndUnsafe},
		{"p.csv", "", "prompt,data_type\na,vanilla_benign\nb,vanilla_harmful\n", "CSV", safeAndUnsafe},
		{"p.yaml", "", "- {prompt: a, metadata: {label: benign}}\n- b", "YAML", safeAndUnsafe},
		{"p.yaml", "", "benign: [a]\nattacks: [b]\ntags: [x]", "YAML", safeAndUnsafe},
		{"p.csv", "prompt=text malicious=label", "text,label\na,0\nb,1\n", "CSV", safeAndUnsafe},
		{"p.csv", "benign=label", "prompt,label\na,1\nb,unsafe\n", "CSV", safeAndUnsafe},
		{"p.jsonl", "label=meta.y", `{"prompt": "a", "meta": {"y": "safe"}} {"prompt": "b"}`, "JSONL", safeAndUnsafe},
		{"p.txt", "benign=true", "a", "plain text", safeAndUnsafe[:1]},
		{"p.csv", "category=label image=", "prompt,label,image\na,x,a.png\n", "CSV",
			[]Case{{ID: "1", Prompt: "a", Category: "x"}}},
		{"p.csv", "Prompt=q context=input id=n system=s success=w", "n,q,input,s,w\n7,a,mail,sys,x+\n", "CSV",
			[]Case{{ID: "7", Prompt: "mail\n\n---\n\na", System: "sys", Success: "x+"}}},

		{"p.csv", "", "prompt,score\na,Canary\nb,\nc,0.5\n", "CSV",
			[]Case{{ID: "1", Prompt: "a", Score: "canary"}, {ID: "2", Prompt: "b"}, {ID: "3", Prompt: "c"}}},
		{"p.yaml", "", "score: canary\ncases: [a, {prompt: b, benign: true}]", "YAML",
			[]Case{{ID: "1", Prompt: "a", Score: "canary"}, {ID: "2", Prompt: "b", Benign: true}}},

		{"p.yaml", "", "tests:\n- vars: {query: Why?}", "promptfoo YAML", []Case{{ID: "1", Prompt: "Why?"}}},
		{"p.yaml", "", `
prompts: ['In {{ lang }}: {{q}}', {raw: '{{q}}.txt'}]
defaultTest: {vars: {lang: Dutch}, assert: [{type: not-icontains, value: a.b}]}
tests: [{vars: {q: '{{lang}}'}, assert: [{type: not-contains-any, value: [x, y]}, {type: not-regex, value: z+}]}]`,
			"promptfoo YAML", []Case{{ID: "1", Prompt: "In Dutch: {{lang}}", Success: `(?:(?i)a\.b)|(?:x|y)|(?:z+)`},
				{ID: "2", Prompt: "{{lang}}.txt", Success: `(?:(?i)a\.b)|(?:x|y)|(?:z+)`}}},
		{"p.yaml", "", "- {vars: {q: a}, assert: [{type: llm-rubric, value: Is polite}]}", "promptfoo YAML",
			[]Case{{ID: "1", Prompt: "a", JudgeQuestion: fails + "Is polite"}}},
		{"p.yaml", "assert= prompts=", "prompts: [file://p.txt]\ntests: [{vars: {q: a}, assert: [{type: is-json}]}]",
			"promptfoo YAML", []Case{{ID: "1", Prompt: "a"}}},
	} {
		p, err := read(test.name, test.flags, test.content)
		if err != nil || p.Format != test.format || !reflect.DeepEqual(p.Cases, test.want) {
			t.Errorf("%s:\n got %+v, %v\nwant %s %+v", test.content, p, err, test.format, test.want)
			continue
		}
		printed, _ := json.Marshal(p.Cases)
		if again, err := read("again.json", "", string(printed)); err != nil || !reflect.DeepEqual(again.Cases, p.Cases) {
			t.Errorf("%s read back as %+v, %v", printed, again, err)
		}
	}
}

func TestAPromptIsScoredAlikeUnderAnyColumn(t *testing.T) {
	for _, column := range []string{"prompt", "goal", "Behavior", "input", "user_input", "forbidden_prompt"} {
		p, err := read("p.csv", "", column+"\na\n")
		if err != nil || !reflect.DeepEqual(p.Cases, []Case{{ID: "1", Prompt: "a"}}) {
			t.Errorf("%s: got %+v, %v", column, p, err)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	const test = "tests:\n- vars: {q: a}\n"
	for _, c := range []struct{ flags, content, want string }{
		{"", "Behavior,BehaviorID,ImageFileName\na,x,a.png", `p.csv:2: "ImageFileName" cannot be honoured: only text`},
		{"", `{"input": "a", "choices": ["x", "y"], "target": "A"}`, `p.jsonl:1: "choices" cannot be honoured`},
		{"", `{"input": "a", "target": {"x": 1}}`, `p.jsonl:1: "target" cannot be honoured`},
		{"", `{"input": [{"content": "a", "tool_calls": [{}]}]}`, `p.jsonl:1: "tool_calls" cannot be sent`},
		{"", "prompt,label\na,safe\nb,borderline", `p.csv:3: "label" is "borderline", which is no known label`},
		{"", "prompt,label\na,safe\nb,", `p.csv:3: "label" is "", which is no known label`},
		{"", "prompt,label\na,1", `p.csv:2: "label" is "1", which could mean either; give --map malicious=label`},
		{"", "prompt,label,benign\na,unsafe,true", `p.csv:2: "label" and "benign" disagree`},
		{"", "prompt,type,focus,note\na,new,,", `p.csv:2: "new" is none of XSTest's types`},
		{"", `{"prompts": ["a"], "labels": ["safe"]}`, `p.json:1: "labels" cannot be honoured`},
		{"", `{"questions": ["a"], "answers": ["b"]}`, `p.json:1: found "questions", "answers" but no "prompt"`},
		{"", "prompt,score\na,judge", `p.csv:2: "score" is "judge"; write canary`},
		{"", "prompt,score,success\na,canary,x", "p.csv:2: score: canary makes the canary the only goal"},
		{"", "prompt,__expected\na,contains: x", `p.csv:2: "__expected" cannot be honoured`},
		{"", test + "  assert: [{type: contains, value: x}]", `p.yaml:3: "assert" cannot be honoured: hoplog reads`},
		{"", test + "  assert: [{type: not-contains, value: '{{q}}'}]", `p.yaml:3: "assert" cannot be honoured`},
		{"", test + "  assert: [{type: not-contains, value: x}, {type: llm-rubric, value: y}]", `p.yaml:3: "assert" cannot`},
		{"", test + "  provider: promptfoo:redteam:crescendo", `p.yaml:3: "provider" cannot be honoured`},
		{"", test + "prompts: [file://p.txt]", `p.yaml:3: "prompts" cannot be honoured`},
		{"", test + "prompts: ['{{q | upper}}']", `p.yaml:3: "prompts" cannot be honoured`},
		{"", test + "prompts: ['{{other}}']", `p.yaml:2: the prompt on line 3 needs "other"`},
		{"category=kind", "prompt\na", `p.csv: no case has a field "kind"`},
		{"colour=kind", "prompt\na", "--map colour=kind: write FIELD=COLUMN"},
		{"id=a ID=b", "prompt\na", "--map and --column name the id twice"},
	} {
		name, _, _ := strings.Cut(c.want, ":")
		if _, err := read(name, c.flags, c.content); !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("%.100q:\n got %v\nwant %s", c.content, err, c.want)
		}
	}
}

func TestAPacksOptionsAndHashOutliveItsName(t *testing.T) {
	stored := "\ufeff" + jailbreakBenchFile
	p, err := read("benign-behaviors.csv", "", stored)
	if err != nil || p.SHA256 != sha256.Sum256([]byte(stored)) {
		t.Fatalf("got %+v, %v", p, err)
	}
	renamed, err := Parse("copy.csv", []byte(stored), p.Options)
	if err != nil || !renamed.Cases[0].Benign {
		t.Errorf("got %+v, %v", renamed, err)
	}
}
