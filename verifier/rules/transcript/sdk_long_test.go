//go:build long

package transcript

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestLongTheTablesKnowEveryTypeOfTheOfficialSDKs(t *testing.T) {
	home, _ := os.UserHomeDir()
	tools := cmp.Or(os.Getenv("HOPLOG_TOOLS"), filepath.Join(home, ".cache/hoplog-tools"))
	python := exec.Command("/usr/bin/python3", "testdata/sdk_types.py")
	python.Env = append(os.Environ(), "PYTHONPATH="+filepath.Join(tools, "agents/python"))
	python.Stderr = t.Output()
	out, err := python.Output()
	if err != nil {
		t.Fatalf("%v: run .ci/tools/agents.sh", err)
	}
	var sdk map[string][]string
	if err := json.Unmarshal(out, &sdk); err != nil {
		t.Fatal(err)
	}

	// An event or a delta is known if reading it makes no call of its name.
	makesNoCall := func(name, event string) bool {
		b := &builder{streamed: true}
		b.readEvent([]byte(sse(event)))
		return !slices.ContainsFunc(b.reply.Calls(), func(call *Call) bool { return call.Name == name })
	}
	// These say neither that the answer is whole nor that it was blocked.
	vague := strings.Fields("FINISH_REASON_UNSPECIFIED LANGUAGE OTHER IMAGE_OTHER NO_IMAGE ESCALATION PUP_LIMITED_DISABLED")
	for group, knows := range map[string]func(string) bool{
		"items":  func(name string) bool { return itemTypes[name].kind != "" },
		"events": func(name string) bool { return makesNoCall(name, `{"type":"`+name+`","delta":{"type":"text_delta"}}`) },
		"deltas": func(name string) bool {
			return makesNoCall(name, `{"type":"content_block_delta","delta":{"type":"`+name+`"}}`)
		},
		"tools": func(name string) bool {
			return slices.Contains(slices.Collect(maps.Keys(toolTypes)), toolVersion.ReplaceAllString(name, ""))
		},
		"parts":     func(name string) bool { return slices.Contains(slices.Collect(maps.Keys(geminiParts)), name) },
		"chat":      func(name string) bool { return chatEndings[name] != "" },
		"anthropic": func(name string) bool { return anthropicEndings[name] != "" },
		"gemini":    func(name string) bool { return geminiEndings[name] != "" || slices.Contains(vague, name) },
	} {
		if len(sdk[group]) < 5 {
			t.Errorf("only these %s were found in the SDKs: %q", group, sdk[group])
		}
		if unknown := slices.DeleteFunc(sdk[group], knows); len(unknown) > 0 {
			t.Errorf("unknown %s: %q", group, unknown)
		}
	}
}
