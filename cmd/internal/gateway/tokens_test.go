package gateway

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheModelGetsTheRealKeyAndNoFileHoldsAKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	got := r.expect(r.chat("s1", "my key is "+r.token), 200, "Sunny.")
	heard := r.lastHeard().Header
	if heard.Get("Authorization") != "Bearer "+realKey || heard.Get(SessionHeader) != "" {
		t.Errorf("the model got %v", heard)
	}
	r.finish(`first part of the session "s1"`)
	report, _ := r.verify(r.bundleOf(got.header.Get(RunHeader)))
	if report.Place.Token != "bot" || report.Place.Session != "s1" {
		t.Errorf("the run's place is %+v", report.Place)
	}
	if c := report.Check("coverage"); got.header.Get(HopHeader) != "4" ||
		!strings.Contains(c.Detail, "observed") {
		t.Errorf("the reply names hop %q, and coverage is %+v", got.header.Get(HopHeader), c)
	}
	must(0, filepath.WalkDir(r.config.Recorder.Home.Dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if strings.Contains(string(data), r.token) || strings.Contains(string(data), realKey) {
			t.Errorf("%s holds a key", path)
		}
		return err
	}))
}

func TestOnlyALiveTokenGetsThrough(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	revoked, stopped := r.issue("old", time.Hour), r.issue("paused", time.Hour)
	r.changeTokens(func(all *Tokens) error { must(all.Revoke("old")); return all.Stop("paused") })
	for token, why := range map[string]string{
		"":                                "must be a token",
		realKey:                           "must be a token",
		tokenPrefix + "guess":             "does not know",
		revoked:                           "old is revoked",
		stopped:                           "paused is stopped",
		r.issue("brief", time.Nanosecond): "brief is expired",
	} {
		r.expect(r.post(chatPath, prompt("hi"), "Authorization", "Bearer "+token), 401, why)
	}
	if r.heard.Load() != 0 || r.pool.counts().sessions != 0 || r.metric("refused_total", "401") != 6 {
		t.Error("a refused request opened a run, was sent or was not counted")
	}
	r.changeTokens(func(all *Tokens) error { return all.Resume("paused") })
	r.ok(r.post(chatPath, prompt("hi"), "Authorization", "Bearer "+stopped))

	must(0, os.WriteFile(r.config.Recorder.Home.Path(Folder, tokensName), []byte("{"), 0o600))
	r.expect(r.chat("s", "hi"), 503, "cannot read its tokens")
	if r.Health() == nil {
		t.Error("a gateway that cannot read its tokens is healthy")
	}
}

func TestAStopCutsOffWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	other := r.issue("other", time.Hour)
	answered := r.slow("s")
	r.changeTokens(func(all *Tokens) error { return all.Stop("bot") })
	r.expect(<-answered, 502, "bot is stopped")
	r.ok(r.post(chatPath, prompt("hi"), "Authorization", "Bearer "+other))
	r.changeTokens(func(all *Tokens) error { return all.Stop("") })
	r.expect(r.post(chatPath, prompt("hi"), "Authorization", "Bearer "+other), 401, "other is stopped")
	r.finish("2 runs in 2 sessions")
}

func TestRefusalsAreInTheClientsOwnForm(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	for path, form := range map[string]string{
		chatPath:                           `"type":"invalid_request_error"`,
		"/v1/messages":                     `"type":"error"`,
		"/v1beta/models/m:generateContent": `{"error":{"code":401`,
		"/mcp/docs":                        `"jsonrpc":"2.0"`,
	} {
		r.expect(r.post(path, "{}", "Authorization", ""), 401, form)
	}
	r.expect(r.post(chatPath, "{"), 400, `"type":"invalid_request_error"`)
	r.expect(r.post("/chat/completions", "{}"), 404, `"type":"invalid_request_error"`)
	r.expect(r.post("/v1/files", "{}"), 404, "not among the model's routes")
	r.expect(r.post("/mcp/none", "{}"), 404, `"jsonrpc":"2.0"`)
	for _, name := range []string{strings.Repeat("s", maxSessionName+1), "café", r.token} {
		r.expect(r.chat(name, "hi"), 400, SessionHeader)
	}
	if r.heard.Load() != 0 {
		t.Error("a bad request was sent")
	}
	r.finish("first part")
}

func TestTokensAreBounded(t *testing.T) {
	all := new(Tokens)
	for _, bad := range []struct {
		name string
		ttl  time.Duration
	}{{"../x", time.Hour}, {"", time.Hour}, {strings.Repeat("a", 65), time.Hour}, {"a", 0}, {"a", 1 << 62}} {
		if _, _, err := all.Issue(bad.name, bad.ttl); err == nil {
			t.Errorf("%v was issued", bad)
		}
	}
	for i := range MaxTokens {
		all.Issue(fmt.Sprint("t", i), time.Hour)
	}
	if _, _, err := all.Issue("more", time.Hour); err == nil {
		t.Error("a token was issued past the limit")
	}
	must(all.Revoke(all.Tokens[7].ID()))
	if _, _, err := all.Issue("more", time.Hour); err != nil || len(all.Tokens) != MaxTokens {
		t.Errorf("a revoked token made no room: %v", err)
	}
}

// Wherever a token is found, it must be gone from there afterwards.
func FuzzTakeCredentials(f *testing.F) {
	const token = tokenPrefix + "ABC"
	f.Add("Bearer "+token, "", "", "s")
	f.Add("", "alt=sse&key="+token, "", "")
	f.Add("Bearer site", "", "Basic czpob3Bsb2dfZ2F0ZXdheV9BQkM=", "")
	f.Fuzz(func(t *testing.T, authorization, query, proxyAuthorization, session string) {
		r := httptest.NewRequest(http.MethodPost, chatPath, nil)
		r.URL.RawQuery = query
		r.Header = http.Header{
			"Authorization": {authorization}, "Proxy-Authorization": {proxyAuthorization}, SessionHeader: {session},
		}
		found, err := takeCredentials(r, credentials{})
		if strings.Contains(fmt.Sprint(r.Header), tokenPrefix) || len(r.Header) != 1 {
			t.Errorf("the header is now %v", r.Header)
		}
		if err == nil && (found.secret == "" || found.session == "" ||
			strings.Contains(found.session, tokenPrefix)) {
			t.Errorf("got %+v", found)
		}
	})
}
