package daemon

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// maxClients bounds the memory spent on remembering clients' rates.
const maxClients = 1 << 16

// limit refuses, at once, what is too large, too frequent or too many.
func limit(s Service, perSecond int) http.Handler {
	maxBody := cmp.Or(s.MaxBody, 1<<20)
	requests := newPool(cmp.Or(s.MaxInFlight, 1024))
	clients := &clientRates{perSecond: perSecond, buckets: map[netip.Addr]*rate.Limiter{}}
	refuse := s.Refuse
	if refuse == nil {
		refuse = http.Error
	}
	tooMany := func(w http.ResponseWriter, reason string) {
		w.Header().Set("Retry-After", "1")
		refuse(w, reason+": try again in a second", http.StatusTooManyRequests)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !clients.allow(r.RemoteAddr) {
			tooMany(w, fmt.Sprintf("the limit is %d requests a second from one address", perSecond))
			return
		}
		if r.ContentLength > maxBody {
			refuse(w, fmt.Sprintf("a request has at most %d bytes", maxBody), http.StatusRequestEntityTooLarge)
			return
		}
		conn := connectionOf(r)
		slot, ok := requests.take(conn)
		if !ok {
			tooMany(w, fmt.Sprintf("%d requests are being served already", requests.limit))
			return
		}
		defer requests.release(slot)
		conn.serve(http.MaxBytesHandler(s.Handler, maxBody), w, r)
	})
}

// clientOf returns who a remote address counts as.
func clientOf(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote) // a TCP listener always gives one
	client := peer.Addr().Unmap()
	if client.Is6() {
		// One subscriber holds a whole /64.
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

type clientRates struct {
	perSecond int

	mu      sync.Mutex
	buckets map[netip.Addr]*rate.Limiter
}

func (c *clientRates) allow(remote string) bool {
	if c.perSecond == 0 {
		return true
	}
	client := clientOf(remote)
	c.mu.Lock()
	defer c.mu.Unlock()
	bucket := c.buckets[client]
	if bucket == nil {
		if len(c.buckets) == maxClients {
			clear(c.buckets) // at worst, everyone gets one more burst
		}
		bucket = rate.NewLimiter(rate.Limit(c.perSecond), c.perSecond)
		c.buckets[client] = bucket
	}
	return bucket.Allow()
}
