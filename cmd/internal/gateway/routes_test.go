package gateway

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/hoplog/broker/proxy"
)

const toolRules = `rules:
  - {name: read, action: tool, tools: [read], decision: allow}
  - {name: site, action: http, hosts: [127.0.0.1], methods: [GET], decision: allow}
`

func withMCP(r *rig) { r.config.MCP = []string{"docs=" + r.upstream.URL + "/mcp"} }

func toolCall(name string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{}}}`,
		name)
}

func TestMCPCallsAreDecidedAndTheServersTokenStaysHere(t *testing.T) {
	const key = "mcp-key-0123456789"
	t.Setenv("DOCS_MCP_TOKEN", key)
	r := newRig(t, toolRules, withMCP)
	r.expect(r.post("/mcp/docs", toolCall("read")), 200, "Bearer "+strings.Repeat("*", len(key)))
	if got := r.lastHeard().Header.Get("Authorization"); got != "Bearer "+key {
		t.Errorf("the server got %q", got)
	}
	r.expect(r.post("/mcp/docs", toolCall("erase")), 200, `"error":{"code":403`)
	r.expect(send(http.DefaultClient, "PUT", r.config.URL+"/mcp/docs", "{}", "X-Api-Key", r.token), 405,
		"jsonrpc")
	if content := r.finish("first part"); r.heard.Load() != 1 || strings.Contains(content, key) {
		t.Errorf("%d calls were sent, and the record holds %s", r.heard.Load(), content)
	}
}

func (r *rig) throughProxy(user *url.Userinfo) *http.Client {
	address := must(url.Parse(r.config.URL))
	address.User = user
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(Authority(r.config.Recorder.Home)).PEM())
	transport := &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: roots}}
	r.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestTheWebProxyNeedsATokenAndKeepsItsAuthority(t *testing.T) {
	t.Parallel()
	r := newRig(t, toolRules)
	page := r.upstream.URL + "/page"
	r.expect(send(r.throughProxy(nil), "GET", page, ""), 407, "must be a token")
	must(0, r.stop())
	r.start()
	client := r.throughProxy(url.UserPassword("browsing", r.token))
	r.ok(send(client, "GET", page, "", "Authorization", "Bearer the-sites-own"))
	if heard := r.lastHeard().Header; heard.Get("Authorization") != "Bearer the-sites-own" ||
		heard.Get("Proxy-Authorization") != "" {
		t.Errorf("the site got %v", heard)
	}
	r.expect(send(client, "POST", strings.Replace(page, "http:", "https:", 1), "{}"), 403, "denied")
	r.finish(`session "browsing"`)
}

func TestATunnelOutlivesItsRunButNotItsToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, toolRules, eachRequestRotates)
	conn := must(net.Dial("tcp", r.front.Listener.Addr().String()))
	defer conn.Close()
	host, replies := r.upstream.Listener.Addr().String(), bufio.NewReader(conn)
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nAuthorization: Bearer %s\r\n\r\n", host, r.token)
	must(http.ReadResponse(replies, &http.Request{Method: "CONNECT"}))
	runs := map[string]bool{}
	for range 2 {
		fmt.Fprintf(conn, "GET /page HTTP/1.1\r\nHost: %s\r\n\r\n", host)
		response := must(http.ReadResponse(replies, nil))
		io.Copy(io.Discard, response.Body)
		runs[response.Header.Get(RunHeader)] = true
		r.eventually("the run is sealed", func() bool {
			return slices.Contains(r.bundles(), r.bundleOf(response.Header.Get(RunHeader)))
		})
	}
	r.changeTokens(func(all *Tokens) error { return all.Stop("bot") })
	conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := replies.ReadByte(); err != io.EOF || len(runs) != 2 || r.heard.Load() != 2 {
		t.Errorf("the tunnel gave %v, after %d requests in the runs %v", err, r.heard.Load(), runs)
	}
	r.finish("each citing")
}

func TestAWebSocketsMessagesAreRecordedUntilTheGatewayStops(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := must(websocket.Accept(w, r, nil))
		defer conn.CloseNow()
		for kind, data, err := conn.Read(r.Context()); err == nil; kind, data, err = conn.Read(r.Context()) {
			conn.Write(r.Context(), kind, append(data, " back"...))
		}
	}))
	defer site.Close()
	r := newRig(t, "rules: [{name: site, action: http, hosts: [127.0.0.1], decision: allow}]")
	options := &websocket.DialOptions{HTTPClient: r.throughProxy(url.User(r.token))}
	conn, _, err := websocket.Dial(t.Context(), site.URL, options)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow()
	must(0, conn.Write(t.Context(), websocket.MessageText, []byte("otter")))
	if _, data, err := conn.Read(t.Context()); string(data) != "otter back" {
		t.Fatalf("got %q, %v", data, err)
	}
	conn.CloseRead(t.Context())
	if content := r.finish("first part"); !strings.Contains(content, "otter back") {
		t.Errorf("the record holds %s", content)
	}
}

func TestADrainFinishesWorkAndEndsWhatOnlyWaits(t *testing.T) {
	t.Parallel()
	approver := newKey("approver")
	r := newRig(t, askingPolicy(approver), withMCP)
	working := r.slow("a")
	listening := later(func() reply {
		return send(http.DefaultClient, "GET", r.config.URL+"/mcp/docs", "",
			"Accept", "text/event-stream", "X-Api-Key", r.token)
	})
	waiting := later(func() reply { return r.chat("b", "wire money") })
	r.eventually("all are under way", func() bool {
		return r.heard.Load() == 2 && r.metric("waiting_actions") == 1
	})
	r.Drain()
	<-listening
	for _, got := range []reply{<-waiting, r.chat("a", "late")} {
		if r.expect(got, 503, "stopping").header.Get("Retry-After") == "" {
			t.Error("a 503 has no Retry-After")
		}
	}
	close(r.release)
	r.ok(<-working)
	if r.Health() != proxy.ErrStopping {
		t.Errorf("its health is %v", r.Health())
	}
	r.finish("3 runs in 3 sessions")
}

func TestADrainDoesNotWaitForEver(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, func(r *rig) { r.config.Drain = time.Millisecond })
	working := r.slow("a")
	conn := must(net.Dial("tcp", r.front.Listener.Addr().String()))
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: h\r\nX-Api-Key: %s\r\nContent-Length: 9\r\n\r\n{",
		chatPath, r.token)
	r.eventually("the body is awaited", func() bool { return r.pool.counts().requests == 2 })
	r.finish("2 runs")
	r.expect(<-working, 502, "stopping")
}

func TestAStreamCannotHoldItsRunForEver(t *testing.T) {
	t.Parallel()
	r := newRig(t, toolRules, withMCP)
	r.maxOpen = 100 * time.Millisecond
	send(http.DefaultClient, "GET", r.config.URL+"/mcp/docs", "", "Accept", "text/event-stream",
		"X-Api-Key", r.token)
	if content := r.finish("first part"); !strings.Contains(content, errOpenTooLong.Error()) {
		t.Errorf("the record does not say why the stream ended: %s", content)
	}
}

func TestSessionsAndRequestsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, func(r *rig) { r.config.Sessions = 3 })
	r.ok(r.chat("a", "hi"))
	r.ok(r.chat("b", "hi"))
	r.expect(r.chat("c", "hi"), 429, "at most 2 sessions")
	bot := r.token
	r.token = r.issue("other", time.Hour)
	r.ok(r.chat("a", "hi"))
	r.expect(r.chat("b", "hi"), 429, "all have 3")

	r.eventually("nothing is under way", func() bool { return r.pool.counts().requests == 0 })
	for range MaxRequests / 2 {
		defer r.pool.release(must(r.pool.acquire(t.Context(), "other", "a")), 0)
	}
	r.expect(r.chat("a", "hi"), 429, "requests and streams")
	r.token = bot
	r.ok(r.chat("a", "hi"))
}

func TestABadConfigurationIsRefused(t *testing.T) {
	t.Parallel()
	r := prepare(t, allowChat)
	for want, edit := range map[string]func(*Config){
		"--url looks like":     func(c *Config) { c.URL = "gateway:7391" },
		"needs https":          func(c *Config) { c.Notify = "http://hooks.example/secret" },
		"--notify takes a URL": func(c *Config) { c.Notify = "hooks" },
		"--mcp takes":          func(c *Config) { c.MCP = []string{"http://127.0.0.1/mcp"} },
		"DOCS_MCP_TOKEN":       func(c *Config) { c.MCP = []string{"docs=http://127.0.0.1/mcp?key=secret"} },
		"two MCP servers": func(c *Config) {
			c.MCP = []string{"a=http://127.0.0.1/1",
				"a=http://127.0.0.1/2"}
		},
		"above zero":       func(c *Config) { c.Idle = 0 },
		"--backlog":        func(c *Config) { c.Backlog = DefaultBacklog + 1 },
		"must be a folder": func(c *Config) { c.Out = c.PolicyFile },
		"s3://BUCKET":      func(c *Config) { c.Archive = "bucket" },
		"no such file":     func(c *Config) { c.PolicyFile += ".missing" },
	} {
		config := r.config
		config.URL = "http://127.0.0.1:7391"
		edit(&config)
		_, err := New(t.Context(), config)
		if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
