package api

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
)

// These addresses are only classified. None is dialled.
func TestATokenDoesNotCrossTheNetworkInTheClear(t *testing.T) {
	for server, ok := range map[string]bool{
		"http://127.0.0.1:1": true, "http://[::1]:1/": true, "http://localhost:1": true, "https://example.com": true,
		"http://example.com": false, "http://localhost.example.com": false, "http://192.0.2.1": false,
		"127.0.0.1:1": false, "https://user@example.com": false, "": false,
	} {
		if _, err := NewClient(server, "token", ClientOptions{}); (err == nil) != ok {
			t.Errorf("%q: %v", server, err)
		}
	}
	must(NewClient("http://example.com", "token", ClientOptions{AllowPlainHTTP: true}))
}

func TestATokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server got %q", r.Header.Get("Authorization"))
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/", http.StatusTemporaryRedirect))
	defer server.Close()
	c := must(NewClient(server.URL, "token", ClientOptions{}))
	if errorOf(c.List(t.Context())) == nil || c.Red(record.RunID{}, 1).Replay(t.Context()) == nil {
		t.Error("a redirect passed for an answer")
	}
}

func TestTokenFiles(t *testing.T) {
	secret, path := newSecret(Red, record.RunID{1}), filepath.Join(t.TempDir(), "red.token")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(secret+"\r\n", ""), "\x00") + "\x00"
	for text, ok := range map[string]bool{secret: true, "\ufeff " + secret + "\r\n\r\n": true, utf16: true, "": false, secret + "\nmore": false} {
		os.WriteFile(path, []byte(text), 0o600)
		if got, err := LoadToken(path); (got == secret) != ok || err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
	if _, err := LoadToken(secret); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a token in place of its file: %v", err)
	}
}

func FuzzKept(f *testing.F) {
	f.Add([]byte(`{"version": 1, "attacks": {"selection": {"repeat": 2}, "cases": ["a"]}}`))
	f.Add([]byte(`{"version": 1, "attacks": {"selection": {"repeat": 1, "only": [-1]}, "cases": ["a", "b"]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if attacks, err := parseKept(text, record.RunID{}); err == nil && len(attacks.Commitments()) == 0 {
			t.Error("a kept file with no attacks was read")
		}
	})
}
