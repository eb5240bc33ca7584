package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/hoplog/verifier/rules/policy"
)

const allowSite = "- {name: web, " + site + ", decision: allow}\n"

func TestRulesSeeMethodAndPathInsideHTTPS(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: docs, "+site+", methods: [GET], paths: [/docs/*], decision: allow}\n", hello)
	for _, base := range []string{r.http, r.https} {
		want(t, r.do("GET", base+"/docs/a%20b?q=1", ""), "200 hello")
		want(t, r.do("POST", base+"/docs/a", "x"), "403 ")
		want(t, r.do("GET", base+"/admin", ""), "403 ")
	}
	r.wantHeard("GET /docs/a%20b?q=1", "GET /docs/a%20b?q=1")
}

func TestPathTricksDoNotPassPathRules(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: docs, "+site+", paths: [/docs/*], decision: allow}\n"+
		"- {name: private, action: http, paths: [/docs/private/*], decision: deny}\n", hello)
	for _, path := range []string{
		"/docs/../admin", "/docs/%2e%2e/admin", "/docs/.%2E/admin", "/docs/..%2fadmin", "/docs/..%5cadmin",
		"/docs/..;/admin", "/docs/./private/x", "/docs//private/x", "/docs/private%2fx", "/docs/%70rivate/x",
		"/docs/PRIVATE/x", "/docs/private;a=b/x", "/docs/%252e%252e/admin", "/admin?/docs/", "/admin%3f/docs/",
	} {
		if got := r.do("GET", r.https+path, ""); !strings.HasPrefix(got, "403 ") {
			t.Errorf("%s: got %s", path, got)
		}
	}
	r.wantHeard()
}

func TestATunnelServesOnlyItsOwnHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: any, action: http, hosts: ['*.test'], addresses: [127.0.0.0/8], decision: allow}\n", hello)
	address := strings.TrimPrefix(r.https, "https://")
	want(t, r.do("GET", r.https, "", "Host", strings.Replace(address, "site", "other", 1)), "421 ")
	want(t, r.do("GET", r.https, "", "Host", "site.test:1"), "421 ")

	config := r.client.Transport.(*http.Transport).TLSClientConfig.Clone()
	config.ServerName, config.InsecureSkipVerify = "other.test", true
	conn := r.tunnel(address)
	if tls.Client(conn, config).Handshake() == nil {
		t.Error("TLS went on under another name")
	}
	io.ReadAll(conn) // the door closes it once the refusal is recorded

	conn = r.tunnel(address)
	io.WriteString(conn, "SSH-2.0-client\r\n")
	io.ReadAll(conn)

	if n := r.connections.Load(); n != 0 {
		t.Errorf("the upstream got %d connections", n)
	}
	want(t, r.Seal().Text, "carries a request for", "asks TLS for", "neither HTTP nor TLS")
}

func TestAnAllowedNameAtAPrivateAddressIsDenied(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: web, action: http, hosts: [site.test], decision: allow}\n", hello)
	want(t, r.do("GET", r.http, ""), "403 ", "private")
	want(t, r.do("GET", r.https, ""), "403 ", "private")
	if n := r.connections.Load(); n != 0 {
		t.Errorf("the listener got %d connections", n)
	}
}

func TestTheCheckedAddressIsTheOneDialled(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite, hello)
	var lookups atomic.Int64
	r.resolve = func(string) []netip.Addr {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, byte(lookups.Add(1))})}
	}
	second := must(net.Listen("tcp", "127.0.0.2:"+must(url.Parse(r.http)).Port()))
	defer second.Close()
	go http.Serve(second, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "elsewhere") }))
	want(t, r.do("GET", r.http+"/first", ""), "200 hello")
	// The open connection to the first address must not serve.
	want(t, r.do("GET", r.http+"/second", ""), "200 elsewhere")
	want(t, r.do("GET", "http://denied.test/", ""), "403 ")
	r.wantHeard("GET /first")
	if n := lookups.Load(); n != 2 {
		t.Errorf("%d lookups for two allowed requests", n)
	}
}

func TestTheHostsProxyIsNotUsedForSites(t *testing.T) {
	// net/http reads the variables once for each process, so this looks at the transport.
	if newWebTransport(nil).Proxy != nil {
		t.Error("a proxy would look the name up again")
	}
}

func TestASitesCertificateIsChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: any, action: http, hosts: ['*.test'], addresses: [127.0.0.0/8], decision: allow}\n", hello)
	want(t, r.do("GET", strings.Replace(r.https, "site", "other", 1), ""), "502 ", "certificate")
	r.wantHeard()
}

func TestEachRedirectIsANewDecision(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: start, "+site+", paths: [/start], decision: allow}\n",
		func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, "/elsewhere", http.StatusFound) })
	r.client.CheckRedirect = nil
	want(t, r.do("GET", r.https+"/start", ""), "403 ")
	r.wantHeard("GET /start")
}

func TestHopByHopFieldsStopAndCredentialsAreHidden(t *testing.T) {
	t.Parallel()
	var got http.Header
	r := newRig(t, allowSite, func(w http.ResponseWriter, req *http.Request) {
		got = req.Header
		w.Header().Set("Connection", "X-Back")
		w.Header().Set("X-Back", "1")
		w.Header().Set("Alt-Svc", `h3=":443"`)
		w.Header().Set("Set-Cookie", "id=cookie-secret")
	})
	reply := r.open("GET", r.http, "", "Connection", "X-Hop", "X-Hop", "1", "Keep-Alive", "5", "Upgrade", "h2c",
		"Proxy-Authorization", "Basic eA==", "Authorization", "Bearer site-secret", "X-Kept", "kept-value")
	reply.Body.Close()
	for _, name := range []string{"Connection", "X-Hop", "Keep-Alive", "Upgrade", "Proxy-Authorization", "X-Back", "Alt-Svc"} {
		if got.Get(name)+reply.Header.Get(name) != "" {
			t.Errorf("%s passed", name)
		}
	}
	want(t, got.Get("Authorization")+reply.Header.Get("Set-Cookie"), "site-secret", "cookie-secret")
	if text := r.Seal().Text; !strings.Contains(text, "kept-value") || strings.Contains(text, "-secret") {
		t.Error("the bundle should hold the plain header, and neither credential")
	}
}

func TestABodyOverTheLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite, hello)
	conn := r.tunnel("site.test:80")
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", policy.MaxBody+1)
	reply := make([]byte, 1000)
	want(t, string(reply[:must(conn.Read(reply))]), " 413 ", "limit of 15 MiB")
	r.wantHeard()
}

func TestOneByteOverALimitIsAnError(t *testing.T) {
	if got, err := io.ReadAll(limit(strings.NewReader("1234"), 4)); string(got) != "1234" || err != nil {
		t.Errorf("at the limit: %q, %v", got, err)
	}
	if _, err := io.ReadAll(limit(strings.NewReader("12345"), 4)); !errors.Is(err, limitError(4)) {
		t.Errorf("over the limit: %v", err)
	}
}

func TestAReplyThatBreaksOffIsNotPassedAsWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite, func(w http.ResponseWriter, _ *http.Request) {
		flush(w, "the first half")
		panic(http.ErrAbortHandler)
	})
	if got, err := io.ReadAll(r.open("GET", r.https, "").Body); err == nil {
		t.Errorf("it ended cleanly after %q", got)
	}
	want(t, r.Seal().Text, "the first half", "unexpected EOF")
}

func TestHeadKeepsItsLength(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Length", req.URL.RawQuery)
	})
	for _, size := range []int64{5, 5 << 20} {
		if got := r.open("HEAD", fmt.Sprint(r.https, "/?", size), "").ContentLength; got != size {
			t.Errorf("got %d, want %d", got, size)
		}
	}
}

func TestEachWaitingCallGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "- {name: post, "+site+", decision: ask}\n", func(w http.ResponseWriter, req *http.Request) {
		io.Copy(w, req.Body)
	})
	replies := map[string]chan string{}
	for _, name := range []string{"first", "second", "third"} {
		reply := make(chan string, 1)
		replies[name] = reply
		go func() { reply <- r.do("POST", r.https+"/"+name, "body of "+name) }()
		r.Waiting("/" + name)
	}
	r.wantHeard()
	r.Answer("/third", true)
	want(t, <-replies["third"], "200 body of third")
	r.Answer("/first", false)
	want(t, <-replies["first"], "403 ")
	r.Answer("/second", true)
	want(t, <-replies["second"], "200 body of second")
	r.wantHeard("POST /third", "POST /second")
}

func TestMCPOverHTTPMeetsToolRules(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowSite+"- {name: echo, action: tool, tools: [echo], decision: allow}\n", hello)
	call := func(tool string) string {
		return `{"jsonrpc":"2.0","id":"` + tool + `","method":"tools/call","params":{"name":"` + tool + `"}}`
	}
	want(t, r.do("POST", r.https+"/mcp", call("echo")), "200 hello")
	want(t, r.do("POST", r.https+"/mcp", call("pay")), `200 {"jsonrpc":"2.0","id":"pay","error":{"code":403`)
	want(t, r.do("POST", r.https+"/mcp", "["+call("echo")+","+call("pay")+"]"),
		`200 [{"jsonrpc":"2.0","id":"echo","error"`, `"id":"pay","error"`)
	r.wantHeard("POST /mcp")
}
