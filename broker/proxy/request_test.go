package proxy

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/hoplog/verifier/rules/policy"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := must(gzip.NewWriterLevel(&b, gzip.BestSpeed))
	io.WriteString(w, text)
	w.Close()
	return b.String()
}

func digest(w http.ResponseWriter, req *http.Request) {
	fmt.Fprintf(w, "%q %x", req.Header.Get("Content-Encoding"), sha256.Sum256(must(io.ReadAll(req.Body))))
}

func TestAGzippedRequestIsDecidedAndSentAsPlainBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite+"- {name: echo, action: tool, tools: [echo], decision: allow}\n", digest)
	post := func(body string) string { return r.do("POST", r.https, body, "Content-Encoding", "gzip") }
	want(t, post(gzipped("0032want")), fmt.Sprintf(`200 "" %x`, sha256.Sum256([]byte("0032want"))))
	want(t, post(gzipped(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay"}}`)), `"code":403`)
	want(t, post(gzipped(strings.Repeat("x", policy.MaxBody+1))), "413 ", "limit of 15 MiB")
	want(t, post("not gzip"), "400 ")
	r.wantHeard("POST /")
}

func TestAFileOverWhatRulesReadIsUploaded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite, digest)
	file := "PACK" + strings.Repeat("\x00", policy.MaxBody)
	// A reader of no known length is sent in chunks, as git does.
	request := must(http.NewRequest("POST", r.http, io.MultiReader(strings.NewReader(file))))
	request.Header.Set("Content-Type", "application/x-git-receive-pack-request")
	want(t, string(must(io.ReadAll(must(r.client.Do(request)).Body))), fmt.Sprintf("%x", sha256.Sum256([]byte(file))))

	conn := r.tunnel("site.test:80")
	fmt.Fprintf(conn, "PUT / HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", MaxUpload+1)
	reply := make([]byte, 1000)
	want(t, string(reply[:must(conn.Read(reply))]), " 413 ", "limit of 2048 MiB")
}
