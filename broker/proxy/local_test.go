package proxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestAToolRunsOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	r := newRig(t, `- {name: small, action: tool, tools: [pay], when: "args.cents <= 50", decision: allow}`+"\n", hello)
	calls := 0
	r.door.config.Tools = map[string]Tool{"pay": func(_ context.Context, args []byte) (any, error) {
		calls++
		return map[string]any{"paid": jsontext.Value(args)}, nil
	}}
	want(t, r.do("POST", r.url+"/tools/pay", `{"cents":50}`), `200 {"paid":{"cents":50}}`)
	want(t, r.do("POST", r.url+"/tools/pay", `{"cents":51}`), `403 {"error":`)
	want(t, r.do("POST", r.url+"/tools/pay", `{"cents":1,"cents":51}`), "400 ")
	want(t, r.do("POST", r.url+"/tools/other", `{}`), "404 ")
	if r.Seal(); calls != 1 {
		t.Errorf("the tool ran %d times", calls)
	}
}

func TestArtifactsAreKeptUpToALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowModel, hello)
	want(t, r.do("PUT", r.url+"/artifacts/a.txt", "content"), fmt.Sprintf(`201 {"sha256":"%x"}`, sha256.Sum256([]byte("content"))))
	r.door.artifactBytes.Store(MaxArtifacts - 4096)
	want(t, r.do("PUT", r.url+"/artifacts/large.txt", strings.Repeat("x", 4097)), "413 ", "limit of 1024 MiB")
	want(t, r.do("PUT", r.url+"/artifacts/fits.txt", "x"), "201 ")
	want(t, r.do("PUT", r.url+"/artifacts/b.txt", "x"), "413 ", "limit of 1024 MiB")
	want(t, r.Seal().Text, "sent/a.txt")
}
