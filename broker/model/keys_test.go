package model

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// Nothing is sent in these tests: they look at where a request would go, and with what.

var everyKey = Keys{
	"OPENAI_API_KEY": "openai\r", "ANTHROPIC_API_KEY": "anthropic", "GEMINI_API_KEY": "gemini",
	"AZURE_OPENAI_API_KEY": "azure", "MY_BOX_API_KEY": "box",
}

func upstreams(t *testing.T, keys Keys, specs string) []*Upstream {
	t.Helper()
	all, err := keys.Upstreams(strings.Fields(specs))
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEachUpstreamHasOneKey(t *testing.T) {
	for specs, want := range map[string]string{
		"http://a.test/v1":                                    "openai",
		"http://a.test/v1 http://b.test/anthropic":            "openai anthropic",
		"gemini=http://a.test my-box=http://b.test/v1":        "gemini box",
		"other=http://b.test/v1 http://a.test/v1":             "- openai",
		"other=http://a.test/v2 http://a.test/v1":             "openai openai",
		"http://a.test/v1 https://api.openai.com/v1":          "- openai",
		"http://a.test/anthropic c=https://api.anthropic.com": "- anthropic",
		"https://x.openai.azure.com":                          "azure",
	} {
		var got []string
		for _, u := range upstreams(t, everyKey, specs) {
			got = append(got, max(u.Key(), "-"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", specs, got)
		}
	}
	for specs, cause := range map[string]string{
		"a=http://a.test A=http://b.test":       "two models have the name",
		"http://a.test/v1 http://b.test/v1":     "name the second",
		"broken=http://a.test":                  "BROKEN_API_KEY holds a line break",
		strings.Repeat("http://a.test/v1 ", 33): "at most 32",
	} {
		_, err := Keys{"BROKEN_API_KEY": "a\nb"}.Upstreams(strings.Fields(specs))
		if !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%.40s: got %v", specs, err)
		}
	}
}

// call returns the URL and the header of a call such as "POST /v1/messages".
func call(t *testing.T, all []*Upstream, request string, header http.Header) string {
	t.Helper()
	method, uri, _ := strings.Cut(request, " ")
	path, query, _ := strings.Cut(uri, "?")
	route, ok := ParseRoute(method, path)
	if !ok {
		t.Fatalf("%s is no route", request)
	}
	u := Choose(all, route, header)
	target := u.Target(route, header, query)
	u.Authorize(route, header)
	if byName, ok := u.RouteOf(method, target); !ok || *u.Target(byName, header, target.RawQuery) != *target {
		t.Errorf("%s, called by name, does not lead to itself", target)
	}
	header.Del("Anthropic-Version")
	return fmt.Sprint(target, " ", header)
}

func TestWhereACallGoesAndWithWhichKey(t *testing.T) {
	const chat, azureChat = "POST /v1/chat/completions", "POST /openai/deployments/d/chat/completions?api-version=1"
	const messages, generate = "POST /v1/messages", "POST /v1beta/models/g:generateContent?key=x&alt=sse"
	for _, c := range [][3]string{
		{"https://api.openai.com", chat, "https://api.openai.com/v1/chat/completions map[Authorization:[Bearer openai]]"},
		{"https://api.openai.com", messages, "https://api.openai.com/v1/messages map[X-Api-Key:[openai]]"},
		{"https://api.anthropic.com/v1/", chat, "https://api.anthropic.com/v1/chat/completions map[Authorization:[Bearer anthropic]]"},
		{"http://a.test/api", chat, "http://a.test/api/chat/completions map[Authorization:[Bearer openai]]"},
		{"http://a.test/anthropic", messages, "http://a.test/anthropic/v1/messages map[X-Api-Key:[anthropic]]"},
		{"http://a.test/v1 http://b.test/anthropic", messages, "http://b.test/anthropic/v1/messages map[X-Api-Key:[anthropic]]"},
		{"http://a.test/v1 http://b.test/anthropic", "GET /v1/models", "http://b.test/anthropic/v1/models map[X-Api-Key:[anthropic]]"},
		{"http://b.test/anthropic http://a.test/v1", chat, "http://a.test/v1/chat/completions map[Authorization:[Bearer openai]]"},
		{"gemini=http://a.test", generate, "http://a.test/v1beta/models/g:generateContent?alt=sse map[X-Goog-Api-Key:[gemini]]"},
		{
			"https://generativelanguage.googleapis.com/v1beta/openai", chat,
			"https://generativelanguage.googleapis.com/v1beta/openai/chat/completions map[Authorization:[Bearer gemini]]",
		},
		{"azure=http://a.test", azureChat, "http://a.test/openai/deployments/d/chat/completions?api-version=1 map[Api-Key:[azure]]"},
		{"azure=http://a.test/openai", chat, "http://a.test/openai/v1/chat/completions map[Api-Key:[azure]]"},
		{"azure=http://a.test", chat, "http://a.test/openai/v1/chat/completions map[Api-Key:[azure]]"},
		{
			"http://a.test/openai/deployments/mine?api-version=2", azureChat,
			"http://a.test/openai/deployments/mine/chat/completions?api-version=2 map[Api-Key:[azure]]",
		},
		{"http://a.test/v1", azureChat, "http://a.test/v1/chat/completions map[Authorization:[Bearer openai]]"},
	} {
		// The header that once picked the other vendor's key goes with every call.
		if got := call(t, upstreams(t, everyKey, c[0]), c[1], http.Header{"Anthropic-Version": {"1"}}); got != c[2] {
			t.Errorf("%s, %s: got %s", c[0], c[1], got)
		}
	}
}

func TestAnotherVendorsKeyGoesOnlyWithCallsInItsStyle(t *testing.T) {
	only := upstreams(t, Keys{"ANTHROPIC_API_KEY": "anthropic"}, "http://a.test/v1")
	for request, want := range map[string]string{"POST /v1/messages": "X-Api-Key:[anthropic]]", "POST /v1/chat/completions": "map[]"} {
		if got := call(t, only, request, http.Header{"Anthropic-Version": {"1"}}); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s", request, got)
		}
	}
	if key := upstreams(t, Keys{"ANTHROPIC_API_KEY": "anthropic"}, "https://api.openai.com/v1")[0].Key(); key != "" {
		t.Errorf("OpenAI gets %s", key)
	}
}

func TestAJudgeOnAnotherHostNeverGetsTheModelsKey(t *testing.T) {
	target, _ := everyKey.Target("http://a.test/v1")
	for spec, want := range map[string]string{
		"http://a.test:80/v2": "openai", "http://a.test:81/v1": "", "http://b.test/v1": "", "openai=http://b.test": "",
		"https://api.openai.com/v1": "", "https://api.anthropic.com": "anthropic", "my-box=http://b.test": "box",
	} {
		if judge, err := everyKey.Judge(spec, target); err != nil || judge.Key() != want {
			t.Errorf("%s: got %q, %v", spec, judge.Key(), err)
		}
	}
	local, _ := everyKey.Target("http://127.0.0.1:8080/v1")
	if judge, _ := everyKey.Judge("http://[::1]:8080/v1", local); judge.Key() != "" {
		t.Errorf("a judge at another address of this machine got %q", judge.Key())
	}
	own := Keys{"OPENAI_API_KEY": "openai", judgeVariable: " judge\n"}
	if judge, _ := own.Judge("http://a.test/v1", target); judge.Key() != "judge" {
		t.Errorf("got %q", judge.Key())
	}
}

func TestAKeyIsNotPrinted(t *testing.T) {
	u := upstreams(t, Keys{"OPENAI_API_KEY": key}, "http://a.test/v1")[0]
	if got := fmt.Sprintf("%v %+v", u, u); strings.Contains(got, key) {
		t.Errorf("got %s", got)
	}
}

func TestEnvironment(t *testing.T) {
	got := strings.Join(Environment(upstreams(t, nil, "my-box=https://api.openai.com/v1"), "D", "P"), " ")
	want := "OPENAI_API_KEY=P OPENAI_BASE_URL=D/v1 OPENAI_API_BASE=D/v1 ANTHROPIC_API_KEY=P ANTHROPIC_BASE_URL=D " +
		"MY_BOX_BASE_URL=D/model/my-box/v1 MY_BOX_API_KEY=P"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a=http://a.test/openai/deployments/d?api-version=1")
	f.Fuzz(func(t *testing.T, spec string) {
		u, err := Parse(spec)
		if err != nil {
			return
		}
		if frozen, err := url.Parse(u.URL); err != nil || frozen.User != nil || frozen.RawQuery != "" || !u.Serves(frozen) {
			t.Errorf("%q would be frozen as %q", spec, u.URL)
		}
	})
}
