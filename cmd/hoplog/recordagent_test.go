//go:build linux

package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hoplog/sandbox/sandboxtest"
)

const agentsRealKey = "sk-real-0123456789abcdefghijklmnopqrstuvwxyz"

func TestRecordInASandbox(t *testing.T) {
	t.Parallel()
	sandboxtest.Podman(t).Close()
	runAgentScript(t, "sandbox")
}

func TestRecordWithNoIsolation(t *testing.T) { t.Parallel(); runAgentScript(t, "plain") }
func TestRecordRefusesBadInput(t *testing.T) { t.Parallel(); runAgentScript(t, "refused") }
func TestRecordWithCredentials(t *testing.T) { t.Parallel(); runAgentScript(t, "credentials") }
func TestMCPCommand(t *testing.T)            { t.Parallel(); runAgentScript(t, "mcp") }

// runAgentScript runs a script of testdata/agent, with these variables.
func runAgentScript(t *testing.T, name string, variables ...string) {
	runScripts(t, "agent/"+name, append(variables, "OPENAI_API_KEY="+agentsRealKey)...)
}

// foundNowhere is "nowhere TEXT FOLDER". Journals and blobs are not compressed.
func foundNowhere(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(ts.ReadFile(path), args[0]) {
			return fmt.Errorf("%s holds it", path)
		}
		return err
	}))
}

// serveAgentUpstream is "upstream". It stands in for a paid model at $MODEL,
// and is an HTTPS site at $SITE that hoplog trusts. Both answer with the
// script's file replies/PATH, or replies/PATH.sse if a stream is asked for, in
// which $KEY is the real key. Each request becomes a line of the file heard.
func serveAgentUpstream(ts *testscript.TestScript, _ bool, _ []string) {
	replies := os.DirFS(ts.MkAbs("replies"))
	heard, err := os.OpenFile(ts.MkAbs("heard"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	ts.Check(err)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		keyed := r.Header.Get("Authorization") == "Bearer "+agentsRealKey || r.Header.Get("X-Api-Key") == agentsRealKey
		fmt.Fprintf(heard, "%s %s key=%v %s\n", r.Method, r.URL.Path, keyed, body)
		name, kind := strings.TrimPrefix(r.URL.Path, "/"), "application/json"
		if bytes.Contains(body, []byte(`"stream":true`)) {
			name, kind = name+".sse", "text/event-stream"
		} else if strings.HasSuffix(name, ".html") {
			kind = "text/html"
		}
		reply, err := fs.ReadFile(replies, name)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", kind)
		for line := range strings.Lines(strings.ReplaceAll(string(reply), "$KEY", agentsRealKey)) {
			io.WriteString(w, line)
			http.NewResponseController(w).Flush()
		}
	})
	model, site := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	ts.Defer(func() { model.Close(); site.Close(); heard.Close() })
	roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})
	ts.Check(os.WriteFile(ts.MkAbs("roots.pem"), roots, 0o666))
	ts.Setenv("SSL_CERT_FILE", ts.MkAbs("roots.pem"))
	ts.Setenv("MODEL", model.URL+"/v1")
	ts.Setenv("SITE", site.URL)
}
