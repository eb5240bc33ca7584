package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/runner/runnertest"
)

const (
	realKey  = "sk-real-0123456789abcdefghijklmnopqrstuvwxyz"
	otherKey = "sk-other-zyxwvutsrqponmlkjihgfedcba987654"
)

// A rig is a door, with one upstream behind it that serves as the model and as
// every site. All names resolve to that upstream's loopback address.
type rig struct {
	*runnertest.Run
	t      testing.TB
	door   *Door
	client *http.Client // uses the door as its proxy, and follows no redirect
	// The door's URL, and the upstream's as site.test.
	url, http, https string
	// The first model is at /v1 on this server, and the second at /anthropic.
	model   *httptest.Server
	resolve func(host string) []netip.Addr

	connections atomic.Int64
	mu          sync.Mutex
	heard       []string // "METHOD URI" of each request that arrived
}

// site is the part of a rule that names the rig's upstream.
const site = "action: http, hosts: [site.test], addresses: [127.0.0.0/8]"

func newRig(t testing.TB, rules string, upstream http.HandlerFunc, secretSpecs ...string) *rig {
	r := &rig{t: t, resolve: func(string) []netip.Addr { return []netip.Addr{netip.MustParseAddr("127.0.0.1")} }}
	ca := must(NewAuthority())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	serve := func(config *tls.Config) (*httptest.Server, string) {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.mu.Lock()
			r.heard = append(r.heard, req.Method+" "+req.RequestURI)
			r.mu.Unlock()
			upstream(w, req)
		}))
		s.Config.ErrorLog = log.New(io.Discard, "", 0)
		s.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			r.connections.Add(1)
			return ctx
		}
		if s.TLS = config; config != nil {
			s.StartTLS()
		} else {
			s.Start()
		}
		t.Cleanup(s.Close)
		return s, strings.Replace(s.URL, "127.0.0.1", "site.test", 1)
	}
	_, r.http = serve(nil)
	_, r.https = serve(&tls.Config{Certificates: []tls.Certificate{*must(ca.Certificate("site.test"))}})

	// The models have a server of their own, so that no request for a site is taken for a call.
	r.model, _ = serve(nil)
	keys := model.Keys{"OPENAI_API_KEY": realKey + "\r", "ANTHROPIC_API_KEY": otherKey}
	models := must(keys.Upstreams([]string{r.model.URL + "/v1", "second=" + r.model.URL + "/anthropic"}))
	values := keys.Values(models...)
	var given []Secret
	for _, spec := range secretSpecs {
		given = append(given, must(ParseSecret(spec)))
		values = append(values, given[len(given)-1].Value())
	}
	r.Run = runnertest.Start(t, rules, gate.Config{
		Upstreams: []string{models[0].URL, models[1].URL},
		Resolve:   func(_ context.Context, host string) ([]netip.Addr, error) { return r.resolve(host), nil },
	})
	g := must(New(Config{
		Gate: r.Gate, Models: models, Secrets: given, Keys: secrets.NewKeys(values...), Roots: roots,
	}))
	r.door = g.Door("agent")
	front := httptest.NewServer(r.door)
	r.url, r.door.Address = front.URL, front.Listener.Addr().String()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(g.Authority())
	r.client = &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyURL(must(url.Parse(front.URL))), TLSClientConfig: &tls.Config{RootCAs: trusted},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	r.BeforeSeal(func() { r.door.Close(); g.Close(); front.Close() })
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// open sends a request. Header holds names and values in turn.
func (r *rig) open(method, url, body string, header ...string) *http.Response {
	r.t.Helper()
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	reply, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

// do returns the reply as "STATUS BODY".
func (r *rig) do(method, url, body string, header ...string) string {
	r.t.Helper()
	reply := r.open(method, url, body, header...)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return fmt.Sprintf("%d %s", reply.StatusCode, text)
}

func (r *rig) chat(body string) string {
	r.t.Helper()
	return r.do("POST", r.url+"/v1/chat/completions", body, "Content-Type", "application/json")
}

// tunnel returns a connection on which the door has answered CONNECT.
func (r *rig) tunnel(address string) net.Conn {
	conn := must(net.Dial("tcp", r.door.Address))
	r.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	must(io.ReadFull(conn, make([]byte, len("HTTP/1.1 200 Connection established\r\n\r\n"))))
	return conn
}

func (r *rig) wantHeard(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if fmt.Sprint(r.heard) != fmt.Sprint(want) {
		r.t.Errorf("the upstream heard %q, want %q", r.heard, want)
	}
}

func want(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%.600q lacks %q", got, part)
		}
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }

func flush(w http.ResponseWriter, text string) {
	io.WriteString(w, text)
	http.NewResponseController(w).Flush()
}
