package daemon

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// serve returns the server's URL, and a function that drains it.
func serve(t *testing.T, f Flags, s Service) (string, func() error) {
	cmd := &cobra.Command{}
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	f.Address = "127.0.0.1:0"
	d := must(f.Listen(cmd))
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	done := make(chan error, 1)
	go func() { done <- d.Serve(ctx, s) }()
	return d.URL, func() error { cancel(); return <-done }
}

func expect(t *testing.T, response *http.Response, status int, text string) {
	t.Helper()
	defer response.Body.Close()
	if body := string(must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(body, text) {
		t.Errorf("got %d %q, want %d %q", response.StatusCode, body, status, text)
	}
	if status == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if _, err := io.ReadAll(r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
})

// Nothing is bound here: the addresses are only judged.
func TestPlainHTTPOffLoopbackMustBeAskedFor(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:0": true, "[::1]:0": true, ":0": false, "0.0.0.0:0": false, "[::]:0": false, "192.0.2.1:0": false, "": false,
	} {
		if _, err := (&Flags{Address: address}).check(); (err == nil) != loopback {
			t.Errorf("%q: %v", address, err)
		}
		for _, f := range []Flags{{Address: address, AllowPlainHTTP: true}, {Address: address, TLSCert: "cert.pem"}} {
			if _, err := f.check(); err != nil {
				t.Errorf("%+v: %v", f, err)
			}
		}
	}
}

func TestLargeBodiesAreRefused(t *testing.T) {
	url, _ := serve(t, Flags{}, Service{Handler: echo, MaxBody: 4})
	expect(t, must(http.Post(url, "", strings.NewReader("1234"))), 200, "")
	expect(t, must(http.Post(url, "", strings.NewReader("12345"))), 413, "at most 4 bytes")
	expect(t, must(http.Post(url, "", io.MultiReader(strings.NewReader("12345")))), 400, "too large")
}

func TestAClientPastItsRateGets429ButProbesDoNot(t *testing.T) {
	url, _ := serve(t, Flags{Rate: 1}, Service{Handler: echo, Health: func() error { return errors.New("disk full") }})
	response := must(http.Get(url))
	for tries := 0; response.StatusCode == 200 && tries < 50; tries++ {
		response.Body.Close()
		response = must(http.Get(url))
	}
	expect(t, response, 429, "1 requests a second")
	expect(t, must(http.Get(url+"/healthz")), 503, "disk full")
	expect(t, must(http.Get(url+"/metrics")), 200, `hoplog_http_requests_total{code="429"} 1`)
}

func TestRatesAreKeptForEachSubscriber(t *testing.T) {
	c := &clientRates{perSecond: 1, buckets: map[netip.Addr]*rate.Limiter{}}
	for _, remote := range []string{"192.0.2.1:1", "192.0.2.1:2", "192.0.2.2:1", "[2001:db8::1]:1", "[2001:db8::2]:1"} {
		c.allow(remote)
	}
	if len(c.buckets) != 3 {
		t.Errorf("buckets: %v", c.buckets)
	}
}

func TestWaitingWorkIsBoundedAndADrainFinishesIt(t *testing.T) {
	entered, draining := make(chan struct{}), make(chan struct{})
	url, drain := serve(t, Flags{}, Service{
		MaxInFlight: 1,
		OnDrain:     func() { close(draining) },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			close(entered)
			<-draining
			if r.Context().Err() == nil {
				io.WriteString(w, "finished")
			}
		}),
	})
	first := make(chan *http.Response)
	go func() { first <- must(http.Get(url)) }()
	<-entered
	expect(t, must(http.Get(url)), 429, "being served")
	expect(t, must(http.Get(url+"/healthz")), 200, "ok")
	if err := drain(); err != nil {
		t.Error(err)
	}
	expect(t, <-first, 200, "finished")
}

func TestARenewedCertificateIsServedAndABrokenOneIsNot(t *testing.T) {
	f := Flags{TLSCert: filepath.Join(t.TempDir(), "cert.pem"), TLSKey: filepath.Join(t.TempDir(), "key.pem")}
	issue := func(modified time.Time) *http.Client {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
		key := must(x509.MarshalPKCS8PrivateKey(private))
		os.WriteFile(f.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)
		os.WriteFile(f.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)
		os.Chtimes(f.TLSCert, modified, modified)
		roots := x509.NewCertPool()
		roots.AddCert(must(x509.ParseCertificate(der)))
		return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	}
	client := issue(time.Unix(1000, 0))
	url, _ := serve(t, f, Service{Handler: echo})
	expect(t, must(client.Get(url+"/healthz")), 200, "ok")
	client = issue(time.Unix(2000, 0))
	expect(t, must(client.Get(url+"/healthz")), 200, "ok")
	os.WriteFile(f.TLSCert, []byte("half written"), 0o600)
	expect(t, must(client.Get(url+"/healthz")), 200, "ok")
}
