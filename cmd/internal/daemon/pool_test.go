package daemon

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

func TestUnfinishedRequestsGiveWayEvenToTheirOwnAddress(t *testing.T) {
	entered := make(chan struct{}, 100)
	url, _ := serve(t, Flags{}, Service{MaxInFlight: 3, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entered <- struct{}{}
		echo(w, r)
	})})
	for range 3 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
		defer conn.Close()
		must(io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"))
		<-entered
	}
	// A handler that has been entered may not have begun to read yet.
	response := must(http.Post(url, "", strings.NewReader("whole")))
	for tries := 0; response.StatusCode != 200 && tries < 1000; tries++ {
		response.Body.Close()
		response = must(http.Post(url, "", strings.NewReader("whole")))
	}
	expect(t, response, 200, "")
}

func TestWhoLosesASlotInAFullPool(t *testing.T) {
	connect := func(client string, working bool) *connection {
		c := &connection{client: netip.MustParseAddr(client)}
		c.working.Store(working)
		return c
	}
	const crowd, other = "192.0.2.1", "192.0.2.2"
	p := newPool(4)
	lone, busy := connect(other, false), connect(crowd, true)
	kept, _ := p.replace(lone)
	p.replace(busy)
	used, _ := p.replace(connect(crowd, false))
	idle, _ := p.replace(connect(crowd, false))
	p.renew(used)

	for _, want := range []*slot{idle, used} {
		if _, evicted := p.replace(connect(crowd, true)); evicted != want {
			t.Errorf("evicted %v, want the crowd's longest idle", evicted)
		}
	}
	if s, _ := p.replace(connect(crowd, true)); s != nil {
		t.Error("the crowd pushed out work, or another client")
	}
	if _, evicted := p.replace(connect(other, true)); evicted == nil || evicted.conn != busy {
		t.Errorf("the crowd's work kept another client out: %v", evicted)
	}
	p.release(idle)
	p.release(kept)
	if p.used != 3 {
		t.Errorf("%d slots are in use", p.used)
	}
}

func TestHealthPassesOnAWarning(t *testing.T) {
	url, _ := serve(t, Flags{}, Service{Handler: echo, Warning: func() string { return "runs are blocked" }})
	expect(t, must(http.Get(url+"/healthz")), 200, "ok, but runs are blocked")
}
