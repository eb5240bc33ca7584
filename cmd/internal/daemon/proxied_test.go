package daemon

import (
	"net/http"
	"net/url"
	"testing"
)

func TestASitesProbesAreNotTheProxysOwn(t *testing.T) {
	teapot := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
	address, _ := serve(t, Flags{}, Service{Handler: http.HandlerFunc(teapot)})
	transport := &http.Transport{Proxy: http.ProxyURL(must(url.Parse(address)))}
	defer transport.CloseIdleConnections()
	for _, path := range []string{"/healthz", "/metrics"} {
		reply := must(transport.RoundTrip(must(http.NewRequest("GET", address+path, nil))))
		reply.Body.Close()
		if reply.StatusCode != http.StatusTeapot {
			t.Errorf("the daemon answered %s itself", path)
		}
	}
}
